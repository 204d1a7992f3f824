package etcd

import (
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/backup"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func TestDriftIsOneLineAndTheLeastRepair(t *testing.T) {
	configure, restart := lines(stage(StepConfigure, "h2")), lines(stage(StepRestart, "h2"))
	check(t, []outcome{
		{"a healthy cluster has neither", func(*scene) {}, nil, nil},
		{
			"a stopped unit is started",
			func(s *scene) { s.stop("h2") },
			lines("h2: etcd is not running; want it running"),
			lines(stage(StepStart, "h2"), stage(StepAwaitHealthy, "h2")),
		},
		{
			"a disabled unit is enabled",
			func(s *scene) { edit(s.on("h2").Units, store.Unit, func(u *host.Unit) { u.FileState = "disabled" }) },
			lines("h2: etcd is disabled; want it enabled"),
			configure,
		},
		{
			"an edited unit names the setting",
			func(s *scene) { s.replace("h2", host.UnitPath(store.Unit), "Restart=always", "Restart=no") },
			lines("h2: /etc/systemd/system/etcd.service: Restart is no, want always"),
			configure,
		},
		{"a drop-in is removed", func(s *scene) {
			s.write("h2", host.File{Path: "/etc/systemd/system/etcd.service.d/x.conf", Content: "[Service]\nNice=5\n"})
		}, lines("h2: /etc/systemd/system/etcd.service.d/x.conf overrides the etcd unit; want no drop-in"), configure},
		{"a missing env file is put back without a restart", func(s *scene) { delete(s.on("h2").Files, store.EnvPath) },
			lines("h2: /etc/etcd.env is missing"), configure},
		{
			"a stopped member without its env file is configured, started and only then checked",
			func(s *scene) { s.stop("h2"); delete(s.on("h2").Files, store.EnvPath) },
			lines("h2: /etc/etcd.env is missing"),
			lines(stage(StepConfigure, "h2"), stage(StepStart, "h2"), stage(StepAwaitHealthy, "h2")),
		},
		{
			"an edited env file names the setting",
			func(s *scene) { s.replace("h2", store.EnvPath, "ETCD_NAME=h2", "ETCD_NAME=x") },
			lines("h2: /etc/etcd.env: ETCD_NAME is x, want h2"),
			configure,
		},
		{
			"an edit that etcd has loaded takes a restart",
			func(s *scene) { s.replace("h2", store.EnvPath, "ETCD_NAME=h2", "ETCD_NAME=x"); s.outdate("h2") },
			lines("h2: /etc/etcd.env: ETCD_NAME is x, want h2"),
			restart,
		},
		{"a kill between a write and its restart still shows", func(s *scene) { s.outdate("h2") },
			lines("h2: etcd runs with other settings than those on disk; want it restarted"), restart},
		{"a missing binary is put back without a restart", func(s *scene) {
			delete(s.on("h2").Programs, host.BinDir+"/etcd")
			edit(s.on("h2").Units, store.Unit, func(u *host.Unit) { u.Running = &s.spec.Version })
		}, lines("h2: /usr/local/bin/etcd is missing; want v3.6.17"), configure},
		{"a binary of another version is replaced", func(s *scene) { s.install("h2", "3.6.5") },
			lines("h2: etcd is v3.6.5; want v3.6.17"), restart},
		{
			"a member without etcdctl is not taken for unhealthy",
			func(s *scene) { delete(s.on("h2").Programs, store.EtcdctlPath); s.hang("h2") },
			lines("h2: /usr/local/bin/etcdctl is missing; want v3.6.17"),
			configure,
		},
		{"a missing certificate is issued again", func(s *scene) { delete(s.on("h2").Files, memberPath) },
			lines("h2: /etc/ssl/etcd/ssl/member.pem is missing"), configure},
		{"another member's certificate is issued again", func(s *scene) {
			s.on("h2").Files[memberPath] = s.on("h1").Files[memberPath]
			s.on("h2").Files[memberKeyPath] = s.on("h1").Files[memberKeyPath]
		}, lines("h2: /etc/ssl/etcd/ssl/member.pem is for CN=h1, want CN=h2"), configure},
		{"a missing CA key comes from another member", func(s *scene) { delete(s.on("h2").Files, store.CAKeyPath) },
			lines("h2: /etc/ssl/etcd/ssl/ca-key.pem is missing"), configure},
		{
			"a key that others can read is closed",
			func(s *scene) { edit(s.on("h2").Files, memberKeyPath, func(f *host.ObservedFile) { f.Mode = 0o644 }) },
			lines("h2: /etc/ssl/etcd/ssl/member-key.pem has mode 0644, want 0600"),
			configure,
		},
		{"a deleted marker is written again", func(s *scene) { delete(s.on("h2").Files, host.RoleEtcd.MarkerPath()) },
			lines("h2: /var/lib/slipway/etcd.json does not name this cluster as its owner"), configure},
		{"an unhealthy member is restarted", func(s *scene) { s.hang("h2") },
			lines("h2: etcd runs but does not serve; want it healthy"), restart},
		{
			"a NOSPACE alarm is cleared, defragmenting one member at a time",
			func(s *scene) { s.alarm("NOSPACE") },
			lines("h1: etcd has a NOSPACE alarm, and takes no writes; want none"),
			slices.Concat(lines(stage(StepCompact, "h1")), each(stage(StepDefragment, "%s"), trio...),
				lines(stage(StepDisarm, "h1"))),
		},
		{
			"the alarm is cleared before a join, which needs a write",
			func(s *scene) { s.removePeer("h2"); s.alarm("NOSPACE") },
			lines("h1: etcd has a NOSPACE alarm, and takes no writes; want none",
				"h2: is not a voter in etcd's member list; want it to join again"),
			lines(stage(StepCompact, "h1"), stage(StepDefragment, "h1"), stage(StepDefragment, "h3"),
				stage(StepDisarm, "h1")),
		},
		{
			"a member that was removed by hand joins again",
			func(s *scene) { s.removePeer("h2") },
			lines("h2: is not a voter in etcd's member list; want it to join again"),
			lines(stage(StepJoin, "h2")),
		},
	})
}

