package kube

import (
	"context"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Readiness is what an object's own status says.
type Readiness struct {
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

// RunsPods reports whether the object is a pod, or makes them.
func RunsPods(object *unstructured.Unstructured) bool {
	return Is(object, "", "Pod") || Is(object, "batch", "Job") ||
		slices.ContainsFunc(
			[]string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"},
			func(kind string) bool { return Is(object, "apps", kind) },
		)
}

// readinessOf counts a Job as ready once it has completed.
func readinessOf(live *unstructured.Unstructured) Readiness {
	switch {
	case Is(live, "", "PersistentVolumeClaim") && As[corev1.PersistentVolumeClaim](live.Object).Status.Phase == corev1.ClaimLost:
		return Readiness{Reason: "it has lost its volume"}
	case Is(live, "", "PersistentVolumeClaim"):
		// It may wait for its first pod. One that is stuck shows in that pod.
		return Readiness{}
	case Is(live, "batch", "Job"):
		job := As[workload](live.Object)
		if failed, reason := job.is("Failed"); failed {
			return Readiness{Reason: "it has failed: " + reason, Failed: true}
		}
		if complete, _ := job.is("Complete"); !complete && !job.Spec.Suspend {
			return Readiness{Reason: "it has not completed"}
		}
		return Readiness{}
	case Is(live, "apiregistration.k8s.io", "APIService"):
		if available, reason := As[workload](live.Object).is("Available"); !available {
			return Readiness{Reason: "it is unavailable: " + reason}
		}
	case Is(live, "apps", "DaemonSet"):
		// Its pods are not replaced until someone deletes them.
		set := As[appsv1.DaemonSet](live.Object)
		if s := set.Status; set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType &&
			s.ObservedGeneration >= set.Generation &&
			s.NumberAvailable >= s.DesiredNumberScheduled {
			return Readiness{}
		}
	case Is(live, "apps", "Deployment") && As[workload](live.Object).Spec.Paused:
		return Readiness{}
	case Is(live, "", "Pod") && As[workload](live.Object).Status.Phase == corev1.PodFailed:
		return Readiness{Reason: "it has failed", Failed: true}
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return Readiness{Reason: "its status cannot be read"}
	case result.Status == status.CurrentStatus:
		return Readiness{}
	}
	return Readiness{Reason: result.Message}
}

// Pods lists the pods of a workload. Current are those of its newest template.
func (c *Client) Pods(ctx context.Context, live *unstructured.Unstructured) (all, current []corev1.Pod, err error) {
	if Is(live, "", "Pod") {
		all = []corev1.Pod{As[corev1.Pod](live.Object)}
		return all, all, nil
	}
	w := As[workload](live.Object)
	if !RunsPods(live) || w.Spec.Selector == nil {
		return nil, nil, nil
	}
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(w.Spec.Selector)}
	if all, err = list[corev1.Pod](ctx, c.CoreV1().Pods(live.GetNamespace()).List, options); err != nil {
		return nil, nil, err
	}
	all = slices.DeleteFunc(all, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if live.GetKind() != "Job" && w.Status.ObservedGeneration < live.GetGeneration() {
		return all, nil, nil
	}
	var maker metav1.Object = live
	var label, revision string
	switch live.GetKind() {
	case "StatefulSet":
		label, revision = appsv1.StatefulSetRevisionLabel, w.Status.UpdateRevision
	case "DaemonSet":
		label, revision = "pod-template-generation", live.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	case "Deployment":
		if maker, err = c.newestReplicaSet(ctx, live, options); maker == nil {
			return all, nil, err
		}
	}
	return all, slices.DeleteFunc(slices.Clone(all), func(pod corev1.Pod) bool {
		return !metav1.IsControlledBy(&pod, maker) || pod.Labels[label] != revision
	}), nil
}

func (c *Client) newestReplicaSet(
	ctx context.Context,
	deployment *unstructured.Unstructured,
	options metav1.ListOptions,
) (metav1.Object, error) {
	const revision = "deployment.kubernetes.io/revision"
	sets, err := list[appsv1.ReplicaSet](ctx, c.AppsV1().ReplicaSets(deployment.GetNamespace()).List, options)
	for _, set := range sets {
		if metav1.IsControlledBy(&set, deployment) &&
			set.Annotations[revision] == deployment.GetAnnotations()[revision] {
			return &set, nil
		}
	}
	return nil, err
}
