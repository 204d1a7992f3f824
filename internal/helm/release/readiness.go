package release

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ready"
)

// unready says why an object is not ready, or is empty. See Object.Excused for the other result.
// It prefers a pod's reason, and names no pod, so that the same fault gives the same line.
func unready(ctx context.Context, o Observed, d apply.Difference, scaled bool) (reason string, excused bool) {
	status := ready.Check(ctx, o.API, d.Live)
	if status.Reason == "" {
		return "", false
	}
	pods, current, err := ready.Pods(ctx, o.Client, d.Live)
	if scaled && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return kube.PodProblem(pod) == "" }) {
		return "", false
	}
	var problems []string
	rollingOut := d.Touches("spec")
	for _, pod := range pods {
		isCurrent := slices.ContainsFunc(current, func(other corev1.Pod) bool { return other.Name == pod.Name })
		switch {
		case ready.IsStarting(pod, o.At):
			rollingOut = true
		case kube.PodProblem(pod) != "" && (!isCurrent || !explains(d, pod)):
			problems = append(problems, kube.PodProblem(pod))
		}
	}
	if problems != nil {
		return "a pod: " + slices.Min(problems), false
	}
	if ready.CannotMakePods(d.Live) {
		return "its pods cannot be made; see its events", false
	}
	return status.Reason, rollingOut && kube.RunsPods(d.Live) && !status.Failed && err == nil
}

// explains reports whether an edit of the workload is plainly the cause of its new pod's problem.
// A crash may have any cause, and so is always named.
func explains(d apply.Difference, pod corev1.Pod) bool {
	const podSpec = "spec.template.spec."
	if kube.PodProblem(pod) == corev1.PodReasonUnschedulable {
		return d.Touches(podSpec+"nodeSelector") || d.Touches(podSpec+"affinity")
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		image := "[" + container.Name + "].image"
		edited := d.Touches(podSpec+"containers"+image) || d.Touches(podSpec+"initContainers"+image)
		if waiting := container.State.Waiting; edited && waiting != nil && strings.Contains(waiting.Reason, "Image") {
			return true
		}
	}
	return false
}
