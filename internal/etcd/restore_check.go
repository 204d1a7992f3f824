package etcd

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/encryption"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// checkRestore finds every reason against a restore, before anything stops.
func checkRestore(d *diff) (plan converge.Plan) {
	refuse := func(subject, text, next string) { plan.Report(refusal(CannotRestore, subject, text, next)) }
	wanted, begun := d.spec.Restore, d.unfinishedRestore()
	if d.Creating() && !wanted.Confirmed && (begun == nil || begun.ID != wanted.ID) {
		const text = "is a new resource with a restore block, and these hosts know nothing of the restore %q"
		const next = "if the restore block is left from an earlier restore, take it out. " +
			"To restore, apply with %s=%s in the environment"
		refuse(d.Name, fmt.Sprintf(text, wanted.ID), fmt.Sprintf(next, snapshot.ConfirmRestoreVariable, wanted.ID))
	}
	for _, m := range d.where(d.awaitsRestore) {
		if m.Maintenance || m.Unmounted != "" {
			refuse(m.Name, "cannot take part in the restore", "bring it back, or remove it in the same apply")
		}
		if m.healthy() && !m.version.IsZero() && m.version.Minor != d.spec.Version.Minor {
			const text = "etcd is %s; want %s, but a restore that also changes the minor version could not be undone"
			const next = "use two applies, one for the version and one for the restore"
			refuse(m.Name, fmt.Sprintf(text, m.version.Tag(), d.spec.Version.Tag()), next)
		}
	}
	for _, server := range d.apiServers() {
		if server.Maintenance {
			next := fmt.Sprintf("end its maintenance in an apply of its own. "+
				"If that cannot be done, name %q in abandon_hosts, which leaves it as it is", server.Address)
			refuse(server.Name, "is in maintenance, and the restore would have to stop its API server", next)
		}
	}
	if problem := cmp.Or(d.snapshot.Problem, d.snapshotMismatch()); problem != "" {
		refuse(d.Name, wanted.String()+" "+problem, "check the path, or use another snapshot")
		return plan
	}
	for _, key := range d.missingKeys {
		refuse(d.Name, fmt.Sprintf("%s has Secrets under %s, which the API servers do not have", wanted, key),
			"first apply the control plane with that key and version; or put "+encryption.KeysPath+" back on a server")
	}
	plan.Report(warning(SnapshotContents, d.Name, wanted.String()+" holds "+d.snapshot.Contents(), ""))
	for _, m := range d.where(func(m *member) bool { return m.Usable && d.awaitsRestore(m) }) {
		plan.Report(d.checkDiskSpace(m)...)
	}
	return plan
}

// snapshotMismatch says why this cluster could not run on the snapshot, or is empty.
func (d *diff) snapshotMismatch() string {
	file, record := d.snapshot, d.snapshot.Record
	resumed := slices.Contains(d.identity.Restores, d.spec.Restore.ID)
	switch {
	case resumed && d.identity.Snapshot != file.SHA256:
		return "is not the file that some members have been restored from; " +
			"with a new id, all are restored from this one"
	case !file.HasData:
		return "holds no data: it was taken before the cluster was in use"
	case file.Version.AtLeast(d.spec.Version.Major, d.spec.Version.Minor+1):
		const text = "was written by etcd %d.%d, and %s cannot read it"
		return fmt.Sprintf(text, file.Version.Major, file.Version.Minor, d.spec.Version.Tag())
	case record != nil && record.Check() != nil:
		return "cannot be used: " + record.Check().Error()
	case record != nil && record.Restore == d.spec.Restore.ID:
		return fmt.Sprintf("was taken after a restore with the id %q; this restore needs another id", record.Restore)
	}
	return controlPlaneMismatch(record, d.liveControlPlane())
}

// controlPlaneMismatch says why the live control plane could not run on a snapshot with this record, or is empty.
func controlPlaneMismatch(saved, live *store.Record) string {
	const versions = "was written by Kubernetes %s, and the control plane is %s"
	switch {
	case live == nil:
		return ""
	case saved == nil || saved.Released:
		return fmt.Sprintf("holds no control plane, and %q runs on this etcd", live.Name)
	case saved.ID != live.ID:
		return fmt.Sprintf("is of another cluster: it holds %q with the ID %s, and %q with the ID %s runs on this etcd",
			saved.Name, saved.ID, live.Name, live.ID)
	case live.Version.IsZero():
		return ""
	case saved.Version.Minor > live.Version.Minor:
		return fmt.Sprintf(versions, saved.Version, live.Version)
	case saved.Version.Minor < live.Version.Minor-1:
		return fmt.Sprintf(versions+", which would skip a minor version", saved.Version, live.Version)
	}
	return ""
}

// liveControlPlane is the one that uses this cluster: by its record or, where etcd cannot give that, by a marker.
func (d *diff) liveControlPlane() *store.Record {
	if d.controlPlaneRecord != nil {
		return d.controlPlaneRecord
	}
	for _, m := range d.members {
		if marker := d.controlPlaneMarker(m); marker != nil && marker.Verified {
			version := declaredVersion(marker, "kubernetes_version")
			return &store.Record{Name: marker.Name, ID: marker.ID, Version: version}
		}
	}
	return nil
}

// checkDiskSpace refuses to fill the disk of a member that may still be serving.
func (d *diff) checkDiskSpace(m *member) (refusals []converge.Finding) {
	// etcd allocates two WAL files of 64 MiB.
	const walSize = 128 * host.MiB
	dataDisk, fileDisk := m.Dirs[d.spec.DataDir], m.Dirs[restoreDir]
	needed := d.snapshot.Size + walSize
	if dataDisk.Size == fileDisk.Size {
		needed += d.snapshot.Size // One file system takes both the file and what is unpacked from it.
	} else if fileDisk.Free < d.snapshot.Size {
		text := fmt.Sprintf("needs %d MiB free in %s for the snapshot", d.snapshot.Size/host.MiB+1, restoreDir)
		refusals = append(refusals, refusal(CannotRestore, m.Name, text, "free some space there"))
	}
	if dataDisk.Free+m.Unpacked < needed {
		text := fmt.Sprintf("needs %d MiB free for %s, to unpack the snapshot beside the present data",
			needed/host.MiB+1, d.spec.DataDir)
		refusals = append(refusals, refusal(CannotRestore, m.Name, text, "free some space, or grow that disk"))
	}
	return refusals
}
