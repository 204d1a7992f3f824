//go:build acceptance && full

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestFullMembershipOfEtcd(t *testing.T) {
	useHosts(t, "h6", "h7", "h8", "h9")
	config := layout{members: hosts("h6"), etcdVersion: "3.5.37"}
	w := newWorkspace(t, config)
	w.change(t, config)
	on(t, "h6", "etcdctl put kept yes")
	become := func(t *testing.T, names string) {
		t.Helper()
		config.members = hosts(names)
		w.change(t, config)
		assert.Equal(t, memberNames(t, config.members[0]), names, "the member list")
		assert.Equal(t, on(t, config.members[0], "etcdctl get --print-value-only kept"), "yes", "the first value")
	}
	t.Run("one grows to three", func(t *testing.T) { become(t, "h6 h7 h8") })
	t.Run("an upgrade saves a snapshot first, also when it finds every member down", func(t *testing.T) {
		for _, name := range config.members {
			on(t, name, "systemctl stop etcd")
		}
		config.etcdVersion = "3.6.17"
		before, after, _ := strings.Cut(w.change(t, config), "save a snapshot: done")
		contains(t, before, "h8: wait for etcd: done")
		assert.Equal(t, fmt.Sprint(strings.Count(after, "restart etcd: done")), "3", "the restarts after the snapshot")
		assert.Equal(t, on(t, "h6", "etcdctl endpoint status --cluster | cut -d , -f 3 | xargs"),
			"3.6.17 3.6.17 3.6.17", "the versions")
	})
	t.Run("the first host is replaced", func(t *testing.T) {
		become(t, "h7 h8 h9")
		on(t, "h6", "test ! -e "+etcdSSL+"ca-key.pem; ls -d /var/lib/etcd.slipway-aside-*/member")
	})
	t.Run("a removal that would lose quorum is refused, with the numbers", func(t *testing.T) {
		on(t, "h9", follower)
		lab(t, "stop", "h9")
		config.members = hosts("h7 h9")
		w.write(t, config)
		w.expectRefusal(t, "without h8, 1 of 2 members would be up, and quorum is 2")
	})
	t.Run("three shrink to one with one dead, once it is abandoned", func(t *testing.T) {
		config.members = hosts("h7")
		w.write(t, config)
		w.expectRefusal(t, `abandon_hosts = ["10.77.0.19"]`)
		config.provider = `abandon_hosts = ["10.77.0.19"]`
		become(t, "h7")
	})
}

func restoreBlock(id, snapshot, host string) string {
	return fmt.Sprintf("restore {\nid = %q\nsnapshot = %q\nhost = %s\n}\n", id, snapshot,
		strings.Replace(fmt.Sprintf("%q", host), `""`, "null", 1))
}

// download copies a file from a host to the machine that runs Terraform.
func download(t *testing.T, name, path, target string) string {
	t.Helper()
	content, err := labCommand("exec", name, "--", "cat", path).Output()
	if err == nil {
		err = os.WriteFile(target, content, 0o600)
	}
	assert.NilError(t, err)
	return target
}

