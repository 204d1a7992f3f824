package etcd

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

var errKilled = errors.New("killed")

// simulation is a Cluster whose observations come from the model, and whose steps act on it.
type simulation struct {
	*model
	cluster *Cluster
	like    host.Snapshot
	// pending is the last plan.
	// It runs before the next observation, on the test's goroutine, so that a seed always gives the same run.
	pending [][]converge.Step
}

func (s *simulation) Observe(context.Context) (Observed, error) {
	for _, stage := range s.pending {
		if err := s.perform(stage); err != nil {
			return Observed{}, err
		}
	}
	o := s.observe(s.like)
	o.Snapshot = snapshot.Info{HasData: true}
	return o, nil
}

func (s *simulation) Compare(o Observed) converge.Plan {
	plan := s.cluster.Compare(o)
	s.pending = plan.Stages
	for _, stage := range plan.Stages {
		for i := range stage {
			stage[i].Do = func(context.Context) error { return nil }
		}
	}
	return plan
}

func (s *simulation) Prove(ctx context.Context, last Observed, touched []string) error {
	if !s.hasQuorum() {
		// With no member to write through, the real proof needs no host.
		return s.cluster.Prove(ctx, last, touched)
	}
	for _, spec := range s.cluster.inventory.Hosts {
		if h := s.machines[spec.Name]; !h.off && h.marker != nil {
			h.marker.Verified = true
		}
	}
	return nil
}

// perform takes the actions of a stage's steps abreast, and then their waits.
func (s *simulation) perform(stage []converge.Step) error {
	var awaited []*machine
	queues, longest := make([][]func(), len(stage)), 0
	for i, step := range stage {
		s.t.Logf("  %s: %s", step.Subject, step.Name)
		h := s.machines[step.Subject]
		if h != nil && h.off && step.Kind != StepRemoveMember {
			s.t.Fatalf("%s: %s: the host is unreachable", step.Subject, step.Name)
		}
		actions, waits := s.actions(step.Kind, h)
		if waits {
			awaited = append(awaited, h)
		}
		queues[i], longest = actions, max(longest, len(actions))
	}
	for turn := range longest {
		for i, step := range stage {
			if turn < len(queues[i]) {
				s.actionsLeft--
				if s.actionsLeft == -1 {
					return errKilled
				}
				s.keepQuorum(step, queues[i][turn])
			}
		}
	}
	for _, h := range awaited {
		if !s.voting(h) || !s.hasQuorum() {
			return errors.New(h.name + " does not become healthy")
		}
	}
	return nil
}

func (s *simulation) keepQuorum(step converge.Step, action func()) {
	voters, _ := s.count(s.voting)
	// One or two members cannot keep quorum through a restart, and a restore stops them all.
	exempt := step.Kind == StepRestart && voters < 3 || step.Kind == StepStop
	had, cluster := s.hasQuorum(), s.raft
	action()
	if had && !s.hasQuorum() && !exempt && s.raft == cluster {
		s.t.Fatalf("%s: %s: lost the quorum of %d voters", step.Subject, step.Name, voters)
	}
}

// actions returns what the step does, and whether it ends by waiting for the member's health.
func (s *simulation) actions(step converge.StepKind, h *machine) (actions []func(), waits bool) {
	install := func() { h.installed = &s.cluster.spec }
	start := func() { s.start(h) }
	switch step {
	case StepConfigure:
		return []func(){
			func() { s.writeIdentity(h) },
			func() { h.leaves = h.ca },
			func() {
				if h.process == nil {
					install()
				}
			},
		}, false
	case StepStart:
		return []func(){func() { s.bootstrap(h); start() }}, false
	case StepAwaitHealthy:
		return nil, true
	case StepRestart:
		return []func(){install, h.stop, start}, true
	case StepSnapshot, StepSnapshotBeforeRestore:
		return nil, false
	case StepJoin:
		return s.join(h), true
	case StepRemoveMember:
		return []func(){func() { s.needQuorum(); s.removePeer(h.name) }}, false
	case StepUninstall:
		return []func(){
			func() { h.stop(); h.installed = nil },
			func() { s.setAside(h) },
			func() { h.ca, h.leaves = "", "" },
			func() { h.marker = nil },
		}, false
	case StepUnpack:
		return []func(){func() { s.claim(h) }}, false
	case StepStop:
		return []func(){func() { h.stop(); h.installed = nil }}, false
	case StepReplaceData:
		return []func(){func() { h.log = nil }, func() { s.swap(h) }}, false
	}
	s.t.Fatalf("the model has no step %q", step)
	return nil, false
}

