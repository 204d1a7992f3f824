package etcdbackup

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// stop scales the clients to zero, and then etcd.
// A client that outlived the restore would write to the restored data what it remembers of the other.
func (s Spec) stop(ctx context.Context, api kube.API) error {
	named := func(kind, name string) *unstructured.Unstructured {
		return kube.Named(appsv1.SchemeGroupVersion.WithKind(kind), s.Namespace, name)
	}
	err := converge.Each(0, s.Clients, func(_ int, name string) error {
		return s.scaleToZero(ctx, api, named("Deployment", name), isOnDeadNode)
	})
	if err != nil {
		return err
	}
	return s.scaleToZero(ctx, api, named("StatefulSet", s.Name), func(corev1.Pod) bool { return false })
}

// isOnDeadNode reports whether a pod has long outlasted its deletion. Only its kubelet could remove it.
func isOnDeadNode(pod corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > time.Minute
}

// scaleToZero waits until the workload has no pod but for excused ones. One that is missing has none.
func (s Spec) scaleToZero(
	ctx context.Context, api kube.API, workload *unstructured.Unstructured, excused func(corev1.Pod) bool,
) error {
	live, err := api.Get(ctx, workload)
	if live == nil {
		return err
	}
	if err := apply.Merge(ctx, api, workload, `{"spec": {"replicas": 0}}`); err != nil {
		return err
	}
	selector := metav1.FormatLabelSelector(kube.As[appsv1.Deployment](live.Object).Spec.Selector)
	return converge.Await(ctx, s.WaitLimit, func(ctx context.Context) error {
		pods, err := api.Client.Pods(ctx, s.Namespace, metav1.ListOptions{LabelSelector: selector})
		for _, pod := range pods {
			ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
			if !ended && !excused(pod) {
				return fmt.Errorf("the pod %s/%s on %s has not stopped", s.Namespace, pod.Name, pod.Spec.NodeName)
			}
		}
		return err
	})
}
