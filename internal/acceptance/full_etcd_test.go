//go:build acceptance && full

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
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
		same(t, "the member list", memberNames(t, config.members[0]), names)
		same(t, "the first value", on(t, config.members[0], "etcdctl get --print-value-only kept"), "yes")
	}
	t.Run("one grows to three", func(t *testing.T) { become(t, "h6 h7 h8") })
	t.Run("an upgrade saves a snapshot first", func(t *testing.T) {
		config.etcdVersion = "3.6.17"
		contains(t, w.change(t, config), "save a snapshot: done")
		same(t, "the versions", on(t, "h6", "etcdctl endpoint status --cluster | cut -d , -f 3 | xargs"), "3.6.17 3.6.17 3.6.17")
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
	return fmt.Sprintf("restore {\nid = %q\nsnapshot = %q\nhost = %s\n}\n", id, snapshot, strings.Replace(fmt.Sprintf("%q", host), `""`, "null", 1))
}

// download copies a file from a host to the machine that runs Terraform.
func download(t *testing.T, name, path, target string) string {
	t.Helper()
	content, err := labCommand("exec", name, "--", "cat", path).Output()
	if err == nil {
		err = os.WriteFile(target, content, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func TestFullRecoveryOfEtcd(t *testing.T) {
	config := threeMembers(t)
	const backup = "backup {\nkeep = 2\nafter_command = \"test ! -e /tmp/offline\\ncp \\\"$SNAPSHOT\\\" /srv/shipped.db\"\n}\n"
	config.etcd = backup
	w := newWorkspace(t, config)
	w.change(t, config)
	on(t, "h6", "etcdctl put value saved; for i in 1 2; do sleep 1; systemctl start slipway-etcd-backup; done; cp /srv/shipped.db /srv/good.db")
	same(t, "the snapshots' modes", on(t, "h6", "stat -c %a /var/backups/etcd/* | xargs"), "600 600")
	w.expectRepairs(t, []tampering{
		{name: "timer stopped", host: "h7", script: "systemctl stop slipway-etcd-backup.timer", line: "h7: slipway-etcd-backup.timer is stopped or disabled; want it running"},
		{
			name: "backup stale", host: "h7", script: "touch -d '3 days ago' /var/lib/slipway/etcd-backup.last",
			line: "h7: no backup has succeeded within 48h0m0s; want one every 24h0m0s",
		},
		{
			name: "backup failing", host: "h7", script: "touch /tmp/offline; ! systemctl start slipway-etcd-backup", undo: "rm /tmp/offline",
			line: "h7: the last backup failed in after_command; see journalctl -u slipway-etcd-backup",
		},
	})
	value := func(t *testing.T) string { return on(t, "h8", "etcdctl get --print-value-only value") }
	on(t, "h6", "etcdctl put value later")

	setSSHD(t, "h6", "MaxSessions 2") // It holds the snapshot, and takes part too.
	t.Run("a missing snapshot is named", func(t *testing.T) {
		config.etcd = backup + restoreBlock("first", "/srv/no such.db", "h6")
		w.write(t, config)
		w.expectFailure(t, "apply -auto-approve", "h6: unpack the snapshot", "h7: unpack the snapshot", "read /srv/no such.db")
	})
	t.Run("a damaged snapshot stops nothing", func(t *testing.T) {
		before := started(t, "etcd", config.members...)
		on(t, "h6", "head -c -600 /srv/good.db >/srv/cut.db")
		config.etcd = backup + restoreBlock("first", "/srv/cut.db", "h6")
		w.write(t, config)
		w.expectFailure(t, "apply -auto-approve", "unpack the snapshot")
		same(t, "the members' start times", started(t, "etcd", config.members...), before)
	})
	t.Run("rule 7: a restore makes a new CA, and runs once", func(t *testing.T) {
		ca := etcdCA(t, "h6").Cert
		config.etcd = backup + restoreBlock("first", "/srv/good.db", "h6")
		w.change(t, config)
		same(t, "the value after the restore", value(t), "saved")
		if etcdCA(t, "h6").Cert == ca {
			t.Error("the CA is the old one")
		}
		on(t, "h6", "etcdctl put value newest; systemctl stop etcd")
		w.change(t, config)
		without := config
		without.etcd = ""
		w.change(t, without)
		w.change(t, config)
		same(t, "the value after more applies", value(t), "newest")
	})
	t.Run("a restore from a local file brings back a cluster that has lost quorum", func(t *testing.T) {
		on(t, "h6", "systemctl stop etcd; rm -r /var/lib/etcd")
		on(t, "h7", "systemctl stop etcd; rm -r /var/lib/etcd")
		contains(t, strings.Join(w.drift(t), "\n"), "etcd has no quorum")
		config.etcd = backup + restoreBlock("second", download(t, "h6", "/srv/good.db", w.path("good.db")), "")
		w.change(t, config)
		same(t, "the value after the restore", value(t), "saved")
	})
}
