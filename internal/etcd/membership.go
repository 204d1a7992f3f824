package etcd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// changeMembers reports how the member list differs from the declared hosts, and makes the next change to it.
func changeMembers(d *diff) (plan converge.Plan) {
	for _, m := range d.where(d.mustRejoin) {
		plan.Report(d.rejoinFinding(m))
	}
	for _, peer := range d.undeclaredMembers() {
		plan.Report(d.undeclaredMemberFinding(peer))
	}
	plan.Report(d.leavingDataWarnings()...)
	if d.changeBlocker != nil {
		plan.Report(*d.changeBlocker)
	}
	plan.Expect(d.memberChangeImpact()...)
	if step := d.nextMemberChange(); step != nil {
		plan.Then(*step)
	}
	return plan
}

// nextMemberChange returns the change to the member list that is to be made first, or nil.
// Members that do not work are removed first, which only lowers the quorum. Then new ones join, as learners.
// Healthy members are removed last.
func (d *diff) nextMemberChange() *converge.Step {
	// A learner has no vote, so removing our own is always safe.
	for _, peer := range d.undeclaredMembers() {
		if d.isLeftoverLearner(peer) {
			return new(d.removeLearnerStep(peer))
		}
	}
	if d.changeBlocker != nil || d.healthyMember == nil {
		return nil
	}
	for _, m := range d.members {
		switch {
		case m.Leaving && m.peer == nil && m.Usable:
			return new(d.leaveStep(m))
		case hasLostData(m), m.Leaving && m.peer != nil && (!m.healthy() || !m.HasWAL):
			return new(d.removeMemberStep(m))
		}
	}
	if joining := d.where(d.mustJoin); len(joining) > 0 {
		// A join begins with a write, which an alarm forbids. The removals wait too, since they count on the join.
		if d.alarmed(alarmNoSpace) != nil || d.alarmed(alarmCorrupt) != nil {
			return nil
		}
		// etcd allows one learner, so one that is in the list already goes first.
		listed := slices.IndexFunc(joining, func(m *member) bool { return m.peer != nil })
		return new(d.joinStep(joining[max(0, listed)]))
	}
	// findChangeBlocker has counted on every member that stays, so all of them must be healthy by now.
	leaving := d.where(func(m *member) bool { return m.Leaving && m.peer != nil })
	if len(leaving) == 0 || d.has(func(m *member) bool { return m.stays() && !m.healthy() }) {
		return nil
	}
	return new(d.removeMemberStep(leaving[0]))
}

// hasLostData reports whether the list has the member as one that has run, while its host has no WAL.
func hasLostData(m *member) bool {
	return m.stays() && !m.HasWAL && m.peer != nil && m.peer.HasStarted()
}

// mustJoin reports whether the host is wanted, and is not a voter with a WAL.
func (d *diff) mustJoin(m *member) bool {
	return m.stays() && (!m.HasWAL || d.healthyMember != nil && !d.isVoter(m))
}

// mustRejoin is mustJoin for a host that was a member before this apply.
func (d *diff) mustRejoin(m *member) bool { return d.mustJoin(m) && !m.Joining }

// isLeftoverLearner reports whether an undeclared member is a learner that Slipway has added.
func (d *diff) isLeftoverLearner(peer store.Peer) bool {
	return peer.IsLearner && slices.Contains(d.healthyMember.PendingLearners, peer.URL())
}

func (d *diff) rejoinFinding(m *member) converge.Finding {
	cause := "has no etcd data in " + d.spec.DataDir
	if m.HasWAL {
		cause = "is not a voter in etcd's member list"
	}
	finding := drift(MustRejoin, m.Name, cause+"; want it to join again")
	switch {
	case m.HasWAL && m.peer == nil:
		finding.RequiresApproval = converge.Risk{Kind: converge.MovesData, Object: d.spec.DataDir}
	case hasLostData(m):
		finding.RequiresApproval = converge.Risk{Kind: converge.RemovesMember, Object: d.spec.DataDir}
	}
	return finding
}

