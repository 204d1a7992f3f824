package ready

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// startLimit is how long a pod counts as just starting.
const startLimit = 30 * time.Second

// IsStarting reports whether a pod is new, and nothing has gone wrong with it. It may be ready already.
func IsStarting(pod corev1.Pod, now time.Time) bool {
	if now.Sub(pod.CreationTimestamp.Time) > startLimit {
		return false
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := container.State.Waiting, container.State.Terminated
		if container.RestartCount > 0 || ended != nil && ended.ExitCode != 0 ||
			waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
			return false
		}
	}
	return pod.Status.Phase != corev1.PodFailed && kube.PodProblem(pod) != corev1.PodReasonUnschedulable
}

// CannotMakePods reports whether a Deployment says that its pods are refused, as by a quota or a webhook.
func CannotMakePods(live *unstructured.Unstructured) bool {
	refused, _ := kube.As[workload](live.Object).is(string(appsv1.DeploymentReplicaFailure))
	return refused
}
