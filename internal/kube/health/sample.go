package health

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// sampleName is the name of every object in a dry run. It is fixed, since a denial may quote it.
const sampleName = "slipway-dry-run"

var podResource = corev1.SchemeGroupVersion.WithResource("pods")

// sample is an object to create in a dry run.
type sample struct {
	resource schema.GroupVersionResource
	object   interface {
		metav1.Object
		runtime.Object
	}
}

// samples returns an object of each of the resources that most programs create, with a pod first.
// The pods pass Pod Security's restricted level, which is checked before any validating webhook is called.
func samples(namespace, image string, labels map[string]string) []sample {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: sampleName, Labels: labels}
	spec := corev1.PodSpec{Containers: []corev1.Container{{
		Name:  "sample",
		Image: image,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}}
	selector := map[string]string{"app": sampleName}
	core := corev1.SchemeGroupVersion
	return []sample{
		{podResource, &corev1.Pod{ObjectMeta: meta, Spec: spec}},
		{core.WithResource("configmaps"), &corev1.ConfigMap{ObjectMeta: meta}},
		{core.WithResource("secrets"), &corev1.Secret{ObjectMeta: meta}},
		{core.WithResource("serviceaccounts"), &corev1.ServiceAccount{ObjectMeta: meta}},
		{core.WithResource("services"), &corev1.Service{
			ObjectMeta: meta, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
		}},
		{appsv1.SchemeGroupVersion.WithResource("deployments"), &appsv1.Deployment{
			ObjectMeta: meta,
			Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: selector},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector}, Spec: spec},
			},
		}},
	}
}

// sampleFor returns the first sample whose creation the webhook guards.
func sampleFor(w webhook, namespace, image string) (sample, bool) {
	var labels map[string]string
	if w.objects != nil {
		labels = w.objects.MatchLabels
	}
	for _, s := range samples(namespace, image, labels) {
		if w.guards(admissionv1.Create, s.resource.Group, s.resource.Resource) {
			return s, true
		}
	}
	return sample{}, false
}

// sampleImage is one that the cluster uses, since a webhook may look it up. Nothing pulls it.
func sampleImage(workloads []workload) string {
	for _, w := range workloads {
		for _, container := range w.template.Spec.Containers {
			return container.Image
		}
	}
	return "registry.k8s.io/pause:3.10"
}

// nextPod returns a pod like the next that the workload's controller would create, and that controller's user.
func (w workload) nextPod() (pod sample, controller string) {
	const accounts = "system:serviceaccount:" + kube.System + ":"
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: w.Kind, Name: w.Name, UID: w.uid, Controller: new(true)}
	controller = accounts + "daemon-set-controller"
	if w.Kind == deployment {
		owner.Kind = "ReplicaSet"
		controller = accounts + "replicaset-controller"
	}
	meta := metav1.ObjectMeta{
		Namespace: kube.System, Name: w.Name + "-" + sampleName,
		Labels: w.template.Labels, Annotations: w.template.Annotations,
		OwnerReferences: []metav1.OwnerReference{owner},
	}
	return sample{podResource, &corev1.Pod{ObjectMeta: meta, Spec: w.template.Spec}}, controller
}
