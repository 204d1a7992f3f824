// Package node says what every Kubernetes node should look like, and how to get there.
// It never asks whether a node is in a control plane: what differs comes in through Spec and as arguments.
//
// NewGroup matches a resource's hosts with an observation, and calls Diff for each. The functions that take a
// Group and return a converge.Plan are the phases that control planes and pools put in their lists.
package node

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/imagesource"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/custom"
)

// Spec is what is wanted of every node of a control plane or pool.
type Spec struct {
	Cluster    cluster.Ref
	Version    compat.Version
	Components compat.Components
	Kubelet    Kubelet
	// Containerd holds the user's settings for containerd, in TOML.
	Containerd string
	Host       custom.Spec
	Reboot     Reboot
	Labels     map[string]string
	// NodeLabels holds further labels, by the name of a node.
	NodeLabels map[string]map[string]string
	Taints     []corev1.Taint
	Drain      Drain
	Sources    imagesource.Sources
	// Upgrading is set when the plan showed a new minor version, for which each node is drained.
	Upgrading bool
	// StaticPods is nil for nodes that run none.
	StaticPods StaticPods
	// SelfSufficient is set when these nodes must pass their proof even though all other nodes are down.
	SelfSufficient bool
	// UnmanagedFirewall is set when ufw and firewalld are left to the operator.
	UnmanagedFirewall bool
}

// Drain says how nodes are emptied before an upgrade or a removal.
type Drain struct {
	Skip    bool
	Timeout time.Duration
	// AbandonLocalVolumes lets a node go that holds a volume's only copy.
	AbandonLocalVolumes bool
	// DeleteUnmanagedPods lets a drain delete pods that no controller would make again.
	DeleteUnmanagedPods bool
	MaxUnavailable      int
}

// StaticPods are the pods that a kubelet runs from manifests on its host.
type StaticPods interface {
	// RemoveScript removes them while the kubelet is stopped.
	RemoveScript() host.Script
	// Await waits until the kubelet has made them again, and they are healthy.
	Await(ctx context.Context, n *Node) error
	// HoldRestart reports whether they must keep running for now, with any finding that says why.
	HoldRestart(n *Node) (bool, []converge.Finding)
}
