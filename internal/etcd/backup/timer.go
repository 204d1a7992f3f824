// Package backup keeps the timer that saves snapshots on an etcd member, and hands over those of one that leaves.
package backup

import (
	"embed"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	timerPath   = "/etc/systemd/system/" + store.BackupTimer
	scriptPath  = "/etc/slipway/etcd-backup.sh"
	afterPath   = "/etc/slipway/etcd-backup-after.sh"
	successPath = "/var/lib/slipway/etcd-backup.last"
	failurePath = "/var/lib/slipway/etcd-backup.failed"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

// Spec is the timer that is wanted on each member.
type Spec struct {
	Interval     time.Duration
	Directory    string
	Keep         int
	AfterCommand string
	// AfterCommandVersion is set where AfterCommand is write-only, and so is empty in a refresh.
	AfterCommandVersion int64
	// KeepsCommand is set while that version stays the same. A member then keeps what it has been given.
	KeepsCommand bool
	// EncryptTo holds age's recipients.
	EncryptTo []string
}

// Ships reports whether a command runs after each snapshot.
func (s Spec) Ships() bool { return s.AfterCommand != "" || s.AfterCommandVersion != 0 }

// Status is how a member's backups have gone.
type Status struct {
	Scheduled bool
	// Exists is set when a run has succeeded, and Age is then the time since the last.
	Exists bool
	Age    time.Duration
	// Failure names the part of the last run that failed.
	Failure string
}

// Probe reads all that ParseStatus and Compare need.
func Probe() host.Probe {
	return host.ProbeFiles(host.UnitPath(store.BackupUnit), timerPath, scriptPath, afterPath) + sealingProbe() +
		host.ProbeScript("backup", `[ -f `+timerPath+` ] || exit 0
systemctl is-active -q `+store.BackupTimer+` && systemctl is-enabled -q `+store.BackupTimer+` && echo scheduled
[ -s `+successPath+` ] && echo "age $(($(date +%s) - $(stat -c %Y `+successPath+`)))"
sed 's/^/failure /' `+failurePath)
}

// ParseStatus reads the answer to Probe.
func ParseStatus(answers map[string]host.Answer) Status {
	var status Status
	for line := range strings.Lines(answers["backup"].Output) {
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "scheduled":
			status.Scheduled = true
		case "age":
			seconds, err := strconv.Atoi(rest)
			status.Exists = err == nil
			status.Age = time.Duration(seconds) * time.Second
		case "failure":
			status.Failure = rest
		}
	}
	return status
}

// Files are the timer's scripts and units. With skipEmpty, the script saves nothing while etcd has no data.
func (s Spec) Files(clientPort int, skipEmpty bool) []host.File {
	// The timer's count begins anew at each boot, so its first run comes early.
	const latestFirstRun = 15 * time.Minute
	data := struct {
		Spec
		Snapshot                         host.Script
		SkipEmpty                        bool
		Ctl, Success, Failure, AfterPath string
		Seconds, FirstSeconds            int
	}{
		Spec: s, SkipEmpty: skipEmpty,
		Snapshot: store.SnapshotFunction(clientPort, ".slipway-draft.db", len(s.EncryptTo) > 0),
		Ctl:      store.EtcdctlCommand(clientPort), Success: successPath, Failure: failurePath, AfterPath: afterPath,
		Seconds: int(s.Interval.Seconds()), FirstSeconds: int(min(s.Interval, latestFirstRun).Seconds()),
	}
	unitPath := host.UnitPath(store.BackupUnit)
	return []host.File{
		{Path: afterPath, Content: s.AfterCommand + "\n", Mode: host.Private},
		{Path: scriptPath, Content: host.Render(templates, "backup.sh", data), Mode: host.Private},
		{Path: unitPath, Content: host.Render(templates, "backup.service", data), Mode: host.Public},
		{Path: timerPath, Content: host.Render(templates, "backup.timer", data), Mode: host.Public},
	}
}

// Compare says how a member's timer differs from the wanted one, which is nil for none. Activate ends the repair.
func Compare(wanted *Spec, clientPort int, seen host.Snapshot, status Status) host.Repair {
	var repair host.Repair
	if wanted == nil {
		if _, exists := seen.Files[timerPath]; exists {
			repair.Add(store.BackupTimer+" exists; want no backup", Remove())
		}
		return repair
	}
	deployed := seen.Files[afterPath].Reveal()
	if wanted.KeepsCommand && seen.WasWritten(deployed) {
		known := *wanted
		known.AfterCommand = strings.TrimSuffix(deployed, "\n")
		wanted = &known
	}
	// A script without the check for an empty etcd is not drift. The check matters only until etcd has data,
	// and a repair runs a backup, with the user's after_command.
	repair = host.Service{Files: wanted.Files(clientPort, false)}.Compare(seen)
	if repair.Needed() {
		repair = host.Service{Files: wanted.Files(clientPort, true)}.Compare(seen)
	}
	// Two intervals, so that a run that is merely under way is not drift.
	oldest := 2 * wanted.Interval
	switch {
	case repair.Needed():
	case !status.Scheduled:
		repair.Add(store.BackupTimer+" is stopped or disabled; want it running", "")
	case status.Failure != "":
		repair.Add("the last backup failed in "+status.Failure+"; see journalctl -u "+store.BackupUnit, "")
	case !status.Exists || status.Age > oldest:
		repair.Add(fmt.Sprintf("no backup has succeeded within %s; want one every %s", oldest, wanted.Interval), "")
	}
	return repair
}

// Activate is a script that puts a repair into effect. If a backup is wanted, it proves the repair with a real run.
func Activate(wanted *Spec) host.Script {
	script := host.Call("systemctl", "daemon-reload")
	if wanted == nil {
		return script
	}
	return script + host.Call("systemctl", "enable", "-q", store.BackupTimer) +
		host.StartUnit(store.BackupTimer) + host.StartUnit(store.BackupUnit)
}

// Remove is a script that removes the timer, and leaves the snapshots.
func Remove() host.Script {
	return host.Script("systemctl disable -q --no-reload "+store.BackupTimer+" 2>/dev/null || true\n") +
		host.Call("stop_unit", store.BackupTimer) + host.Call("remove_unit", store.BackupUnit) +
		host.Call("rm", "-f", scriptPath, afterPath, successPath, failurePath, timerPath)
}
