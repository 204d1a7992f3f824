package etcd

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// settled reports whether the member runs, and nothing but a restart is left to do for it.
func (r *review) settled(m *member) bool {
	return m.stays() && m.running() && !m.blind && !r.mustJoin(m) && r.alarmed("CORRUPT") == nil
}

// neededForQuorum reports whether a leaving member must work once more, so that it can be removed at all.
func (r *review) neededForQuorum(m *member) bool {
	return m.Leaving && m.Usable && m.HasLog && r.guide == nil && !r.superseded(m)
}

// revive restarts together the members that run and do not serve.
func (r *review) revive() {
	if r.founding() && !r.plan.Idle() || !r.founding() && !r.headcount().hasQuorum() {
		return
	}
	var steps []converge.Step
	for _, m := range r.where(func(m *member) bool { return !m.healthy() && (r.settled(m) || r.neededForQuorum(m) && m.running()) }) {
		// With no quorum, members that are down explain the silence of those that run.
		if !r.plan.Mentions(m.Name) && (r.guide != nil || r.plan.Idle()) {
			r.plan.Drift(m.Name, "etcd runs but does not serve; want it healthy")
		}
		steps = append(steps, r.restartStep(m))
	}
	r.plan.Otherwise(steps...)
}

// roll restarts one healthy member that runs with old files, followers first.
func (r *review) roll() {
	stale := r.where(func(m *member) bool { return r.settled(m) && m.healthy() && m.repair.Restart })
	if len(stale) == 0 {
		return
	}
	if reason := r.gate(); reason != "" {
		r.holdBack(stale[0], reason)
		return
	}
	r.plan.Otherwise(r.restartStep(stale[max(0, slices.IndexFunc(stale, func(m *member) bool { return !m.Leads }))]))
}

// snapshotBeforeUpgrade goes in front of any steps, for as long as no member has run the new version.
func (r *review) snapshotBeforeUpgrade() {
	upgraded := r.where(func(m *member) bool {
		return m.healthy() && r.spec.service(m.Spec).Running(m.Snapshot) == r.spec.Version
	})
	if r.plan.Idle() || r.guide == nil || len(upgraded) > 0 || !r.HostConfigChanged {
		return
	}
	r.plan.First(converge.Step{Subject: r.guide.Name, Name: "save a snapshot", Do: func(ctx context.Context) error {
		return r.guide.client.Snapshot(ctx, "before-etcd-"+r.spec.Version.String())
	}})
}

// holdBack reports a closed gate, unless the steps before it will open it.
func (r *review) holdBack(m *member, reason string) {
	count := r.headcount()
	count.alive += len(r.where(lostData)) - 1
	if !r.plan.Idle() && (count.hasQuorum() || count.voters <= 2 || len(r.Leaving()) > 0) {
		return
	}
	r.plan.Note(
		m.Name,
		r.BlockingSeverity(),
		"bring the other members back",
		"etcd needs a restart, which is held back: %s",
		reason,
	)
}

func (r *review) restartStep(m *member) converge.Step {
	return converge.Step{
		Subject:     m.Name,
		Name:        "restart etcd",
		Disruptive:  true,
		RunTogether: true,
		Next:        checkPeers,
		Do: func(ctx context.Context) error {
			if err := m.host.Configure(ctx, m.repair); err != nil {
				return err
			}
			err := m.restart(ctx, r.startScript())
			if former, exists := m.Files[envPath]; err != nil && exists && r.canTakeBack(m) {
				script := host.Put(
					host.File{Path: envPath, Content: former.Reveal(), Mode: host.Private},
				) + host.StartUnit(
					unit,
				)
				if again := m.restart(ctx, script); again != nil {
					return fmt.Errorf("%w\nThe former settings are back, and fail too: %w", err, again)
				}
				return fmt.Errorf("%w\nThe change was taken back: %s runs with its former settings again", err, m.Name)
			}
			return err
		},
	}
}

// canTakeBack reports whether the member worked, and this apply changes only its settings. A version is never lowered.
func (r *review) canTakeBack(m *member) bool {
	return r.HostConfigChanged && m.healthy() && r.spec.service(m.Spec).Running(m.Snapshot) == r.spec.Version
}

func (m *member) restart(ctx context.Context, script host.Script) error {
	if _, err := m.host.Change(ctx, script); err != nil {
		return err
	}
	return m.client.AwaitHealthy(ctx)
}
