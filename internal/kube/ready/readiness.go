// Package ready judges whether objects work, and waits until they do.
package ready

import (
	"context"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Status is what an object's own status says.
type Status struct {
	// Reason is empty for an object that is ready.
	Reason string
	Failed bool
	// Unbound is set for a template in Karmada that no policy has selected.
	Unbound bool
}

// workload is what Deployments, StatefulSets, DaemonSets and Jobs have in common, and any object with conditions.
type workload struct {
	Spec struct {
		Selector *metav1.LabelSelector `json:"selector"`
		Paused   bool                  `json:"paused"`
		Suspend  bool                  `json:"suspend"`
	} `json:"spec"`
	Status struct {
		Phase              corev1.PodPhase `json:"phase"`
		ObservedGeneration int64           `json:"observedGeneration"`
		UpdateRevision     string          `json:"updateRevision"`
		Conditions         []struct {
			Type   string `json:"type"`
			Status string `json:"status"`
			Reason string `json:"reason"`
		} `json:"conditions"`
	} `json:"status"`
}

func (w workload) is(condition string) (holds bool, reason string) {
	for _, c := range w.Status.Conditions {
		if c.Type == condition {
			return c.Status == string(metav1.ConditionTrue), c.Reason
		}
	}
	return false, ""
}

// Check judges a live object. In Karmada it asks what the members report.
func Check(ctx context.Context, api kube.API, live *unstructured.Unstructured) Status {
	if api.Catalog.IsKarmada() && kube.RunsPods(live) {
		return statusInMembers(ctx, api.Client, live)
	}
	return statusOf(live)
}

// statusOf judges an object by its own status. A Job is ready once it has completed.
func statusOf(live *unstructured.Unstructured) Status {
	switch {
	case kube.Is(live, "", "PersistentVolumeClaim"):
		if kube.As[corev1.PersistentVolumeClaim](live.Object).Status.Phase == corev1.ClaimLost {
			return Status{Reason: "it has lost its volume"}
		}
		// It may wait for its first pod. One that is stuck shows in that pod.
		return Status{}
	case kube.Is(live, "batch", "Job"):
		job := kube.As[workload](live.Object)
		if failed, reason := job.is("Failed"); failed {
			return Status{Reason: "it has failed: " + reason, Failed: true}
		}
		if complete, _ := job.is("Complete"); !complete && !job.Spec.Suspend {
			return Status{Reason: "it has not completed"}
		}
		return Status{}
	case kube.Is(live, "apiregistration.k8s.io", "APIService"):
		if available, reason := kube.As[workload](live.Object).is("Available"); !available {
			return Status{Reason: "it is unavailable: " + reason}
		}
	case kube.Is(live, "apps", "DaemonSet"):
		// Its pods are not replaced until someone deletes them.
		set := kube.As[appsv1.DaemonSet](live.Object)
		if s := set.Status; set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType &&
			s.ObservedGeneration >= set.Generation &&
			s.NumberAvailable >= s.DesiredNumberScheduled {
			return Status{}
		}
	case kube.Is(live, "apps", "Deployment") && kube.As[workload](live.Object).Spec.Paused:
		return Status{}
	case kube.Is(live, "", "Pod") && kube.As[workload](live.Object).Status.Phase == corev1.PodFailed:
		return Status{Reason: "it has failed", Failed: true}
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return Status{Reason: "its status cannot be read"}
	case result.Status == status.CurrentStatus:
		return Status{}
	}
	return Status{Reason: result.Message}
}

// Pods lists the pods of a workload. Current are those of its newest template.
func Pods(
	ctx context.Context, client *kube.Client, live *unstructured.Unstructured,
) (all, current []corev1.Pod, err error) {
	if kube.Is(live, "", "Pod") {
		all = []corev1.Pod{kube.As[corev1.Pod](live.Object)}
		return all, all, nil
	}
	w := kube.As[workload](live.Object)
	if !kube.RunsPods(live) || w.Spec.Selector == nil {
		return nil, nil, nil
	}
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(w.Spec.Selector)}
	if all, err = client.Pods(ctx, live.GetNamespace(), options); err != nil {
		return nil, nil, err
	}
	all = slices.DeleteFunc(all, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if live.GetKind() != "Job" && w.Status.ObservedGeneration < live.GetGeneration() {
		return all, nil, nil
	}
	var owner metav1.Object = live
	var label, revision string
	switch live.GetKind() {
	case "StatefulSet":
		label, revision = appsv1.StatefulSetRevisionLabel, w.Status.UpdateRevision
	case "DaemonSet":
		label, revision = "pod-template-generation", live.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	case "Deployment":
		if owner, err = newestReplicaSet(ctx, client, live, options); owner == nil {
			return all, nil, err
		}
	}
	return all, slices.DeleteFunc(slices.Clone(all), func(pod corev1.Pod) bool {
		return !metav1.IsControlledBy(&pod, owner) || pod.Labels[label] != revision
	}), nil
}

func newestReplicaSet(
	ctx context.Context, client *kube.Client, deployment *unstructured.Unstructured, options metav1.ListOptions,
) (metav1.Object, error) {
	const revision = "deployment.kubernetes.io/revision"
	sets, err := client.ReplicaSets(ctx, deployment.GetNamespace(), options)
	for _, set := range sets {
		if metav1.IsControlledBy(&set, deployment) &&
			set.Annotations[revision] == deployment.GetAnnotations()[revision] {
			return &set, nil
		}
	}
	return nil, err
}