func (s *simulation) needQuorum() {
	if !s.hasQuorum() {
		s.t.Fatalf("the member list is changed without a quorum")
	}
}

func (s *simulation) setAside(h *machine) {
	if s.isVoter(h.log) {
		s.t.Fatalf("%s: a voter's data is moved aside", h.name)
	}
	h.log = nil
}

func (s *simulation) claim(h *machine) {
	if declared := s.cluster.inventory; h.marker == nil {
		h.marker = &inventory.Marker{
			Kind:  Kind,
			Name:  declared.Name,
			ID:    declared.ID,
			Owner: declared.Owner,
			Host:  h.name,
		}
	}
}

// initCluster begins a cluster of the declared members, with the apply's fresh CA and token.
func (s *simulation) initCluster(restores []string) {
	s.raft = &raft{}
	var pairs []string
	for _, spec := range s.cluster.inventory.Hosts {
		s.addPeer(spec.Name, false)
		pairs = append(pairs, spec.Name+"="+s.listed(spec.Name).PeerURLs[0])
	}
	s.clusterMarker = inventory.Marker{
		CA:             pki.Fingerprint(s.cluster.freshCA.Cert),
		Token:          s.cluster.freshToken,
		InitialCluster: strings.Join(pairs, ","),
		Restores:       restores,
	}
}

func (s *simulation) writeIdentity(h *machine) {
	if s.clusterMarker.CA == "" {
		s.initCluster(nil)
	}
	s.claim(h)
	h.marker.CA, h.marker.Token = s.clusterMarker.CA, s.clusterMarker.Token
	h.marker.InitialCluster, h.marker.Restores = s.clusterMarker.InitialCluster, s.clusterMarker.Restores
	h.ca = s.clusterMarker.Token
}

// bootstrap gives a member of the initial cluster its first WAL.
// Any other start without one would begin a second cluster.
func (s *simulation) bootstrap(h *machine) {
	if h.log != nil {
		return
	}
	peer := s.listed(h.name)
	if !s.cluster.inventory.Creating() || peer == nil || peer.ClientURLs != nil {
		s.t.Fatalf("%s is bootstrapped a second time", h.name)
	}
	h.log = &identity{s.raft, peer.ID}
}

func (s *simulation) join(h *machine) []func() {
	var actions []func()
	peer := s.listed(h.name)
	if peer == nil || h.log == nil {
		actions = append(actions, h.stop, func() { s.setAside(h) })
	}
	if peer == nil {
		actions = append(actions,
			func() { s.raft.pendingLearners = append(s.raft.pendingLearners, peerOf(h.name, 0).PeerURLs...) }, func() {
				s.needQuorum()
				if voters, up := s.count(s.voting); up < voters || voters < len(s.raft.peers) {
					s.t.Fatalf("etcd refuses to add %s while a voter is down, or beside another learner", h.name)
				}
				s.addPeer(h.name, true)
			})
	} else if h.log == nil && peer.ClientURLs != nil {
		s.t.Fatalf("%s starts without data as a member that has run", h.name)
	}
	return append(actions, func() {
		if h.log == nil {
			h.log = &identity{s.raft, s.listed(h.name).ID}
		}
		s.start(h)
	}, func() { s.needQuorum(); s.listed(h.name).IsLearner = false })
}

func (s *simulation) swap(h *machine) {
	id := s.cluster.spec.Restore.ID
	if !slices.Contains(s.clusterMarker.Restores, id) {
		for _, spec := range s.cluster.inventory.AllHosts() {
			if s.machines[spec.Name].process != nil {
				s.t.Fatalf("%s still runs while the snapshot is put in place", spec.Name)
			}
		}
		s.initCluster(append(slices.Clone(s.clusterMarker.Restores), id))
	}
	if s.raft.served {
		s.t.Fatalf("%s: the restore %q runs again", h.name, id)
	}
	h.log = &identity{s.raft, s.listed(h.name).ID}
	s.writeIdentity(h)
}
