package apply

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// IsWorkload reports whether the object replaces its pods when their template changes.
func IsWorkload(object *unstructured.Unstructured) bool {
	return kube.Is(object, "apps", "Deployment") || kube.Is(object, "apps", "StatefulSet") ||
		kube.Is(object, "apps", "DaemonSet")
}

// Rollout returns what it disrupts to take a workload from one number of replicas to another, perhaps with new pods.
func Rollout(workload *unstructured.Unstructured, from, to int64, newPods bool) []converge.Impact {
	switch {
	case from > 0 && to == 0:
		return []converge.Impact{{Kind: converge.Interrupt, Object: kube.Title(workload), Note: "no pod is left"}}
	case from > 0 && newPods:
		return Roll(workload)
	}
	return nil
}

// Roll returns what a change of the objects' pod templates disrupts. It passes over those that are no workloads.
func Roll(objects ...*unstructured.Unstructured) (impacts []converge.Impact) {
	for _, object := range objects {
		var rolls bool
		var gap string
		switch {
		case kube.Is(object, "apps", "Deployment"):
			rolls, gap = rollOfDeployment(kube.As[appsv1.Deployment](strategyOf(object)).Spec)
		case kube.Is(object, "apps", "StatefulSet"):
			rolls, gap = rollOfStatefulSet(kube.As[appsv1.StatefulSet](strategyOf(object)).Spec)
		case kube.Is(object, "apps", "DaemonSet"):
			strategy := kube.As[appsv1.DaemonSet](strategyOf(object)).Spec.UpdateStrategy
			rolls = strategy.Type != appsv1.OnDeleteDaemonSetStrategyType
		}
		if rolls {
			impacts = append(impacts, converge.Impact{Kind: converge.Roll, Object: kube.Title(object)})
		}
		if rolls && gap != "" {
			impacts = append(impacts, converge.Impact{Kind: converge.Interrupt, Object: kube.Title(object), Note: gap})
		}
	}
	return impacts
}

// strategyOf keeps the fields that say how pods are replaced, so that no other can end the conversion early.
func strategyOf(workload *unstructured.Unstructured) map[string]any {
	spec, _ := workload.Object["spec"].(map[string]any)
	kept := map[string]any{}
	for name, value := range spec {
		if slices.Contains([]string{"replicas", "paused", "strategy", "updateStrategy"}, name) {
			kept[name] = value
		}
	}
	return map[string]any{"spec": kept}
}

func rollOfDeployment(spec appsv1.DeploymentSpec) (rolls bool, gap string) {
	replicas := *cmp.Or(spec.Replicas, new(int32(1)))
	if spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		gap = "its pods stop before the new ones start"
	} else if update := spec.Strategy.RollingUpdate; update != nil && allUnavailable(update, int(replicas)) {
		gap = "its strategy lets all of its pods be down at once"
	}
	return replicas > 0 && !spec.Paused, gap
}

// allUnavailable rounds as the controller does, which allows one pod to be down if it may neither add nor remove one.
func allUnavailable(update *appsv1.RollingUpdateDeployment, replicas int) bool {
	quarter := new(intstr.FromString("25%"))
	// The API server rejects a value that cannot be read.
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxUnavailable, quarter), replicas, false)
	surge, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxSurge, quarter), replicas, true)
	return unavailable >= replicas || surge == 0 && replicas == 1
}

func rollOfStatefulSet(spec appsv1.StatefulSetSpec) (rolls bool, gap string) {
	replicas := *cmp.Or(spec.Replicas, new(int32(1)))
	var partition int32
	if update := spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		partition = *update.Partition
	}
	if replicas == 1 {
		gap = "its only pod stops before the new one starts"
	}
	return replicas > partition && spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType, gap
}
