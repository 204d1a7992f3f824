package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// readUnmanagedPods lists the pods that a drain would delete for good, if this apply drains.
// One look of an apply is enough, since each drain checks its own node again.
func (s *Sighting) readUnmanagedPods(ctx context.Context, spec NodeSpec, removesNodes bool, read *bool) {
	drains := !spec.Drain.Skip && (spec.Upgrading || removesNodes)
	if *read || !drains || spec.Drain.DeleteUnmanagedPods || s.API.Problem != "" {
		return
	}
	pods, err := s.API.client.ActivePods(ctx)
	s.recordFailure(ReadPods, err)
	s.Unmanaged = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !isLostInADrain(pod) })
	*read = len(s.Failed) == 0
}

func isLostInADrain(pod corev1.Pod) bool {
	return kube.IsUnmanaged(pod) && pod.Labels[proofLabel] == ""
}

// drainsToLeave reports whether a leaving node is drained. A kubelet that is down evicts nothing; its pods go with its Node.
func (r *review) drainsToLeave(n *node) bool {
	return r.registered(n) && !r.spec.Drain.Skip && !r.down(n) && n.Units[kubeletUnit].Up() &&
		n.Units[containerdUnit].Up()
}

const keepUnmanagedPods = "move or delete them yourself, or set delete_unmanaged_pods = true in the drain block (for a destroy, apply that first)"

// checkUnmanagedPods refuses to drain a node that has a pod which nothing would make again.
func (r *review) checkUnmanagedPods() {
	byNode := map[string][]string{}
	for _, pod := range r.Unmanaged {
		byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod.Namespace+"/"+pod.Name)
	}
	for _, n := range r.where(func(n *node) bool { return len(byNode[n.Name]) > 0 }) {
		upgrades := n.stays() && n.proven() && r.spec.Upgrading && len(r.Nodes) > 1 &&
			r.runningKubelet(n).Minor < r.spec.Version.Minor
		if upgrades && !r.down(n) || n.Leaving && r.drainsToLeave(n) {
			r.plan.Report(n.Refuse(
				keepUnmanagedPods,
				"has pods with no controller, which its drain would delete for good: %s",
				strings.Join(byNode[n.Name], ", "),
			))
		}
	}
}

// cordon leaves a cordon of the operator's as it is, and so uncordon leaves it too.
func (r *review) cordon(ctx context.Context, n *node) error {
	return r.API.client.EditNode(ctx, n.Name, func(object *corev1.Node) {
		if !object.Spec.Unschedulable {
			object.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, cordonNote, "true")
		}
	})
}

func (r *review) uncordon(ctx context.Context, n *node) error {
	return r.API.client.EditNode(ctx, n.Name, func(object *corev1.Node) {
		if object.Annotations[cordonNote] != "" {
			object.Spec.Unschedulable = false
			delete(object.Annotations, cordonNote)
		}
	})
}

// drain gives the node back to the scheduler when it cannot be emptied, or is interrupted.
func (r *review) drain(ctx context.Context, n *node) error {
	err := r.cordon(ctx, n)
	if err == nil {
		err = r.API.client.Drain(ctx, n.Name, r.spec.Drain.Timeout, r.mayEvict)
	}
	if err == nil {
		return nil
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return errors.Join(err, r.uncordon(ctx, n))
}

func (r *review) mayEvict(pod corev1.Pod) error {
	if isLostInADrain(pod) && !r.spec.Drain.DeleteUnmanagedPods {
		return fmt.Errorf("pods with no controller (%s)", keepUnmanagedPods)
	}
	return nil
}
