package etcd

import (
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// voterCount is the number of voters in etcd's member list, and of those that are up.
type voterCount struct{ voters, up int }

func quorum(voters int) int { return voters/2 + 1 }

func (c voterCount) hasQuorum() bool { return c.up >= quorum(c.voters) }

// add returns the count with more voters that are up, or with fewer if n is negative.
func (c voterCount) add(n int) voterCount { return voterCount{voters: c.voters + n, up: c.up + n} }

func (c voterCount) String() string {
	return fmt.Sprintf("%d of %d members would be up, and quorum is %d", c.up, c.voters, quorum(c.voters))
}

// isVoter goes by the member list. While no member can give that, it goes by which hosts have been members.
func (d *diff) isVoter(m *member) bool {
	if d.healthyMember != nil {
		return m.peer != nil && !m.peer.IsLearner
	}
	wasMember := !m.Joining || m.HasWAL || d.Creating()
	uninstalled := m.Leaving && m.Down == nil && !m.Usable
	return wasMember && !uninstalled && !d.isFromBeforeRestore(m)
}

// isFromBeforeRestore reports whether a leaving member belongs to the cluster that a restore has replaced.
func (d *diff) isFromBeforeRestore(m *member) bool {
	return m.Leaving && d.spec.Restore != nil && !d.isRestored(m)
}

// canServe reports whether the member works, or will once it has been started.
// A member without its WAL may still answer, but would not survive a restart.
func (m *member) canServe() bool { return m.HasWAL && (m.repairable() || m.healthy()) }

// countVotersWith counts the declared voters that pass the test.
func (d *diff) countVotersWith(test func(*member) bool) int {
	return len(d.where(func(m *member) bool { return d.isVoter(m) && test(m) }))
}

// countVoters counts as up every voter that works or can be started.
func (d *diff) countVoters() voterCount {
	return voterCount{
		voters: len(d.where(d.isVoter)) + countListedVoters(d.undeclaredMembers()),
		up:     d.countVotersWith((*member).canServe) + d.undeclaredVotersUp(),
	}
}

func countListedVoters(peers []store.Peer) int {
	return len(slices.DeleteFunc(slices.Clone(peers), func(p store.Peer) bool { return p.IsLearner }))
}

// expectsQuorum reports whether the cluster has a quorum once its members are started.
func (d *diff) expectsQuorum() bool { return d.bootstrapping || d.countVoters().hasQuorum() }

// undeclaredMembers are the entries of the member list that belong to no host of this resource.
func (d *diff) undeclaredMembers() []store.Peer {
	return slices.DeleteFunc(slices.Clone(d.peers()), func(p store.Peer) bool {
		return d.has(func(m *member) bool { return m.peer != nil && m.peer.ID == p.ID })
	})
}

// undeclaredVotersUp is how many undeclared voters must be up, given that the cluster answers with a quorum.
// Nothing else is known of their health, so the others count as down.
func (d *diff) undeclaredVotersUp() int {
	mayBeUp := d.countVotersWith(func(m *member) bool { return m.healthy() || m.Down != nil })
	missing := quorum(countListedVoters(d.peers())) - mayBeUp
	return min(countListedVoters(d.undeclaredMembers()), max(0, missing))
}

// canRestartHealthyMember reports whether one healthy member may be taken down now, and the count that would leave.
//
// Of 3 voters, all must be healthy; of 5, four.
// A cluster of 1 or 2 cannot keep its quorum through a restart, so there it is enough that all are healthy.
func (d *diff) canRestartHealthyMember() (after voterCount, safe bool) {
	after = voterCount{voters: d.countVoters().voters, up: d.countVotersWith((*member).healthy) - 1}
	isSmall := after.voters <= 2 && len(d.Hosts) <= 2
	return after, after.hasQuorum() || isSmall && after.up == after.voters-1
}

// findChangeBlocker says why the changes to the member list are not safe, or returns nil.
// It plays all of them through, in the order of nextMemberChange, so that an apply is refused before the first.
func (d *diff) findChangeBlocker() *converge.Finding {
	count := d.countVoters()
	if !count.hasQuorum() {
		const next = "bring members back, or add a restore block"
		return d.blocker(QuorumAtRisk, d.Name, "etcd has no quorum: "+count.String(), next)
	}
	count.voters -= d.countVotersWith(func(m *member) bool { return !m.canServe() && (m.Leaving || m.stays()) })

	if joining := d.where(d.mustJoin); len(joining) > 0 {
		if count.up < count.voters {
			text := fmt.Sprintf("%s cannot join while another member is down: %s", joining[0].Name, count)
			return d.blocker(QuorumAtRisk, d.Name, text, "bring the others back, or remove them in the same apply")
		}
		for _, peer := range d.undeclaredMembers() {
			if peer.IsLearner && !d.isLeftoverLearner(peer) {
				text := fmt.Sprintf("%s cannot join while %s is a learner", joining[0].Name, peer.URL())
				return d.blocker(UndeclaredMember, d.Name, text, "remove that learner")
			}
		}
		counted := d.countVotersWith(func(m *member) bool { return d.mustJoin(m) && m.canServe() })
		count = count.add(len(joining) - counted)
	}

	for _, m := range d.where(func(m *member) bool { return m.Leaving && d.isVoter(m) && m.canServe() }) {
		count = count.add(-1)
		if !count.hasQuorum() {
			const next = "bring the members that are down back, or remove those first"
			return d.blocker(QuorumAtRisk, d.Name, fmt.Sprintf("without %s, %s", m.Name, count), next)
		}
	}

	if record := d.controlPlaneRecord; record != nil && len(d.Leaving()) > 0 && d.spec.Restore == nil {
		isKnown := func(spec host.Spec) bool { return slices.Contains(record.Endpoints, d.spec.clientURL(spec)) }
		if !slices.ContainsFunc(d.Hosts, isKnown) {
			return d.blocker(InUse, d.Name,
				fmt.Sprintf("this would remove every member that the API servers of %q know", record.Name),
				"use two applies: add the new members in the first, and remove the old ones in the second")
		}
	}
	return nil
}
