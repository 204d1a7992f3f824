package cluster

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Sighting is what control planes and pools both observe.
type Sighting struct {
	At    time.Time
	Hosts host.Snapshots
	API   Connection
	// Failed holds the cause of each read that failed though the API is up. What it would have given is unknown.
	Failed map[Read]string `json:",omitempty"`
	// Nodes holds every Node of the cluster, if nodesKnown.
	Nodes []corev1.Node
	// Volumes is read only when a node leaves.
	Volumes []corev1.PersistentVolume
	// Unmanaged holds the pods that have no controller. It is read only before a drain.
	Unmanaged []corev1.Pod `json:",omitempty"`
}

// review is one comparison in progress, of the part that all nodes share.
type review struct {
	inventory.State
	Sighting
	connector *host.Connector
	cluster   Ref
	spec      NodeSpec
	plan      converge.Plan
	nodes     []*node
}

type node struct {
	inventory.HostState
	host host.Host
	// object is nil when there is no such Node, or when the Nodes are unknown.
	object *corev1.Node
	// version is the kubelet's for now, which in an upgrade is the old one until every API server has the new.
	version compat.Version
	// repairs has an entry for each service, in the order in which they start.
	repairs []host.Repair
}

func (n *node) stays() bool { return n.Usable && !n.Leaving }

// proven reports whether the node has ever passed a proof.
func (n *node) proven() bool { return n.Marker != nil && n.Marker.Verified }

func newReview(
	connector *host.Connector,
	roster inventory.Inventory,
	cluster Ref,
	spec NodeSpec,
	seen Sighting,
) *review {
	r := &review{State: roster.Resolve(seen.Hosts), Sighting: seen, connector: connector, cluster: cluster, spec: spec}
	r.plan.Report(r.Findings...)
	objects := map[string]*corev1.Node{}
	for i := range seen.Nodes {
		objects[seen.Nodes[i].Name] = &seen.Nodes[i]
	}
	for _, seat := range r.HostStates {
		n := &node{HostState: seat, host: connector.Host(seat.Spec), object: objects[seat.Name]}
		n.Usable = n.Usable || n.Unmarked && r.owns(n)
		r.nodes = append(r.nodes, n)
	}
	return r
}

// apiWorks reports whether any API server is ready. A read may have failed all the same: see nodesKnown.
func (r *review) apiWorks() bool { return r.API.Problem == "" }

// owns also recognises, by the cluster's CA, a node whose marker someone has deleted.
func (r *review) owns(n *node) bool {
	return n.Marker != nil ||
		!n.Joining && r.API.CA != "" && pki.Fingerprint(n.Files[caPath].Content) == pki.Fingerprint(r.API.CA)
}

func (r *review) where(test func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n *node) bool { return !test(n) })
}

// change is a step that runs one script.
func (n *node) change(name string, script host.Script) converge.Step {
	return converge.Step{Subject: n.Name, Name: name, Do: func(ctx context.Context) error {
		_, err := n.host.Change(ctx, script)
		return err
	}}
}

// claim marks the hosts before anything else is put on them, so that a second attempt knows its own work.
func (r *review) claim() {
	var steps []converge.Step
	for _, n := range r.where(func(n *node) bool { return n.stays() && r.Unclaimed(n.HostState) }) {
		if n.Marker == nil && r.owns(n) {
			r.plan.Drift(n.Name, "%s is missing", host.RoleKubelet.MarkerPath())
		}
		steps = append(steps, n.change("claim the host", host.Put(r.MarkerFor(n.HostState).File(host.RoleKubelet))))
	}
	r.plan.Then(steps...)
}
