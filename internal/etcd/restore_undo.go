package etcd

import (
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

func isMidRestore(m *member) bool { return m.Marker != nil && m.Marker.Restoring != nil }

// unfinishedRestore returns the restore that an apply has begun and not proved, as far as it has come on any member.
func (d *diff) unfinishedRestore() *inventory.Restoring {
	var furthest *inventory.Restoring
	for _, m := range d.where(isMidRestore) {
		begun := m.Marker.Restoring
		if d.isRestoreProved(begun.ID) && slices.Contains(m.Marker.Restores, begun.ID) {
			continue // This member has the restored data, and was away for the proof.
		}
		if furthest == nil || begun.Replacing {
			furthest = begun
		}
	}
	return furthest
}

// isRestoreProved reports whether any member has passed a proof after the restore.
func (d *diff) isRestoreProved(id string) bool {
	return d.has(func(m *member) bool {
		return m.Marker != nil && m.Marker.Verified && !isMidRestore(m) && slices.Contains(m.Marker.Restores, id)
	})
}

// findInterruptedRestore returns the unfinished restore, unless this apply asks for that very one.
func (d *diff) findInterruptedRestore() *inventory.Restoring {
	begun := d.unfinishedRestore()
	if begun != nil && d.spec.Restore != nil && d.spec.Restore.ID == begun.ID {
		return nil
	}
	return begun
}

// undoRestore deletes an interrupted restore's working copies. The usual phases then start what it has stopped.
// Once the first member's data is replaced, the restore can only be finished.
func undoRestore(d *diff) (plan converge.Plan) {
	id := d.interruptedRestore.ID
	if d.interruptedRestore.Replacing {
		plan.Report(refusal(UnfinishedRestore, d.Name,
			fmt.Sprintf("the restore %q has begun to replace the data, so it can only be finished", id),
			"apply with its restore block. "+
				`To go back to the data from before it, follow "Undo a restore" in the backup guide`))
		return plan
	}
	plan.Report(drift(UnfinishedRestore, d.Name, fmt.Sprintf("the restore %q stopped before it replaced any data; "+
		"apply finishes it if its block is there, and undoes it if not", id)))
	plan.Then(converge.StepsFor(d.where(isMidRestore), func(m *member) converge.Step {
		marker := *m.Marker
		marker.Restoring = nil
		return m.scriptStep(StepUndoRestore, d.spec.removeUnpacked()+putMarker(marker))
	})...)
	return plan
}
