package etcd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/backup"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// leftPath holds the ID of the cluster that a host has left. It tells that to a state which still lists the host.
const leftPath = "/var/lib/slipway/etcd.left"

// formerMembers returns the declared members that have left the cluster, if no other member answers for it.
func (d *diff) formerMembers() []*member {
	if d.healthyMember != nil {
		return nil
	}
	return d.where(func(m *member) bool {
		hasLeft := m.Marker == nil && !m.HasWAL && strings.TrimSpace(m.Files[leftPath].Content) == d.ID
		return hasLeft && !m.Leaving && !m.Joining
	})
}

// refuseFormerMembers stops an apply whose hosts have left a cluster that lives on elsewhere.
// Their lack of data must not pass for lost data, whose remedy is a restore.
func refuseFormerMembers(d *diff) (plan converge.Plan) {
	for _, m := range d.formerMembers() {
		plan.Report(refusal(FormerMember, m.Name, "has handed its data over to other members, and left the cluster",
			"apply the configuration that took it out, which finishes that change"))
	}
	return plan
}

// isSpareCopy reports whether the members that stay hold all the data of one that leaves. After a restore they do not.
func (d *diff) isSpareCopy(m *member) bool {
	ca := d.identity.CA
	return pki.Fingerprint(m.Files[store.CAPath].Content) == ca || m.Marker != nil && m.Marker.CA == ca
}

// leavingDataWarnings say what becomes of the data of each member that leaves a control plane's etcd.
func (d *diff) leavingDataWarnings() (warnings []converge.Finding) {
	record := d.controlPlaneRecord
	if record == nil {
		return nil
	}
	deleted := fmt.Sprintf("its copy of the data and its snapshots hold the keys of %q, "+
		"and are deleted once the others are proved to have them", record.Name)
	kept := fmt.Sprintf("keeps the data from before the restore, and its snapshots, "+
		"which hold the keys and Secrets of %q", record.Name)
	for _, m := range d.where(func(m *member) bool { return m.Leaving && m.Usable }) {
		finding := warning(LeavingData, m.Name, kept, "wipe them before the host goes to anyone else")
		if d.isSpareCopy(m) {
			finding = warning(LeavingData, m.Name, deleted, "")
		}
		warnings = append(warnings, finding)
	}
	return warnings
}

// leaveStep uninstalls a host that is out of the member list of a cluster that lives on.
// A control plane's keys are in the data, so a spare copy of that is deleted. Any other data is moved aside.
func (d *diff) leaveStep(m *member) converge.Step {
	noteLeft := host.Put(host.File{Path: leftPath, Content: d.ID + "\n", Mode: host.Private})
	record := d.controlPlaneRecord
	if record == nil || record.CA == "" || !d.isSpareCopy(m) {
		uninstall := d.uninstallStep(m, noteLeft)
		return disruptive(uninstall).WithImpact(d.spec.moveDataImpact(m.Name))
	}
	copies := backup.Copies{ID: record.ID, DataDir: d.spec.DataDir, BackupDirs: d.spec.backupDirs()}
	return disruptive(newStep(StepDeleteCopy, m.Name, func(ctx context.Context) error {
		if err := d.proveWrite(converge.Interruptible(ctx)); err != nil {
			return err
		}
		if err := copies.HandOver(converge.Interruptible(ctx), m.host, d.healthyMember.host); err != nil {
			return err
		}
		return d.uninstall(ctx, m, noteLeft+copies.Delete())
	})).WithImpact(d.spec.deleteCopyImpact(m.Name))
}

// backupDirs lists the folders that may hold snapshots.
func (s Spec) backupDirs() []string {
	dirs := []string{store.DefaultBackupDir, cmp.Or(s.FormerBackupDir, store.DefaultBackupDir)}
	if s.Backup != nil {
		dirs = append(dirs, s.Backup.Directory)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