func (d *diff) undeclaredMemberFinding(peer store.Peer) converge.Finding {
	if d.isLeftoverLearner(peer) {
		text := "the learner " + peer.URL() + " is left from an interrupted apply; want it removed"
		return drift(LeftoverLearner, d.Name, text)
	}
	next := "declare it, or run etcdctl member remove " + peer.HexID()
	if !peer.IsLearner && d.undeclaredVotersUp() > 0 {
		next = "declare it: the quorum depends on it. If an interrupted apply has added it, run that apply again"
	}
	name := strings.TrimSpace(peer.Name + " " + peer.URL())
	return converge.Finding{
		Kind: UndeclaredMember, Severity: converge.Unrepairable, Subject: d.Name, Next: next,
		Text: "the member list holds a stranger, " + name + "; want only the declared members",
	}
}

func (d *diff) removeLearnerStep(learner store.Peer) converge.Step {
	step := newStep(StepRemoveLearner, d.Name, func(ctx context.Context) error {
		return d.healthyMember.client.Remove(ctx, learner)
	})
	step.Name += " " + learner.URL()
	return step
}

// removeMemberStep takes the member out of the list, and stops it. A leader first hands over its leadership.
func (d *diff) removeMemberStep(m *member) converge.Step {
	via := d.healthyMember
	return disruptive(newStep(StepRemoveMember, m.Name, func(ctx context.Context) error {
		if m.Leads && via != m && via.peer != nil {
			if err := m.client.MoveLeader(ctx, *via.peer); err != nil {
				return fmt.Errorf("hand leadership to %s: %w", via.Name, err)
			}
		}
		if err := via.client.Remove(ctx, *m.peer); err != nil || !m.Usable {
			return err
		}
		return m.change(ctx, host.Call("stop_unit", store.Unit))
	}))
}

// joinStep adds the member as a learner, starts it and promotes it.
// It picks up wherever an earlier attempt stopped: not listed, listed, started, or caught up.
func (d *diff) joinStep(m *member) converge.Step {
	cluster, url := d.healthyMember.client, d.spec.peerURL(m.Spec)
	startsEmpty := m.peer == nil || !m.HasWAL
	return withAdvice(checkPeers, newStep(StepJoin, m.Name, func(ctx context.Context) error {
		if startsEmpty {
			setAside := host.Call("stop_unit", store.Unit) + host.Call("set_aside", d.spec.DataDir)
			if err := m.change(ctx, setAside); err != nil {
				return err
			}
		}
		if m.peer == nil {
			if err := cluster.AddLearner(ctx, m.Name, url); err != nil {
				return err
			}
		}
		peers, err := cluster.Members(ctx)
		if err != nil {
			return err
		}
		learner, initialCluster := initialClusterForJoin(peers, m.Name, url)
		start := host.StartUnit(store.Unit)
		if startsEmpty {
			start = putBootstrapEnv("existing", initialCluster, "") + start
		}
		if err := m.change(ctx, start); err != nil {
			return err
		}
		return m.promote(ctx, cluster, learner)
	}))
}

// promote first waits until the learner serves, because a voter that does not would cost a cluster of one its quorum.
func (m *member) promote(ctx context.Context, cluster store.Client, learner store.Peer) error {
	if err := m.client.AwaitServing(ctx); err != nil {
		return err
	}
	if err := cluster.Promote(ctx, learner); err != nil {
		return err
	}
	if err := m.client.AwaitHealthy(ctx); err != nil {
		return err
	}
	return cluster.ClearPending(ctx, learner)
}

// initialClusterForJoin returns the joining member's entry, and its value of ETCD_INITIAL_CLUSTER.
// The others are named by ID: etcd matches them by URL, and one that is being replaced may have the same name.
func initialClusterForJoin(peers []store.Peer, name, url string) (self store.Peer, initialCluster string) {
	var pairs []string
	for _, peer := range peers {
		label := peer.HexID()
		if peer.URL() == url {
			self, label = peer, name
		}
		for _, peerURL := range peer.PeerURLs {
			pairs = append(pairs, label+"="+peerURL)
		}
	}
	return self, strings.Join(pairs, ",")
}
