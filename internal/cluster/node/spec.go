// Package node says what every Kubernetes node should look like, and how to get there.
// It never asks whether a node is in a control plane: what differs comes in through Spec and as arguments.
//
// NewGroup matches a resource's hosts with an observation, and calls Diff for each. The functions that take a
// Group and return a converge.Plan are the phases that control planes and pools put in their lists.
package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Spec is what is wanted of every node of a control plane or pool.
type Spec struct {
	Cluster    cluster.Ref
	Version    compat.Version
	Components compat.Components
	Kubelet    Kubelet
	Labels     map[string]string
	Taints     []corev1.Taint
	Drain      Drain
	Sources    ImageSources
	// Upgrading is set when the plan showed a new minor version, for which each node is drained.
	Upgrading bool
	// StaticPods is nil for nodes that run none.
	StaticPods StaticPods
	// SelfSufficient is set when these nodes must pass their proof even though all other nodes are down.
	SelfSufficient bool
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

// PoolLabel holds the name of a node's pool.
const PoolLabel = "slipway/pool"

// CheckLabelKey also refuses the labels that the kubelet or Slipway would set back.
func CheckLabelKey(key string) error {
	if slices.Contains([]string{PoolLabel, corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}, key) {
		return fmt.Errorf("the label %s is set automatically", key)
	}
	if reasons := validation.IsQualifiedName(key); len(reasons) > 0 {
		return fmt.Errorf("%q: %s", key, strings.Join(reasons, "; "))
	}
	return nil
}

// ParseTaint reads key=value:Effect or key:Effect, as kubectl does.
func ParseTaint(text string) (corev1.Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	effects := []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule,
		corev1.TaintEffectPreferNoSchedule,
		corev1.TaintEffectNoExecute,
	}
	reasons := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...)
	switch {
	case !slices.Contains(effects, taint.Effect):
		return taint, fmt.Errorf("%q does not end in :NoSchedule, :PreferNoSchedule or :NoExecute", text)
	case len(reasons) > 0:
		return taint, fmt.Errorf("%q: %s", text, strings.Join(reasons, "; "))
	case strings.HasPrefix(key, "node.kubernetes.io/"):
		return taint, fmt.Errorf("%q: taints under node.kubernetes.io/ are set and removed by Kubernetes", text)
	}
	return taint, nil
}
