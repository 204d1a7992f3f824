package etcd

import (
	"context"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// tenant returns the record of the control plane that uses the cluster, if one does.
func (r *review) tenant() *store.Record {
	var newest *store.Record
	for _, m := range r.members {
		if m.Record != nil && r.owns(m) && (newest == nil || m.Record.Revision > newest.Revision) {
			newest = m.Record
		}
	}
	if newest == nil || newest.Released {
		return nil
	}
	return newest
}

// hostsTenant reports whether the member's host also runs a control plane on this cluster. That shows even while etcd is down.
func (r *review) hostsTenant(m *member) *inventory.Marker {
	if marker, _ := inventory.ReadMarker(m.Snapshot, host.RoleKubelet); marker != nil && marker.Parent == r.ID {
		return marker
	}
	return nil
}

func (r *review) dismantle() {
	const next = "destroy the control plane first. If it is in no state because its create failed, import it, and then destroy"
	// With its quorum abandoned, the control plane had no way to take its record out.
	lost := r.guide == nil &&
		len(r.where(func(m *member) bool { return m.Down != nil && slices.Contains(r.Abandoned, m.Address) })) > 0
	if record := r.tenant(); record != nil && !lost {
		r.plan.Note(r.Name, converge.Refusal, next, "the control plane %q still uses this etcd cluster", record.Name)
	}
	for _, stranger := range r.strangers() {
		r.plan.Note(
			r.Name,
			converge.Warning,
			"wipe that host",
			"the member %s is not in state, and keeps its data and keys",
			stranger.URL(),
		)
	}
	var steps []converge.Step
	for _, m := range r.where(func(m *member) bool { return m.Usable }) {
		if marker := r.hostsTenant(m); marker != nil {
			r.plan.Note(
				r.Name,
				converge.Refusal,
				next,
				"the control plane %q still uses this etcd cluster",
				marker.Name,
			)
		}
		steps = append(steps, r.clean(m, ""))
	}
	r.plan.Then(steps...)
}

// clean leaves the programs, the snapshots and the data, under a new name. It runs then once the data is moved.
// The marker goes last.
func (r *review) clean(m *member, then host.Script) converge.Step {
	script := removeBackup() + host.Call("remove_unit", unit) + r.spec.removeUnpacked() +
		host.Call("set_aside", r.spec.DataDir) + then + host.Call("discard", envPath, ticketPath) +
		host.Call("rm", "-f", store.CAKeyPath, store.CAPath, memberPath, memberKeyPath, store.ClientPath, store.ClientKeyPath) +
		host.Call("systemctl", "daemon-reload") + host.Call("rm", "-f", host.RoleEtcd.MarkerPath())
	return converge.Step{
		Subject:    m.Name,
		Name:       "remove etcd and move its data aside",
		Disruptive: true,
		Do: func(ctx context.Context) error {
			_, err := m.host.Change(ctx, script)
			return err
		},
	}
}
