package etcd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// leftPath holds the ID of the cluster that a host has left. A state that still lists the host learns of that here.
const leftPath = "/var/lib/slipway/etcd.left"

func (r *review) hasLeft(m *member) bool {
	return m.Marker == nil && !m.HasLog && strings.TrimSpace(m.Files[leftPath].Content) == r.ID
}

// refuseFormerMembers reports whether the only members in sight have left the cluster, which then lives on other hosts.
// Their lack of data must not pass for lost data, whose remedy is a restore.
func (r *review) refuseFormerMembers() bool {
	former := r.where(func(m *member) bool { return !m.Leaving && !m.Joining && r.hasLeft(m) })
	if r.guide != nil || len(former) == 0 {
		return false
	}
	for _, m := range former {
		r.plan.Report(m.Refuse("apply the configuration that took it out, which finishes that change",
			"has handed its data over to other members, and left the cluster"))
	}
	return true
}

// isSpareCopy reports whether the members that stay hold all the data of one that leaves. After a restore they do not.
func (r *review) isSpareCopy(m *member) bool {
	return pki.Fingerprint(m.Files[store.CAPath].Content) == r.lineage.CA || m.Marker != nil && m.Marker.CA == r.lineage.CA
}

// warnOfLeavers says what becomes of the data of each member that leaves a control plane's etcd.
func (r *review) warnOfLeavers() {
	record := r.tenant()
	if record == nil {
		return
	}
	for _, m := range r.where(func(m *member) bool { return m.Leaving && m.Usable }) {
		if r.isSpareCopy(m) {
			r.plan.Note(
				m.Name,
				converge.Warning,
				"",
				"its copy of the data and its snapshots hold the keys of %q, and are deleted once the others are proved to have them",
				record.Name,
			)
		} else {
			r.plan.Note(
				m.Name,
				converge.Warning,
				"wipe them before the host goes to anyone else",
				"keeps the data from before the restore, and its snapshots, which hold the keys and Secrets of %q",
				record.Name,
			)
		}
	}
}

// leaveStep cleans a host that is no longer in the member list of a cluster that lives on.
// A control plane's keys are in the data, so a spare copy of that is deleted. Any other data is moved aside.
func (r *review) leaveStep(m *member) converge.Step {
	left := host.Put(host.File{Path: leftPath, Content: r.ID + "\n", Mode: host.Private})
	record := r.tenant()
	if record == nil || record.CA == "" || !r.isSpareCopy(m) {
		return r.clean(m, left)
	}
	step := r.clean(m, left+r.copiesLibrary(record)+host.Call("delete_copies"))
	clean := step.Do
	step.Name = "remove etcd and delete its spare copy of the data"
	step.Do = func(ctx context.Context) error {
		if err := r.proveWrite(converge.Interruptible(ctx)); err != nil {
			return err
		}
		if err := r.handOverSnapshots(converge.Interruptible(ctx), m, record); err != nil {
			return err
		}
		return clean(ctx)
	}
	return step
}

// backupDirs lists the folders that may hold snapshots.
func (r *review) backupDirs() []string {
	dirs := []string{store.DefaultBackupDir, cmp.Or(r.spec.FormerBackupDir, store.DefaultBackupDir)}
	if r.spec.Backup != nil {
		dirs = append(dirs, r.spec.Backup.Directory)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func (r *review) copiesLibrary(record *store.Record) host.Script {
	return host.Script(host.Render(templates, "copies.sh", struct {
		CA, DataDir string
		BackupDirs  []string
	}{record.CA, r.spec.DataDir, r.backupDirs()}))
}

// storedSnapshot is a snapshot's file on a member.
type storedSnapshot struct {
	path string
	size int64
}

func (r *review) listSnapshots(ctx context.Context, m *member, record *store.Record) ([]storedSnapshot, error) {
	out, err := m.host.Run(ctx, r.copiesLibrary(record)+host.Call("snapshots"))
	if err != nil {
		return nil, fmt.Errorf("list the snapshots on %s: %w", m.Name, err)
	}
	var snapshots []storedSnapshot
	for line := range strings.Lines(out) {
		sizeText, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		size, _ := strconv.ParseInt(sizeText, 10, 64)
		snapshots = append(snapshots, storedSnapshot{file, size})
	}
	return snapshots, nil
}

// name is the same for the copies of one snapshot. Moved-aside data is always in a file called db.
func (s storedSnapshot) name() string {
	if path.Base(s.path) == "db" {
		return s.path
	}
	return path.Base(s.path)
}

// missingHistory picks the snapshots that the heir has no equal of: those from before an upgrade or a restore,
// and the timer's from outside the time that the heir's own cover.
func missingHistory(leaver, heir []storedSnapshot) []storedSnapshot {
	var names, timed []string
	for _, own := range heir {
		names = append(names, own.name())
		if strings.HasPrefix(own.name(), "etcd-") {
			timed = append(timed, own.name())
		}
	}
	return slices.DeleteFunc(slices.Clone(leaver), func(theirs storedSnapshot) bool {
		covered := timed != nil && slices.Min(timed) <= theirs.name() && theirs.name() <= slices.Max(timed)
		return covered || slices.Contains(names, theirs.name())
	})
}

// handOverSnapshots copies to a member that stays the history that only the leaving one has.
func (r *review) handOverSnapshots(ctx context.Context, leaver *member, record *store.Record) error {
	heir := r.guide
	theirs, err := r.listSnapshots(ctx, leaver, record)
	if err != nil || len(theirs) == 0 {
		return err
	}
	own, err := r.listSnapshots(ctx, heir, record)
	if err != nil {
		return err
	}
	// The newest go first, so that after an interruption the older ones still count as missing.
	for _, snapshot := range slices.Backward(missingHistory(theirs, own)) {
		content := leaver.host.Open(ctx, snapshot.path)
		script := host.Render(templates, "receive-snapshot.sh", struct {
			Path string
			Size int64
		}{snapshot.path, snapshot.size})
		_, err := heir.host.ChangeFrom(ctx, host.Script(script), content)
		_ = content.Close() // It only ends the reading.
		if err != nil {
			return fmt.Errorf("copy %s to %s: %w", snapshot.path, heir.Name, err)
		}
	}
	return nil
}