func TestEditsRollOneMemberAtATime(t *testing.T) {
	retuned := each("%s: /etc/etcd.env: ETCD_LOG_LEVEL is unset, want debug", trio...)
	check(t, []outcome{
		{"a setting reaches one member first", (*scene).retune, retuned, lines(stage(StepRestart, "h1"))},
		{
			"the leader is passed over",
			func(s *scene) { s.retune(); s.lead("h1") },
			retuned,
			lines(stage(StepRestart, "h2")),
		},
		{
			"a value in extra_env is not shown",
			func(s *scene) { s.spec.ExtraEnv = map[string]string{"ETCD_AUTH_TOKEN": "hunter2"} },
			each("%s: /etc/etcd.env: ETCD_AUTH_TOKEN is unset, want it set", trio...),
			lines(stage(StepRestart, "h1")),
		},
		{
			"an upgrade begins with a snapshot",
			(*scene).upgrade,
			each("%s: etcd is v3.6.17; want v3.6.18", trio...),
			lines(stage(StepSnapshot, "h1"), stage(StepRestart, "h1")),
		},
		{
			"also when a stopped member is the first to take it",
			func(s *scene) { s.upgrade(); s.stop("h2") },
			each("%s: etcd is v3.6.17; want v3.6.18", trio...),
			lines(stage(StepSnapshot, "h1"), stage(StepConfigure, "h2"), stage(StepStart, "h2"),
				stage(StepAwaitHealthy, "h2")),
		},
		{"without a quorum, members start on the minor that they have", func(s *scene) {
			s.stop(trio...)
			for _, name := range trio {
				s.install(name, "3.5.37")
			}
			s.inventory.HostConfigChanged = true
		}, each("%s: etcd is not running; want it running", trio...), bootstrap[1:]},
		{"a variable that etcd would ignore is refused", func(s *scene) {
			s.status("h2", func(st *Status) { st.IgnoredVariables = lines("ETCD_TLS_MIN_VERSON") })
		}, lines("REFUSAL prod: etcd v3.6.17 would ignore ETCD_TLS_MIN_VERSON"), nil},
		{
			"a new member is configured before it joins",
			func(s *scene) { s.bare("h4"); s.declare("h1", "h2", "h3", "h4") },
			nil,
			lines(stage(StepConfigure, "h4")),
		},
		{
			"a member leaves the list first",
			func(s *scene) { s.declare("h1", "h3") },
			leavingWarnings("h2"),
			lines(stage(StepRemoveMember, "h2")),
		},
		{
			"and is cleaned afterwards",
			func(s *scene) { s.declare("h1", "h3"); s.removePeer("h2") },
			leavingWarnings("h2"),
			lines(stage(StepDeleteCopy, "h2")),
		},
		{"also when its marker was deleted", func(s *scene) {
			s.declare("h1", "h3")
			s.removePeer("h2")
			delete(s.on("h2").Files, host.RoleEtcd.MarkerPath())
		}, leavingWarnings("h2"), lines(stage(StepDeleteCopy, "h2"))},
		{
			"without a control plane's keys in it, the data is moved aside",
			func(s *scene) { s.declare("h1", "h3"); s.removePeer("h2"); s.release() },
			nil,
			lines(stage(StepUninstall, "h2")),
		},
		{"and so is data that a restore has not given to the others", func(s *scene) {
			s.declare("h1", "h3")
			s.removePeer("h2")
			s.mark(func(m *inventory.Marker) { m.CA = "the former one" }, "h2")
			delete(s.on("h2").Files, store.CAPath)
		}, lines(`WARNING h2: keeps the data from before the restore, and its snapshots, ` +
			`which hold the keys and Secrets of "prod"`),
			lines(stage(StepUninstall, "h2"))},
		{
			"of two that leave, the stopped one goes first",
			func(s *scene) { s.declare("h1"); s.stop("h3") },
			leavingWarnings("h2", "h3"),
			lines(stage(StepRemoveMember, "h3")),
		},
	})
}

