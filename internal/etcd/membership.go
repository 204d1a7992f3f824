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

// lostData reports whether the list has a member that has run, while its host has no log.
func lostData(m *member) bool { return m.stays() && !m.HasLog && m.peer != nil && m.peer.HasStarted() }

// mustJoin reports whether the host is wanted and is not a voter with a log.
func (r *review) mustJoin(m *member) bool {
	return m.stays() && (!m.HasLog || r.guide != nil && (m.peer == nil || m.peer.IsLearner))
}

// mustRejoin is mustJoin for a host that was a member before this apply.
func (r *review) mustRejoin(m *member) bool { return r.mustJoin(m) && !m.Joining }

// changeMembers makes one change to the member list. First go the dead, which only lowers the quorum;
// then come the new, as learners; last go the healthy.
func (r *review) changeMembers() {
	if r.founding() {
		return
	}
	r.reportOutsiders()
	r.warnOfLeavers()
	if !r.changesAreSafe() || r.guide == nil {
		return
	}
	for _, m := range r.members {
		switch {
		case m.Leaving && m.peer == nil && m.Usable:
			r.plan.Otherwise(r.leaveStep(m))
		case lostData(m), m.Leaving && m.peer != nil && (!m.healthy() || !m.HasLog):
			r.plan.Otherwise(r.expel(m))
		}
	}
	if r.alarmed("NOSPACE") != nil || r.alarmed("CORRUPT") != nil {
		// A join begins with a write, which an alarm forbids. So does any removal that counts on that join.
		if len(r.where(r.mustJoin)) > 0 {
			return
		}
	}
	// etcd allows one learner, so one that is there already goes first.
	for _, listed := range []bool{true, false} {
		for _, m := range r.where(func(m *member) bool { return r.mustJoin(m) && (m.peer != nil) == listed }) {
			r.plan.Otherwise(r.join(m))
		}
	}
	for _, m := range r.where(func(m *member) bool { return m.Leaving && m.peer != nil }) {
		if r.everyStayerVotes() {
			r.plan.Otherwise(r.expel(m))
		}
	}
}

// everyStayerVotes holds a removal back while a member that the arithmetic counted on still awaits its restart.
func (r *review) everyStayerVotes() bool {
	return len(r.where(func(m *member) bool { return m.stays() && !m.healthy() })) == 0
}

func (r *review) reportOutsiders() {
	for _, m := range r.where(r.mustRejoin) {
		text := "has no etcd data in " + r.spec.DataDir
		if m.HasLog {
			text = "is not a voter in etcd's member list"
		}
		finding := converge.Finding{Subject: m.Name, Text: text + "; want it to join again"}
		if lostData(m) || m.HasLog && m.peer == nil {
			finding.RequiresApproval = text
		}
		r.plan.Report(finding)
	}
	for _, stranger := range r.strangers() {
		if stranger.IsLearner && slices.Contains(r.guide.PendingLearners, stranger.URL()) {
			r.plan.Drift(r.Name, "the learner %s is left from an interrupted apply; want it removed", stranger.URL())
			r.plan.Otherwise(
				converge.Step{
					Subject: r.Name,
					Name:    "remove the learner " + stranger.URL(),
					Do: func(ctx context.Context) error {
						return r.guide.client.Remove(ctx, stranger)
					},
				},
			)
			continue
		}
		next := "declare it, or run etcdctl member remove " + stranger.HexID()
		if !stranger.IsLearner && r.workingStrangers() > 0 {
			next = "declare it: the quorum depends on it. If an interrupted apply has added it, run that apply again"
		}
		r.plan.Note(
			r.Name,
			converge.Unrepairable,
			next,
			"the member list holds a stranger, %s; want only the declared members",
			strings.TrimSpace(stranger.Name+" "+stranger.URL()),
		)
	}
}

