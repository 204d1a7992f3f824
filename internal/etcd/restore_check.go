package etcd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// ConfirmRestoreVariable holds the ID of a restore that may run in a create.
// It is not a setting, because a setting would stay in the configuration just as the block does.
const ConfirmRestoreVariable = "SLIPWAY_CONFIRM_RESTORE"

// checkRestore finds every reason against a restore, before anything stops.
func (r *review) checkRestore() {
	id := r.spec.Restore.ID
	begun := r.unfinishedRestore()
	if r.Creating() && !r.spec.Restore.Confirmed && (begun == nil || begun.ID != id) {
		r.plan.Note(
			r.Name,
			converge.Refusal,
			fmt.Sprintf(
				"if the restore block is left from an earlier restore, take it out. To restore, apply with %s=%s in the environment",
				ConfirmRestoreVariable,
				id,
			),
			"is a new resource with a restore block, and these hosts know nothing of the restore %q",
			id,
		)
	}
	for _, m := range r.where(r.awaitsRestore) {
		if m.Maintenance || m.Unmounted != "" {
			r.plan.Report(m.Refuse("bring it back, or remove it in the same apply", "cannot take part in the restore"))
		}
		if live := r.spec.service(m.Spec).
			Running(m.Snapshot); m.healthy() && !live.IsZero() &&
			live.Minor != r.spec.Version.Minor {
			r.plan.Report(m.Refuse(
				"use two applies, one for the version and one for the restore",
				"etcd is %s; want %s, but a restore that also changes the minor version could not be undone",
				live.Tag(),
				r.spec.Version.Tag(),
			))
		}
	}
	for _, server := range r.apiServers() {
		if server.Maintenance {
			r.plan.Note(
				server.Name,
				converge.Refusal,
				fmt.Sprintf(
					"end its maintenance in an apply of its own. If that cannot be done, name %q in abandon_hosts, which leaves it as it is",
					server.Address,
				),
				"is in maintenance, and the restore would have to stop its API server",
			)
		}
	}
	if problem := cmp.Or(r.snapshot.Problem, r.snapshotMismatch()); problem != "" {
		r.plan.Note(
			r.Name,
			converge.Refusal,
			"check the path, or use another snapshot",
			"%s %s",
			r.spec.Restore,
			problem,
		)
		return
	}
	r.plan.Note(r.Name, converge.Warning, "", "%s holds %s", r.spec.Restore, r.snapshot.describe())
	for _, m := range r.where(func(m *member) bool { return m.Usable && r.awaitsRestore(m) }) {
		r.checkRoom(m)
	}
}

func (s SnapshotInfo) describe() string {
	if s.Record == nil || s.Record.Released {
		return "no control plane"
	}
	return fmt.Sprintf("the control plane %q, at Kubernetes %s", s.Record.Name, s.Record.Version)
}

// snapshotMismatch says why this cluster could not run on the snapshot, or is empty.
func (r *review) snapshotMismatch() string {
	snapshot, record := r.snapshot, r.snapshot.Record
	resumed := slices.Contains(r.lineage.Restores, r.spec.Restore.ID)
	switch {
	case resumed && r.lineage.Snapshot != snapshot.SHA256:
		return "is not the file that some members have been restored from; with a new id, all are restored from this one"
	case !snapshot.HasData:
		return "holds no data: it was taken before the cluster was in use"
	case snapshot.Version.AtLeast(r.spec.Version.Major, r.spec.Version.Minor+1):
		return fmt.Sprintf(
			"was written by etcd %d.%d, and %s cannot read it",
			snapshot.Version.Major,
			snapshot.Version.Minor,
			r.spec.Version.Tag(),
		)
	case record != nil && record.Check() != nil:
		return "cannot be used: " + record.Check().Error()
	case record != nil && record.Restore == r.spec.Restore.ID:
		return fmt.Sprintf("was taken after a restore with the id %q; this restore needs another id", record.Restore)
	}
	live := r.liveControlPlane()
	switch {
	case live == nil:
		return ""
	case record == nil || record.Released:
		return fmt.Sprintf("holds no control plane, and %q runs on this etcd", live.Name)
	case record.ID != live.ID:
		return fmt.Sprintf("is of another cluster: it holds %q with the ID %s, and %q with the ID %s runs on this etcd",
			record.Name, record.ID, live.Name, live.ID)
	case live.Version.IsZero():
		return ""
	case record.Version.Minor > live.Version.Minor:
		return fmt.Sprintf("was written by Kubernetes %s, and the control plane is %s", record.Version, live.Version)
	case record.Version.Minor < live.Version.Minor-1:
		return fmt.Sprintf(
			"was written by Kubernetes %s, and the control plane is %s, which would skip a minor version",
			record.Version,
			live.Version,
		)
	}
	return ""
}

// liveControlPlane is the one that uses this cluster: by its record or, where etcd cannot give that, by a host's marker.
func (r *review) liveControlPlane() *store.Record {
	if record := r.tenant(); record != nil {
		return record
	}
	for _, m := range r.members {
		if marker := r.hostsTenant(m); marker != nil && marker.Verified {
			record := &store.Record{Name: marker.Name, ID: marker.ID}
			_ = json.Unmarshal(
				marker.Declared["kubernetes_version"],
				&record.Version,
			) // Without it, versions are not compared.
			return record
		}
	}
	return nil
}

// checkRoom refuses to fill the disk of a member that may still be serving.
func (r *review) checkRoom(m *member) {
	// etcd allocates two log files of 64 MiB.
	const logs = 128 * host.MiB
	data, state := m.Dirs[r.spec.DataDir], m.Dirs[restoreDir]
	free, needed := data.Free+m.Unpacked, r.snapshot.Size+logs
	if data.Size == state.Size {
		needed += r.snapshot.Size // One file system takes both the file and what is unpacked from it.
	} else if state.Free < r.snapshot.Size {
		r.plan.Report(
			m.Refuse(
				"free some space there",
				"needs %d MiB free in %s for the snapshot",
				r.snapshot.Size/host.MiB+1,
				restoreDir,
			),
		)
	}
	if free < needed {
		r.plan.Report(m.Refuse(
			"free some space, or grow that disk",
			"needs %d MiB free for %s, to unpack the snapshot beside the present data",
			needed/host.MiB+1,
			r.spec.DataDir,
		))
	}
}
