package etcd

import (
	"cmp"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// alarmed returns a member that tells of the alarm. Any alarm binds the whole cluster.
func (r *review) alarmed(alarm string) *member {
	return cmp.Or(r.where(func(m *member) bool { return slices.Contains(m.Alarms, alarm) })...)
}

// clearAlarms comes after the restarts, so that a raised quota is in force.
func (r *review) clearAlarms() {
	if m := r.alarmed("CORRUPT"); m != nil {
		kind := converge.Unrepairable
		if r.HostConfigChanged || len(r.Joining()) > 0 {
			kind = converge.Refusal
		}
		r.plan.Note(
			m.Name,
			kind,
			"find the member with etcdctl alarm list, remove it, disarm the alarm and add it again; or restore a snapshot",
			"etcd has a CORRUPT alarm; want none",
		)
		return
	}
	m := r.alarmed("NOSPACE")
	if m == nil {
		return
	}
	r.plan.Drift(m.Name, "etcd has a NOSPACE alarm, and takes no writes; want none")
	if !r.plan.Idle() || r.guide == nil {
		return
	}
	guide := r.guide.client
	r.plan.Then(converge.Step{Subject: r.guide.Name, Name: "compact etcd's history", Do: guide.Compact})
	// This pauses each member in turn, whatever the gate says: until it is done, the cluster takes no write at all.
	for _, m := range r.where(func(m *member) bool { return m.stays() && m.healthy() }) {
		r.plan.Then(
			converge.Step{
				Subject:    m.Name,
				Name:       "defragment etcd",
				Disruptive: true,
				Do:         m.client.Defragment,
			},
		)
	}
	r.plan.Then(converge.Step{
		Subject: r.guide.Name, Name: "disarm the alarm", Next: "raise quota_backend_bytes, or delete keys",
		Do: guide.DisarmAlarms,
	})
}
