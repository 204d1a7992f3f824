package etcd

import (
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
)

// headcount is the voters in etcd's own list, and how many of them work or can be started.
type headcount struct{ voters, alive int }

func (h headcount) hasQuorum() bool { return h.alive >= quorum(h.voters) }

func (h headcount) String() string {
	return fmt.Sprintf("%d of %d members would be up, and quorum is %d", h.alive, h.voters, quorum(h.voters))
}

// votes goes by the member list, or, while no member can give it, by the hosts that have been members.
func (r *review) votes(m *member) bool {
	if r.guide == nil {
		cleaned := m.Leaving && m.Down == nil && !m.Usable
		return (!m.Joining || m.HasLog || r.Creating()) && !cleaned && !r.superseded(m)
	}
	return m.peer != nil && !m.peer.IsLearner
}

// superseded reports whether a leaving member belongs to the cluster that a restore has replaced.
func (r *review) superseded(m *member) bool {
	return m.Leaving && r.spec.Restore != nil && !r.restored(m)
}

// alive reports whether the member works, or will once it has been started.
// A member without its log may still answer, but would not survive a restart.
func (m *member) alive() bool { return m.HasLog && (m.Usable || m.healthy()) }

func (r *review) headcount() headcount {
	voters := r.where(r.votes)
	count := headcount{voters: len(voters)}
	for _, m := range voters {
		if m.alive() {
			count.alive++
		}
	}
	count.alive += r.workingStrangers()
	for _, stranger := range r.strangers() {
		if !stranger.IsLearner {
			count.voters++
		}
	}
	return count
}

// workingStrangers is how many undeclared voters must be up, since the cluster answers with a quorum.
// Nothing else is known of their health, so the others count as down.
func (r *review) workingStrangers() int {
	isLearner := func(p store.Peer) bool { return p.IsLearner }
	voters := slices.DeleteFunc(slices.Clone(r.peers()), isLearner)
	strangers := slices.DeleteFunc(r.strangers(), isLearner)
	mayVote := r.where(func(m *member) bool { return r.votes(m) && (m.healthy() || m.Down != nil) })
	return min(len(strangers), max(0, quorum(len(voters))-len(mayVote)))
}

func (r *review) strangers() []store.Peer {
	return slices.DeleteFunc(slices.Clone(r.peers()), func(p store.Peer) bool {
		return slices.ContainsFunc(r.members, func(m *member) bool { return m.peer != nil && m.peer.ID == p.ID })
	})
}

// gate says why a healthy member may not be taken down now, or is empty.
//
// Of 3, all must be healthy; of 5, four. A cluster of 1 or 2 cannot keep quorum through a restart, so there it takes all.
func (r *review) gate() string {
	count := r.headcount()
	count.alive = len(r.where(func(m *member) bool { return r.votes(m) && m.healthy() })) - 1
	if count.hasQuorum() || count.voters <= 2 && len(r.Hosts) <= 2 && count.alive == count.voters-1 {
		return ""
	}
	return count.String()
}
