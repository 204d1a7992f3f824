package health

import (
	"cmp"
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	daemonSet  = "DaemonSet"
	deployment = "Deployment"
)

// workload is a DaemonSet or a Deployment of kube-system.
type workload struct {
	kube.Object
	uid      types.UID
	template corev1.PodTemplateSpec
	// wantsPods is false for one that is scaled to zero, or that selects no node.
	wantsPods bool
	// lacksPods is set when its controller has not made all the pods that it wants.
	lacksPods bool
}

// listWorkloads lists those in the scope.
func (r *Reader) listWorkloads(ctx context.Context, scope Scope) ([]workload, error) {
	var sets []appsv1.DaemonSet
	var deployments []appsv1.Deployment
	var setsErr, deploymentsErr error
	apps, all := r.client.AppsV1(), metav1.ListOptions{}
	together(
		func() { sets, setsErr = kube.List[appsv1.DaemonSet](ctx, apps.DaemonSets(kube.System).List, all) },
		func() {
			deployments, deploymentsErr = kube.List[appsv1.Deployment](ctx, apps.Deployments(kube.System).List, all)
		},
	)
	var workloads []workload
	for _, set := range sets {
		workloads = append(workloads, workload{
			Object: kube.Object{Kind: daemonSet, Name: set.Name}, uid: set.UID, template: set.Spec.Template,
			wantsPods: set.Status.DesiredNumberScheduled > 0,
			lacksPods: set.Status.CurrentNumberScheduled < set.Status.DesiredNumberScheduled,
		})
	}
	for _, d := range deployments {
		wantsPods := d.Spec.Replicas == nil || *d.Spec.Replicas > 0
		failing := slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue
		})
		workloads = append(workloads, workload{
			Object: kube.Object{Kind: deployment, Name: d.Name}, uid: d.UID, template: d.Spec.Template,
			wantsPods: wantsPods,
			lacksPods: wantsPods && (failing || d.Status.Replicas == 0),
		})
	}
	workloads = slices.DeleteFunc(workloads, func(w workload) bool { return !scope.has(w.Object) })
	return workloads, cmp.Or(setsErr, deploymentsErr)
}

// ownerOf is the pod's DaemonSet or Deployment. Any other pod stands for itself.
func ownerOf(pod corev1.Pod) kube.Object {
	owner := metav1.GetControllerOf(&pod)
	hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	switch {
	case owner != nil && owner.Kind == daemonSet:
		return kube.Object{Kind: daemonSet, Name: owner.Name}
	case owner != nil && owner.Kind == "ReplicaSet" && hash != "":
		return kube.Object{Kind: deployment, Name: strings.TrimSuffix(owner.Name, "-"+hash)}
	}
	return kube.Object{Kind: lonePod, Name: pod.Namespace + "/" + pod.Name}
}

// lonePod is the kind of a pod that stands for itself.
const lonePod = "pod"