func TestCertificatesAreRenewed(t *testing.T) {
	for name, c := range map[string]struct {
		fromEnd time.Duration
		verb    string
	}{
		"shortly before they expire": {-240 * time.Hour, "expires"},
		"once they have expired":     {240 * time.Hour, "expired"},
	} {
		t.Run(name, func(t *testing.T) {
			s := recorded()
			end := func(name, path string) time.Time {
				return must(pki.ParseCert(s.on(name).Files[path].Content)).NotAfter.UTC()
			}
			s.At = end("h1", memberPath).Add(c.fromEnd)
			var want []string
			for _, name := range trio {
				for _, path := range []string{store.ClientPath, memberPath} {
					want = append(want, name+": "+path+" "+c.verb+" on "+end(name, path).Format(time.DateOnly))
				}
			}
			plan := s.compare()
			assert.DeepEqual(t, plan.Lines(), want)
			assert.DeepEqual(t, stagesOf(plan), lines(stage(StepConfigure, trio...)))
		})
	}
}

func TestBackupDrift(t *testing.T) {
	hourly := &backup.Spec{
		Interval:     time.Hour,
		Directory:    store.DefaultBackupDir,
		Keep:         7,
		AfterCommand: "ship hunter2",
	}
	// given installs a working backup, and then changes h2's.
	given := func(change func(*backup.Status)) func(*scene) {
		return func(s *scene) {
			s.spec.Backup = hourly
			for _, name := range trio {
				s.write(name, s.spec.Backup.Files(2379, true)...)
			}
			s.everyStatus(
				func(st *Status) { st.Backup = backup.Status{Scheduled: true, Exists: true, Age: time.Minute} },
			)
			s.status("h2", func(st *Status) { change(&st.Backup) })
		}
	}
	working := given(func(*backup.Status) {})
	overdue, run := lines("h2: no backup has succeeded within 2h0m0s; want one every 1h0m0s"), lines(
		stage(StepBackUp, "h2"),
	)
	check(t, []outcome{
		{
			"a run that is a little late is not drift",
			given(func(b *backup.Status) { b.Age = 90 * time.Minute }),
			nil,
			nil,
		},
		{
			"nor is a script without the check for an empty etcd",
			func(s *scene) { working(s); s.write("h2", s.spec.Backup.Files(2379, false)...) },
			nil,
			nil,
		},
		{"a stale backup is", given(func(b *backup.Status) { b.Age = 3 * time.Hour }), overdue, run},
		{"so is one that never ran", given(func(b *backup.Status) { b.Exists = false }), overdue, run},
		{"a failure names its part", given(func(b *backup.Status) { b.Failure = "after_command" }),
			lines("h2: the last backup failed in after_command; see journalctl -u slipway-etcd-backup"), run},
		{"a stopped timer is started", given(func(b *backup.Status) { b.Scheduled = false }),
			lines("h2: slipway-etcd-backup.timer is stopped or disabled; want it running"), run},
		{
			"an edited after_command is not quoted",
			func(s *scene) { working(s); s.replace("h2", "/etc/slipway/etcd-backup-after.sh", "hunter2", "hunter3") },
			lines("h2: /etc/slipway/etcd-backup-after.sh is not the cluster's copy"),
			run,
		},
		{
			"a timer that is no longer wanted is removed",
			func(s *scene) { working(s); s.spec.Backup = nil },
			each("%s: slipway-etcd-backup.timer exists; want no backup", trio...),
			lines(stage(StepRemoveBackup, trio...)),
		},
	})
}