// changesAreSafe plays all the changes through, so that one that would lose quorum is refused before the first.
func (r *review) changesAreSafe() bool {
	block := func(next, format string, args ...any) bool {
		r.plan.Note(r.Name, r.BlockingSeverity(), next, format, args...)
		return false
	}
	count := r.headcount()
	if !count.hasQuorum() {
		return block("bring members back, or add a restore block", "etcd has no quorum: %s", count)
	}
	count.voters -= len(r.where(func(m *member) bool { return r.votes(m) && !m.alive() && (m.Leaving || m.stays()) }))
	if joining := r.where(r.mustJoin); len(joining) > 0 {
		if count.alive < count.voters {
			return block("bring the others back, or remove them in the same apply",
				"%s cannot join while another member is down: %s", joining[0].Name, count)
		}
		for _, stranger := range r.strangers() {
			if stranger.IsLearner && !slices.Contains(r.guide.PendingLearners, stranger.URL()) {
				return block(
					"remove that learner",
					"%s cannot join while %s is a learner",
					joining[0].Name,
					stranger.URL(),
				)
			}
		}
		added := len(r.where(func(m *member) bool { return r.mustJoin(m) && (!r.votes(m) || !m.alive()) }))
		count = headcount{voters: count.voters + added, alive: count.alive + added}
	}
	for _, m := range r.where(func(m *member) bool { return m.Leaving && r.votes(m) && m.alive() }) {
		if count = (headcount{voters: count.voters - 1, alive: count.alive - 1}); !count.hasQuorum() {
			return block("bring the members that are down back, or remove those first", "without %s, %s", m.Name, count)
		}
	}
	if record := r.tenant(); record != nil && len(r.Leaving()) > 0 && r.spec.Restore == nil {
		known := func(spec host.Spec) bool { return slices.Contains(record.Endpoints, r.spec.clientURL(spec)) }
		if !slices.ContainsFunc(r.Hosts, known) {
			return block("use two applies: add the new members in the first, and remove the old ones in the second",
				"this would remove every member that the API servers of %q know", record.Name)
		}
	}
	return true
}

func (r *review) expel(m *member) converge.Step {
	guide := r.guide
	return converge.Step{
		Subject:    m.Name,
		Name:       "remove from etcd's member list",
		Disruptive: true,
		Do: func(ctx context.Context) error {
			if m.Leads && guide != m && guide.peer != nil {
				if err := m.client.MoveLeader(ctx, *guide.peer); err != nil {
					return fmt.Errorf("hand leadership to %s: %w", guide.Name, err)
				}
			}
			if err := guide.client.Remove(ctx, *m.peer); err != nil || !m.Usable {
				return err
			}
			_, err := m.host.Change(ctx, host.Call("stop_unit", unit))
			return err
		},
	}
}

// join picks up wherever an earlier attempt stopped: not listed, listed, started, or caught up.
func (r *review) join(m *member) converge.Step {
	guide, url := r.guide.client, r.spec.peerURL(m.Spec)
	return converge.Step{
		Subject: m.Name,
		Name:    "join etcd as a learner",
		Next:    checkPeers,
		Do: func(ctx context.Context) error {
			fresh := m.peer == nil || !m.HasLog
			if fresh {
				if _, err := m.host.Change(
					ctx,
					host.Call("stop_unit", unit)+host.Call("set_aside", r.spec.DataDir),
				); err != nil {
					return err
				}
			}
			if m.peer == nil {
				if err := guide.AddLearner(ctx, m.Name, url); err != nil {
					return err
				}
			}
			peers, err := guide.Members(ctx)
			if err != nil {
				return err
			}
			self, members := initialCluster(peers, m.Name, url)
			script := host.StartUnit(unit)
			if fresh {
				script = ticket("existing", members, "") + script
			}
			if _, err := m.host.Change(ctx, script); err != nil {
				return err
			}
			return promote(ctx, m.client, guide, self)
		},
	}
}

// promote waits until the learner serves, because a voter that does not would cost a cluster of one its quorum.
func promote(ctx context.Context, c, guide store.Client, self store.Peer) error {
	if err := c.AwaitServing(ctx); err != nil {
		return err
	}
	if err := guide.Promote(ctx, self); err != nil {
		return err
	}
	if err := c.AwaitHealthy(ctx); err != nil {
		return err
	}
	return guide.ClearPending(ctx, self)
}

// initialCluster names the other members by ID: etcd matches them by URL, and one that is being replaced may share our name.
func initialCluster(peers []store.Peer, name, url string) (self store.Peer, members string) {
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
