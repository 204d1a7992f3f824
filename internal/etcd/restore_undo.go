package etcd

import (
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// unfinishedRestore returns the restore that an apply has begun and not proved, as far as it has come on any member.
func (r *review) unfinishedRestore() *inventory.Restoring {
	var furthest *inventory.Restoring
	for _, m := range r.where(func(m *member) bool { return m.Marker != nil && m.Marker.Restoring != nil }) {
		if r.isProved(m.Marker.Restoring.ID) && slices.Contains(m.Marker.Restores, m.Marker.Restoring.ID) {
			continue // This member has the restored data, and was away for the proof.
		}
		if furthest == nil || m.Marker.Restoring.Replacing {
			furthest = m.Marker.Restoring
		}
	}
	return furthest
}

// isProved reports whether any member has passed a proof after the restore.
func (r *review) isProved(id string) bool {
	return len(r.where(func(m *member) bool {
		return m.Marker != nil && m.Marker.Verified && m.Marker.Restoring == nil &&
			slices.Contains(m.Marker.Restores, id)
	})) > 0
}

// undoRestore deals with an unfinished restore that this run does not ask for. It reports whether the usual phases may go on.
//
// Until the first member's data is replaced, the restore can be undone: its copies go, and the usual phases start what it has stopped.
// From then on it can only be finished.
func (r *review) undoRestore() bool {
	begun := r.unfinishedRestore()
	if begun == nil || r.spec.Restore != nil && r.spec.Restore.ID == begun.ID {
		return true
	}
	if begun.Replacing {
		r.plan.Note(
			r.Name,
			converge.Refusal,
			"apply with its restore block. To go back to the data from before it, follow \"Undo a restore\" in the backup guide",
			"the restore %q has begun to replace the data, so it can only be finished",
			begun.ID,
		)
		return false
	}
	r.plan.Drift(
		r.Name,
		"the restore %q stopped before it replaced any data; apply finishes it if its block is there, and undoes it if not",
		begun.ID,
	)
	var steps []converge.Step
	for _, m := range r.where(func(m *member) bool { return m.Marker != nil && m.Marker.Restoring != nil }) {
		marker := *m.Marker
		marker.Restoring = nil
		steps = append(
			steps,
			m.change("undo the restore", r.spec.removeUnpacked()+host.Put(marker.File(host.RoleEtcd))),
		)
	}
	r.plan.Then(steps...)
	return false
}
