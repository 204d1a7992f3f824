package health

import (
	"context"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// NodeScope says which nodes to observe.
type NodeScope struct {
	Names []string
	// Servers holds a client for each API server, by the name of its node. One whose node is not known has no name.
	Servers map[string]*kube.Client
	// Others names nodes that someone else judges. A fault that one of them shares is left to that judge.
	Others []string
	// ServerIsDown is set when Servers lacks one of the cluster's. Kubelets may still be turning away from it.
	ServerIsDown bool
}

// Nodes is what is wrong with nodes that are Ready.
type Nodes struct {
	Conditions []Condition          `json:",omitempty"`
	Sandboxes  []SandboxFailure     `json:",omitempty"`
	Kubelets   []UnreachableKubelet `json:",omitempty"`
	Unknowns   Unknowns             `json:",omitempty"`
}

// ReadNodes observes the nodes' conditions, their pods' sandboxes, and the way to their kubelets.
func (r *Reader) ReadNodes(ctx context.Context, scope NodeScope) (nodes Nodes) {
	scope.Names = r.readyOf(scope.Names)
	scope.Others = r.readyOf(scope.Others)
	if len(scope.Names) == 0 {
		return nodes
	}
	var ofSandboxes, ofKubelets Unknowns
	together(
		func() { nodes.Sandboxes, ofSandboxes = r.readSandboxes(ctx, scope.Names) },
		func() { nodes.Kubelets, ofKubelets = r.readKubelets(ctx, scope) },
	)
	nodes.Unknowns = slices.Concat(ofSandboxes, ofKubelets)
	for _, name := range scope.Names {
		isStarting := func() bool { return !r.isSettled(ctx, name) }
		nodes.Conditions = append(nodes.Conditions, faultyConditions(r.ready[name], isStarting)...)
	}
	return nodes
}

// readyOf sorts the names, and keeps those of Ready nodes.
func (r *Reader) readyOf(nodes []string) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(nodes)), func(name string) bool { return !r.isReady(name) })
}

func (r *Reader) isReady(node string) bool {
	_, ready := r.ready[node]
	return ready
}

// isSettled reports whether the node has been Ready for long enough to be judged by its pods.
func (r *Reader) isSettled(ctx context.Context, node string) bool {
	return r.isReady(node) && r.age(ctx, readySince(r.ready[node])) >= nodeSettlesIn
}

// Findings has a line for each cause. Cluster is the subject of those that are about no particular node.
func (n Nodes) Findings(cluster string) (findings []converge.Finding) {
	for _, condition := range n.Conditions {
		findings = append(findings, condition.finding())
	}
	return slices.Concat(findings, sandboxFindings(n.Sandboxes), kubeletFindings(cluster, n.Kubelets),
		n.Unknowns.Findings(cluster))
}
