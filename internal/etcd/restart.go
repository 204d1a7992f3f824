package etcd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// restart takes the members that run and do not serve together, and then one healthy member, followers first.
func (r *review) restart() {
	if r.alarmed("CORRUPT") != nil || r.founding() && !r.plan.Idle() {
		return
	}
	settled := r.where(func(m *member) bool { return m.stays() && m.running() && !m.blind && !r.mustJoin(m) })
	var sick []converge.Step
	for _, m := range settled {
		if !m.healthy() && (r.founding() || r.headcount().hasQuorum()) {
			// With no quorum, members that are down explain the silence of those that run.
			if !r.plan.Mentions(m.Name) && (r.guide != nil || r.plan.Idle()) {
				r.plan.Drift(m.Name, "etcd runs but does not serve; want it healthy")
			}
			sick = append(sick, r.restartStep(m))
		}
	}
	r.plan.Otherwise(sick...)

	stale := slices.DeleteFunc(settled, func(m *member) bool { return !m.healthy() || !m.repair.Restart })
	if len(stale) == 0 {
		return
	}
	if reason := r.gate(); reason != "" {
		r.holdBack(stale[0], reason)
		return
	}
	next := stale[max(0, slices.IndexFunc(stale, func(m *member) bool { return !m.Leads }))]
	upgraded := r.where(func(m *member) bool { return m.Usable && r.spec.service(m.Spec).Running(m.Snapshot) == r.spec.Version })
	if r.plan.Idle() && len(upgraded) == 0 {
		r.plan.Then(converge.Step{Subject: next.Name, Name: "save a snapshot", Do: func(ctx context.Context) error {
			return next.client.snapshot(ctx, "before-etcd-"+r.spec.Version.String())
		}})
		r.plan.Then(r.restartStep(next))
	}
	r.plan.Otherwise(r.restartStep(next))
}

// holdBack reports a closed gate, unless the steps before it will open it.
func (r *review) holdBack(m *member, reason string) {
	count := r.headcount()
	count.alive += len(r.where(lostData)) - 1
	if !r.plan.Idle() && (count.hasQuorum() || count.voters <= 2 || len(r.Leaving()) > 0) {
		return
	}
	r.report(m.Name, r.Obstacle(), "bring the other members back", "etcd needs a restart, which is held back: %s", reason)
}

func (r *review) restartStep(m *member) converge.Step {
	return converge.Step{Subject: m.Name, Name: "restart etcd", Disruptive: true, Next: checkPeers, Do: func(ctx context.Context) error {
		if err := m.client.host.Configure(ctx, m.repair); err != nil {
			return err
		}
		if _, err := m.client.host.Change(ctx, host.StartUnit(unit)); err != nil {
			return err
		}
		return m.client.awaitHealth(ctx)
	}}
}

// alarmed returns a member that tells of the alarm. Any alarm binds the whole cluster.
func (r *review) alarmed(alarm string) *member {
	return cmp.Or(r.where(func(m *member) bool { return slices.Contains(m.Alarms, alarm) })...)
}

// clearAlarms comes after the restarts, so that a raised quota is in force.
func (r *review) clearAlarms() {
	if m := r.alarmed("CORRUPT"); m != nil {
		r.report(m.Name, r.Obstacle(), "find the member with etcdctl alarm list, replace it and disarm the alarm, or restore a snapshot",
			"etcd has a CORRUPT alarm; want none")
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
	r.plan.Then(converge.Step{Subject: r.guide.Name, Name: "compact etcd's history", Do: guide.compact})
	for _, m := range r.where(func(m *member) bool { return m.stays() && m.healthy() }) {
		r.plan.Then(converge.Step{Subject: m.Name, Name: "defragment etcd", Disruptive: true, Do: func(ctx context.Context) error {
			_, err := m.client.run(ctx, "--command-timeout=30m", "defrag")
			return err
		}})
	}
	r.plan.Then(converge.Step{
		Subject: r.guide.Name, Name: "disarm the alarm", Next: "raise quota_backend_bytes, or delete keys",
		Do: func(ctx context.Context) error {
			if _, err := guide.run(ctx, "alarm", "disarm"); err != nil {
				return err
			}
			_, err := guide.run(ctx, "put", proofKey, "room")
			return err
		},
	})
}

func (c client) compact(ctx context.Context) error {
	out, err := c.run(ctx, "-w", "json", "get", proofKey)
	if err != nil {
		return err
	}
	answer, _ := decode[struct{ Header struct{ Revision int64 } }](host.Answer{Output: out, OK: true})
	_, err = c.run(ctx, "--command-timeout=10m", "compact", "--physical", fmt.Sprint(answer.Header.Revision))
	if err != nil && strings.HasSuffix(err.Error(), "has been compacted") {
		return nil
	}
	return err
}
