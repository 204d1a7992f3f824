package etcd

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// isRestartable reports whether the member runs, and needs at most a restart.
func (d *diff) isRestartable(m *member) bool {
	return m.stays() && m.running() && m.canBeChecked() && !d.mustJoin(m) && d.alarmed(alarmCorrupt) == nil
}

// isUnhealthy reports whether the member runs, and is known not to serve.
func (d *diff) isUnhealthy(m *member) bool {
	return m.health() == converge.Unhealthy && (d.isRestartable(m) || d.neededForQuorum(m) && m.running())
}

// isOutdated reports whether the member is healthy, but runs with other files or another version than it should.
func (d *diff) isOutdated(m *member) bool {
	return m.healthy() && d.isRestartable(m) && m.serviceRepair.Restart && !d.isLockedOut(m)
}

// restartUnhealthy restarts together the members that run and do not serve.
func restartUnhealthy(d *diff) (plan converge.Plan) {
	// Without a quorum, the members that are still to be brought up explain why the others do not serve.
	if d.healthyMember != nil || !d.hasMembersToBringUp() {
		for _, m := range d.unhealthy {
			plan.Expect(converge.Impact{Kind: converge.Restart, Object: store.Unit, Host: m.Name})
			finding := drift(UnhealthyMember, m.Name, "etcd runs but does not serve; want it healthy")
			finding.Symptom = true
			plan.Report(finding)
		}
	}
	plan.Then(converge.StepsFor(d.unhealthy, d.restartStep)...)
	return plan
}

// restartOutdated restarts one outdated member, if the quorum survives that. The leader goes last.
func restartOutdated(d *diff) (plan converge.Plan) {
	plan.Expect(d.outdatedImpact()...)
	if len(d.outdated) == 0 {
		return plan
	}
	afterRestart, safe := d.canRestartHealthyMember()
	switch {
	case safe:
		follower := slices.IndexFunc(d.outdated, func(m *member) bool { return !m.Leads })
		plan.Then(d.restartStep(d.outdated[max(0, follower)]))
	case !d.repairsMayAllowRestart():
		text := "etcd needs a restart, which is held back: " + afterRestart.String()
		return converge.Report(*d.blocker(QuorumAtRisk, d.outdated[0].Name, text, "bring the other members back"))
	}
	return plan
}

// repairsMayAllowRestart reports whether the work that is due before a restart may make that restart safe.
func (d *diff) repairsMayAllowRestart() bool {
	if !d.hasMembersToBringUp() && len(d.unhealthy) == 0 && d.nextMemberChange() == nil {
		return false
	}
	count := d.countVoters()
	count.up += len(d.where(hasLostData)) - 1
	return count.hasQuorum() || count.voters <= 2 || len(d.Leaving()) > 0
}

// restartStep writes the member's new files and restarts it. If new settings fail, it puts the former ones back.
func (d *diff) restartStep(m *member) converge.Step {
	step := newStep(StepRestart, m.Name, func(ctx context.Context) error {
		if err := m.host.Configure(ctx, m.serviceRepair); err != nil {
			return err
		}
		err := m.restart(ctx, d.startScript())
		formerEnv, exists := m.Files[store.EnvPath]
		if err == nil || !exists || !d.canRollBack(m) {
			return err
		}
		putBack := host.Put(host.File{Path: store.EnvPath, Content: formerEnv.Reveal(), Mode: host.Private})
		if formerUnit, exists := m.Files[host.UnitPath(store.Unit)]; exists {
			unit := host.File{Path: host.UnitPath(store.Unit), Content: formerUnit.Content, Mode: host.Public}
			putBack += host.Put(unit)
			putBack += host.Call("systemctl", "daemon-reload")
		}
		if again := m.restart(ctx, putBack+host.StartUnit(store.Unit)); again != nil {
			return fmt.Errorf("%w\nThe former settings are back, and fail too: %w", err, again)
		}
		return fmt.Errorf("%w\nThe change was taken back: %s runs with its former settings again", err, m.Name)
	})
	step.RunTogether = true
	return withAdvice(checkPeers, disruptive(step))
}

// canRollBack reports whether the member worked, and this apply changes only its settings. A version is never lowered.
func (d *diff) canRollBack(m *member) bool { return d.HostConfigChanged && d.servesWantedVersion(m) }

func (d *diff) servesWantedVersion(m *member) bool { return m.healthy() && m.version == d.spec.Version }

func (m *member) restart(ctx context.Context, script host.Script) error {
	if err := m.change(ctx, script); err != nil {
		return err
	}
	return m.client.AwaitHealthy(ctx)
}

// beginsUpgrade reports whether this apply brings a version that no member of a working cluster runs yet.
func beginsUpgrade(d *diff) bool {
	return d.HostConfigChanged && d.healthyMember != nil && !d.has(d.servesWantedVersion)
}

func snapshotBeforeUpgrade(d *diff) (plan converge.Plan) {
	plan.Then(d.snapshotStep(StepSnapshot, "before-etcd-"+d.spec.Version.String()))
	return plan
}

// snapshotStep saves a snapshot on the healthy member.
func (d *diff) snapshotStep(kind converge.StepKind, purpose string) converge.Step {
	m := d.healthyMember
	return newStep(kind, m.Name, func(ctx context.Context) error { return m.client.Snapshot(ctx, purpose) })
}
