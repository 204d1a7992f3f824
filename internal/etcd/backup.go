package etcd

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	backupTimerPath   = "/etc/systemd/system/" + store.BackupTimer
	backupScriptPath  = "/etc/slipway/etcd-backup.sh"
	backupAfterPath   = "/etc/slipway/etcd-backup-after.sh"
	backupSuccessPath = "/var/lib/slipway/etcd-backup.last"
	backupFailurePath = "/var/lib/slipway/etcd-backup.failed"
)

// BackupStatus is how a member's backups have gone.
type BackupStatus struct {
	Scheduled bool
	// Exists is set when a run has succeeded, and Age is then the time since the last.
	Exists bool
	Age    time.Duration
	// Failure names the part of the last run that failed.
	Failure string
}

func backupProbe() host.Probe {
	return host.ProbeFiles(host.UnitPath(store.BackupUnit), backupTimerPath, backupScriptPath, backupAfterPath) +
		host.ProbeScript("backup", `[ -f `+backupTimerPath+` ] || exit 0
systemctl is-active -q `+store.BackupTimer+` && systemctl is-enabled -q `+store.BackupTimer+` && echo scheduled
[ -s `+backupSuccessPath+` ] && echo "age $(($(date +%s) - $(stat -c %Y `+backupSuccessPath+`)))"
sed 's/^/failure /' `+backupFailurePath)
}

func parseBackupStatus(output string) BackupStatus {
	var status BackupStatus
	for line := range strings.Lines(output) {
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "scheduled":
			status.Scheduled = true
		case "age":
			seconds, err := strconv.Atoi(rest)
			status.Exists, status.Age = err == nil, time.Duration(seconds)*time.Second
		case "failure":
			status.Failure = rest
		}
	}
	return status
}

// backupFiles are the timer's. With skipEmpty, its script saves nothing while etcd has no data.
func (s Spec) backupFiles(skipEmpty bool) []host.File {
	// The timer's count begins anew at each boot, so its first run comes early.
	const latestFirstRun = 15 * time.Minute
	data := struct {
		*Backup
		Snapshot                    host.Script
		Ctl                         string
		SkipEmpty                   bool
		Success, Failure, AfterPath string
		Seconds, FirstSeconds       int
	}{
		s.Backup,
		store.SnapshotFunction(s.ClientPort, ".slipway-draft.db"),
		store.EtcdctlCommand(s.ClientPort),
		skipEmpty,
		backupSuccessPath,
		backupFailurePath,
		backupAfterPath,
		int(s.Backup.Interval.Seconds()),
		int(min(s.Backup.Interval, latestFirstRun).Seconds()),
	}
	return []host.File{
		{Path: backupAfterPath, Content: s.Backup.AfterCommand + "\n", Mode: host.Private},
		{Path: backupScriptPath, Content: host.Render(templates, "backup.sh", data), Mode: host.Private},
		{Path: host.UnitPath(store.BackupUnit), Content: host.Render(templates, "backup.service", data), Mode: host.Public},
		{Path: backupTimerPath, Content: host.Render(templates, "backup.timer", data), Mode: host.Public},
	}
}

func removeBackup() host.Script {
	return host.Script("systemctl disable -q --no-reload "+store.BackupTimer+" 2>/dev/null || true\n") +
		host.Call("stop_unit", store.BackupTimer) + host.Call("remove_unit", store.BackupUnit) +
		host.Call("rm", "-f", backupScriptPath, backupAfterPath, backupSuccessPath, backupFailurePath, backupTimerPath)
}

// backUp keeps the timer on each member, and ends every repair of it with a real run.
func (r *review) backUp() {
	var steps []converge.Step
	for _, m := range r.where(func(m *member) bool { return m.stays() && m.healthy() && !r.mustJoin(m) }) {
		repair, name := r.compareBackup(m), "back etcd up"
		if !repair.Needed() {
			continue
		}
		r.plan.Report(repair.Findings(m.Name)...)
		script := host.Call("systemctl", "daemon-reload")
		if r.spec.Backup == nil {
			name = "remove the backup timer"
		} else {
			script += host.Call(
				"systemctl",
				"enable",
				"-q",
				store.BackupTimer,
			) + host.StartUnit(
				store.BackupTimer,
			) + host.StartUnit(
				store.BackupUnit,
			)
		}
		steps = append(steps, converge.Step{Subject: m.Name, Name: name, Do: func(ctx context.Context) error {
			if err := m.host.Configure(ctx, repair); err != nil {
				return err
			}
			_, err := m.host.Change(ctx, script)
			return err
		}})
	}
	r.plan.Otherwise(steps...)
}

func (r *review) compareBackup(m *member) host.Repair {
	var repair host.Repair
	if r.spec.Backup == nil {
		if _, exists := m.Files[backupTimerPath]; exists {
			repair.Add(store.BackupTimer+" exists; want no backup", removeBackup())
		}
		return repair
	}
	// The check matters only until etcd has data, so a script that lacks it, and is otherwise right, is not drift.
	repair = host.Service{Files: r.spec.backupFiles(false)}.Compare(m.Snapshot)
	if repair.Needed() {
		repair = host.Service{Files: r.spec.backupFiles(true)}.Compare(m.Snapshot)
	}
	// Two intervals, so that a run that is merely under way is not drift.
	oldest := 2 * r.spec.Backup.Interval
	switch status := m.Backup; {
	case repair.Needed():
	case !status.Scheduled:
		repair.Add(store.BackupTimer+" is stopped or disabled; want it running", "")
	case status.Failure != "":
		repair.Add(fmt.Sprintf("the last backup failed in %s; see journalctl -u %s", status.Failure, store.BackupUnit), "")
	case !status.Exists || status.Age > oldest:
		repair.Add(
			fmt.Sprintf("no backup has succeeded within %s; want one every %s", oldest, r.spec.Backup.Interval),
			"",
		)
	}
	return repair
}
