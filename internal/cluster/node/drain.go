package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const keepUnmanagedPods = "move or delete them yourself, " +
	"or set delete_unmanaged_pods = true in the drain block (for a destroy, apply that first)"

// isLostInADrain reports whether nothing would make the pod again. The pod of a proof is no loss.
func isLostInADrain(pod corev1.Pod) bool {
	return kube.IsUnmanaged(pod) && pod.Labels[proofLabel] == ""
}

func (n *Node) cordonedByUs() bool {
	return n.Object != nil && n.Object.Spec.Unschedulable && n.Object.Annotations[CordonAnnotation] != ""
}

// availability is the node's health as a budget for drains sees it: one that we have cordoned is out already.
func (n *Node) availability() converge.Health {
	if n.cordonedByUs() || !n.Usable {
		return converge.Unhealthy
	}
	return converge.Healthy
}

// drainBudget is max_unavailable, less the members that pass the test and are unavailable.
func (g *Group) drainBudget(counts func(*Node) bool) converge.Budget {
	budget := converge.Budget{MaxUnavailable: g.Spec.Drain.MaxUnavailable}
	for _, n := range g.Where(counts) {
		budget.Members = append(budget.Members, n.availability())
	}
	return budget
}

// cordonedFirst lists the members that pass the test, starting with those that an interrupted apply has drained.
// Finishing those first keeps another node from being out beside them.
func (g *Group) cordonedFirst(test func(*Node) bool) []*Node {
	return slices.Concat(g.Where(func(n *Node) bool { return test(n) && n.cordonedByUs() }),
		g.Where(func(n *Node) bool { return test(n) && !n.cordonedByUs() }))
}

// cordon does not mark a cordon of the operator's as ours, so uncordon leaves it.
func (n *Node) cordon(ctx context.Context) error {
	return n.client().EditNode(ctx, n.Name, func(object *corev1.Node) {
		if !object.Spec.Unschedulable {
			object.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, CordonAnnotation, "true")
		}
	})
}

func (n *Node) uncordon(ctx context.Context) error {
	return n.client().EditNode(ctx, n.Name, func(object *corev1.Node) {
		if object.Annotations[CordonAnnotation] != "" {
			object.Spec.Unschedulable = false
			delete(object.Annotations, CordonAnnotation)
		}
	})
}

// drain cordons the node and evicts its pods, as their disruption budgets allow.
// If that fails or is interrupted, it uncordons the node.
func (n *Node) drain(ctx context.Context) error {
	err := n.cordon(ctx)
	if err == nil {
		err = n.client().Drain(ctx, n.Name, n.group.Spec.Drain.Timeout, n.group.Spec.Drain.mayEvict)
	}
	if err == nil {
		return nil
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return errors.Join(err, n.uncordon(ctx))
}

func (d Drain) mayEvict(pod corev1.Pod) error {
	if isLostInADrain(pod) && !d.DeleteUnmanagedPods {
		return fmt.Errorf("pods with no controller (%s)", keepUnmanagedPods)
	}
	return nil
}
