package kube

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubectl/pkg/drain"
)

// Drain evicts a cordoned node's pods, as kubectl does. When time runs out, it names what held each one.
// If mayEvict objects to any pod, none is evicted.
func (c *Client) Drain(ctx context.Context, node string, limit time.Duration, mayEvict func(corev1.Pod) error) error {
	const pageSize = 500
	helper := drain.Helper{
		Ctx:                  ctx,
		Client:               c.Interface,
		Timeout:              limit,
		GracePeriodSeconds:   -1,
		EvictErrorRetryDelay: time.Second,
		ChunkSize:            pageSize,
		Force:                true,
		IgnoreAllDaemonSets:  true,
		DeleteEmptyDirData:   true,
		Out:                  io.Discard,
		ErrOut:               io.Discard,
	}
	helper.AdditionalFilters = []drain.PodFilter{func(pod corev1.Pod) drain.PodDeleteStatus {
		if err := mayEvict(pod); err != nil {
			return drain.MakePodDeleteStatusWithError(err.Error())
		}
		return drain.MakePodDeleteStatusOkay()
	}}
	err := drain.RunNodeDrain(&helper, node)
	if ctx.Err() != nil {
		return fmt.Errorf("the drain was interrupted: %w", context.Cause(ctx))
	}
	if err == nil {
		return nil
	}
	left, failures := helper.GetPodsForDeletion(node)
	if len(failures) > 0 || len(left.Pods()) == 0 {
		return err
	}
	var blockers []string
	for _, pod := range left.Pods() {
		blockers = append(blockers, fmt.Sprintf("pod %s/%s %s", pod.Namespace, pod.Name, c.whyNotEvicted(ctx, pod)))
	}
	return fmt.Errorf("not drained within %s: %s", limit, strings.Join(blockers, "; "))
}

// IsUnmanaged reports whether a pod is in use, and no controller or kubelet would make it again.
func IsUnmanaged(pod corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return metav1.GetControllerOf(&pod) == nil && !static && !hasEnded(pod) && pod.DeletionTimestamp == nil
}

func hasEnded(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (c *Client) whyNotEvicted(ctx context.Context, pod corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "is still terminating"
	}
	page := c.PolicyV1().PodDisruptionBudgets(pod.Namespace).List
	budgets, _ := List[policyv1.PodDisruptionBudget](ctx, page, metav1.ListOptions{}) // They only add to the message.
	for _, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) {
			return fmt.Sprintf("is held by the PodDisruptionBudget %s, which allows %d disruptions", budget.Name,
				budget.Status.DisruptionsAllowed)
		}
	}
	return "is not evicted"
}