func TestFullRecoveryOfEtcd(t *testing.T) {
	config := threeMembers(t)
	const backup = "backup {\nkeep = 2\nship_unsealed = true\n" +
		"after_command = \"test ! -e /tmp/offline\\ncp \\\"$SNAPSHOT\\\" /srv/shipped.db\"\n}\n"
	config.etcd = backup
	w := newWorkspace(t, config)
	w.change(t, config)
	on(t, "h6", "test ! -e /srv/shipped.db; test ! -e /var/backups/etcd; etcdctl snapshot save /srv/empty.db")
	on(t, "h6", "etcdctl put value saved; for i in 1 2; do sleep 1; systemctl start slipway-etcd-backup; done; "+
		"cp /srv/shipped.db /srv/good.db")
	assert.Equal(t, on(t, "h6", "stat -c %a /var/backups/etcd/* | xargs"), "600 600", "the snapshots' modes")
	w.expectRepairs(t, []tampering{
		{
			name:   "timer stopped",
			host:   "h7",
			script: "systemctl stop slipway-etcd-backup.timer",
			line:   "h7: slipway-etcd-backup.timer is stopped or disabled; want it running",
		},
		{
			name: "backup stale", host: "h7", script: "touch -d '3 days ago' /var/lib/slipway/etcd-backup.last",
			line: "h7: no backup has succeeded within 48h0m0s; want one every 24h0m0s",
		},
		{
			name:   "backup failing",
			host:   "h7",
			script: "touch /tmp/offline; ! systemctl start slipway-etcd-backup",
			undo:   "rm /tmp/offline",
			line:   "h7: the last backup failed in after_command; see journalctl -u slipway-etcd-backup",
		},
	})
	value := func(t *testing.T) string { return on(t, "h8", "etcdctl get --print-value-only value") }
	on(t, "h6", "etcdctl put value later")

	setSSHD(t, "h6", "MaxSessions 2") // It holds the snapshot, and takes part too.
	on(t, "h6", "head -c -600 /srv/good.db >/srv/cut.db; gzip -k /srv/good.db")
	for file, cause := range map[string]string{"no such.db": "does not exist", "cut.db": "is cut short",
		"empty.db": "holds no data"} {
		t.Run("a snapshot that "+cause+" is named in the plan, and refused", func(t *testing.T) {
			config.etcd = backup + restoreBlock("first", "/srv/"+file, "h6")
			w.write(t, config)
			contains(t, w.must(t, "plan"), "the snapshot /srv/"+file+" on h6 "+cause)
			w.expectRefusal(t, "the snapshot /srv/"+file+" on h6 "+cause)
		})
	}
	t.Run("a restore that is killed before it replaces data is undone without its block", func(t *testing.T) {
		on(t, "h7", "systemd-run -q --unit=slow flock /run/lock/slow sleep 600; mv /bin/rm /bin/rm.real\n"+
			`printf '#!/bin/sh\ncase $* in */etcd.service) flock /run/lock/slow true ;; `+
			`esac\nexec /bin/rm.real "$@"\n' >/bin/rm; chmod 755 /bin/rm`)
		config.etcd = backup + restoreBlock("killed", "/srv/good.db", "h6")
		w.write(t, config)
		_, _, _ = w.interruptAt(t, "apply -auto-approve", time.Second,
			func(_, _, step string) bool { return step == "stop etcd" }, kill)
		on(t, "h7", "systemctl stop slow; /bin/mv /bin/rm.real /bin/rm")
		config.etcd = backup
		w.write(t, config)
		w.expectDrift(t, `prod: the restore "killed" stopped before it replaced any data;…`)
		w.repair(t)
		assert.Equal(t, value(t), "later", "the value")
		assert.Equal(t, on(t, "h7", "ls -d /var/lib/etcd*"), "/var/lib/etcd", "what lies beside the data")
	})
	t.Run("rule 7: a restore makes a new CA, and runs once", func(t *testing.T) {
		ca := etcdCA(t, "h6").Cert
		config.etcd = backup + restoreBlock("first", "/srv/good.db.gz", "h6")
		w.write(t, config)
		_, _, _ = w.interruptAt(t, "apply -auto-approve", 0,
			func(_, _, step string) bool { return step == "start etcd" }, kill)
		w.write(t, layout{members: config.members, etcd: backup})
		w.expectRefusal(t, `the restore "first" has begun to replace the data, so it can only be finished`)
		w.change(t, config)
		assert.Equal(t, value(t), "saved", "the value after the restore")
		if etcdCA(t, "h6").Cert == ca {
			t.Error("the CA is the old one")
		}
		on(t, "h6", "etcdctl put value newest; systemctl stop etcd")
		w.change(t, config)
		without := config
		without.etcd = ""
		w.change(t, without)
		w.change(t, config)
		assert.Equal(t, value(t), "newest", "the value after more applies")
	})
	for id, saved := range map[string]string{
		"by the snapshot that it has saved": "/var/backups/etcd/before-restore-first-*.db",
		"by the data that it moved aside":   "/var/lib/etcd.slipway-aside-*/member/snap/db",
	} {
		t.Run("a restore is undone "+id, func(t *testing.T) {
			on(t, "h6", "etcdctl put value newest")
			for _, name := range config.members {
				if file := on(t, name, "ls "+saved+" 2>/dev/null | head -n 1"); file != "" {
					config.etcd = backup + restoreBlock(strings.ReplaceAll(id, " ", "-"), file, name)
				}
			}
			w.change(t, config)
			assert.Equal(t, value(t), "later", "the value")
		})
	}
	t.Run("a restore from a local file brings back a cluster that has lost quorum", func(t *testing.T) {
		on(t, "h6", "systemctl stop etcd; rm -r /var/lib/etcd")
		on(t, "h7", "systemctl stop etcd; rm -r /var/lib/etcd")
		contains(t, strings.Join(w.drift(t), "\n"), "etcd has no quorum")
		config.etcd = backup + restoreBlock("second", download(t, "h6", "/srv/good.db", w.path("good.db")), "")
		w.change(t, config)
		assert.Equal(t, value(t), "saved", "the value after the restore")
	})
	t.Run("on new hosts, a block that was left in restores only when it is confirmed", func(t *testing.T) {
		lab(t, append([]string{"wipe"}, config.members...)...)
		fresh := newWorkspace(t, config)
		fresh.expectRefusal(t, "is a new resource with a restore block", "SLIPWAY_CONFIRM_RESTORE=second")
		fresh.env = []string{"SLIPWAY_CONFIRM_RESTORE=second"}
		fresh.change(t, config)
		assert.Equal(t, value(t), "saved", "the value after the restore")
	})
}

func TestFullRecoveryOnASmallDataDisk(t *testing.T) {
	config := layout{members: useHosts(t, "h6"), etcd: `data_dir = "/srv/etcd"` + "\n"}
	on(t, "h6", "mkdir -p /srv/etcd /srv/disk; mount -t tmpfs -o size=1100m tmpfs /srv/etcd")
	w := newWorkspace(t, config)
	w.expectRefusal(t, "/srv/etcd is in memory")
	on(t, "h6", "umount /srv/etcd; mount --bind /srv/disk /srv/etcd")
	w.change(t, config)
	// The lab has no small disks, so a tmpfs stands in for one from here on.
	on(t, "h6",
		`etcdctl put value saved; etcdctl snapshot save /srv/good.db; etcdctl put value later; systemctl stop etcd
umount /srv/etcd
mount -t tmpfs -o size=160m tmpfs /srv/etcd; cp -a /srv/disk/. /srv/etcd; systemctl start etcd`)
	until(t, "h6", "etcdctl endpoint health")
	config.etcd += restoreBlock("first", "/srv/good.db", "h6")
	w.write(t, config)
	w.expectRefusal(t, "h6: needs 129 MiB free for /srv/etcd")
	assert.Equal(t, on(t, "h6", "etcdctl get --print-value-only value"), "later", "the value after the refusal")

	on(t, "h6", "mount -o remount,size=600m /srv/etcd")
	w.change(t, config)
	assert.Equal(t, on(t, "h6", "etcdctl get --print-value-only value"), "saved", "the value after the restore")
	assert.Equal(t, on(t, "h6", "ls /srv/etcd | cut -d - -f 1,2 | xargs"), "member slipway-aside", "the disk")
}
