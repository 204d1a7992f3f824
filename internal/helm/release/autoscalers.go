package release

import (
	"cmp"
	"context"
	"fmt"

	helmkube "helm.sh/helm/v3/pkg/kube"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	replicasField = "spec.replicas"
	noReplicas    = -1
)

// autoscalerKinds set the replicas of the workload that their spec.scaleTargetRef names.
var autoscalerKinds = []schema.GroupVersionKind{
	{Group: "autoscaling", Version: "v1", Kind: "HorizontalPodAutoscaler"},
	{Group: "autoscaling.karmada.io", Version: "v1alpha1", Kind: "FederatedHPA"},
	{Group: "autoscaling.karmada.io", Version: "v1alpha1", Kind: "CronFederatedHPA"},
	{Group: "keda.sh", Version: "v1alpha1", Kind: "ScaledObject"},
}

// autoscalers is what is known of the autoscalers in the namespaces of a release.
type autoscalers struct {
	// targets holds the titles of the workloads that have one.
	targets map[string]bool
	// unreadable says, by namespace, why some could not be listed.
	unreadable map[string]string
}

func readAutoscalers(ctx context.Context, api kube.API, objects []*unstructured.Unstructured) autoscalers {
	found := autoscalers{targets: map[string]bool{}, unreadable: map[string]string{}}
	asked := map[string]bool{"": true}
	for _, object := range objects {
		namespace := object.GetNamespace()
		if asked[namespace] {
			continue
		}
		asked[namespace] = true
		for _, kind := range autoscalerKinds {
			listed, err := api.List(ctx, kind, namespace)
			if err != nil {
				found.unreadable[namespace] = fmt.Sprintf("%ss cannot be listed: %s", kind.Kind, kube.Cause(err))
			}
			for _, autoscaler := range listed {
				fields, _, _ := unstructured.NestedMap(autoscaler.Object, "spec", "scaleTargetRef")
				target := kube.As[autoscalingv1.CrossVersionObjectReference](fields)
				// KEDA lets the kind be left out.
				found.targets[cmp.Or(target.Kind, "Deployment")+" "+namespace+"/"+target.Name] = true
			}
		}
	}
	return found
}

// scales reports whether the workload has an autoscaler. If that is unknown, it says why.
func (a autoscalers) scales(workload *unstructured.Unstructured) (scaled bool, unknown string) {
	if a.targets[kube.Title(workload)] {
		return true, ""
	}
	return false, a.unreadable[workload.GetNamespace()]
}

// keepAutoscaledReplicas gives an upgrade's workloads the replicas that their autoscalers have set.
// Helm would reset them to the chart's number, or to 1 if the chart no longer gives one.
// Where the autoscalers cannot be listed, it keeps any number that is not the previous revision's.
func (h *helmClient) keepAutoscaledReplicas(original, target helmkube.ResourceList) error {
	workloads := objectsOf(target)
	found := readAutoscalers(h.ctx, h.observed.API, workloads)
	for i, resource := range target {
		previous := findSame(original, resource)
		wanted, isUnstructured := resource.Object.(*unstructured.Unstructured)
		if previous == nil || !isUnstructured {
			continue
		}
		scaled, unknown := found.scales(workloads[i])
		declared := replicasOf(wanted) != noReplicas || replicasOf(previous.Object) != noReplicas
		if !declared || !scaled && unknown == "" {
			continue
		}
		live, err := h.api.Get(h.ctx, workloads[i])
		if live != nil && replicasOf(live) != noReplicas &&
			(scaled || replicasOf(live) != replicasOf(previous.Object)) {
			err = unstructured.SetNestedField(wanted.Object, replicasOf(live), "spec", "replicas")
		}
		if err != nil {
			return fmt.Errorf("keep the replicas of %s: %w", kube.Title(workloads[i]), err)
		}
	}
	return nil
}

// replicasOf is noReplicas for an object that gives no number.
func replicasOf(object runtime.Object) int64 {
	if fields, ok := object.(*unstructured.Unstructured); ok {
		if replicas, set, _ := unstructured.NestedInt64(fields.Object, "spec", "replicas"); set {
			return replicas
		}
	}
	return noReplicas
}
