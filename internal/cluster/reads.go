package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Read is one thing that an observation asks of the API.
type Read string

// The reads, as findings name them.
const (
	ReadNodes   Read = "Nodes"
	ReadVolumes Read = "PersistentVolumes"
	ReadAddons  Read = "add-ons"
	ReadPods    Read = "pods"
)

// recordFailure notes that a read has no answer, unless err is nil.
func (s *Sighting) recordFailure(read Read, err error) {
	if err == nil {
		return
	}
	if s.Failed == nil {
		s.Failed = map[Read]string{}
	}
	s.Failed[read] = kube.Cause(err)
}

func (s *Sighting) readNodes(ctx context.Context, roster inventory.Inventory) {
	if s.API.Problem != "" {
		return
	}
	nodes, err := s.API.client.Nodes(ctx)
	if err != nil {
		s.recordFailure(ReadNodes, err)
		return
	}
	s.Nodes = nodes
	if len(roster.Leaving()) > 0 {
		s.Volumes, err = s.API.client.Volumes(ctx)
		s.recordFailure(ReadVolumes, err)
	}
}

// nodesKnown reports whether the Nodes were listed. Only then does a missing Node mean that there is none.
func (r *review) nodesKnown() bool {
	_, failed := r.Failed[ReadNodes]
	return r.apiWorks() && !failed
}

const checkAPI = "check the API servers and etcd, and apply again"

// waitForReads holds the whole plan back if a read has failed, and reports whether one has.
func (r *review) waitForReads() bool {
	for _, read := range slices.Sorted(maps.Keys(r.Failed)) {
		r.plan.Wait(r.Name, checkAPI, "the API does not give the %s: %s", read, r.Failed[read])
	}
	return len(r.Failed) > 0
}

// stopAtFailedReads reports whether a read has failed, so that no later phase can be planned.
// The steps so far still run, since the cause may be an API server's settings, which they repair.
func (r *planeReview) stopAtFailedReads() bool {
	if r.plan.Idle() {
		return r.waitForReads()
	}
	for read, cause := range r.Failed {
		r.plan.Note(r.Name, converge.Unrepairable, checkAPI, "the API does not give the %s: %s", read, cause)
	}
	return len(r.Failed) > 0
}

// checksNeedReads reports whether this apply adds, removes or upgrades a node, which is checked against the API first.
func (r *planeReview) checksNeedReads() bool {
	changes := func(n *node) bool { return n.Leaving || n.stays() && !n.proven() }
	newVersion := inUse(r.store.Record) && r.store.Record.Version.Compare(r.cluster.Version) < 0
	return slices.ContainsFunc(r.nodes, changes) || newVersion || r.plane.Upgrading
}
