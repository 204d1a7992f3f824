package compat

import "slices"

// DroppedAPI says when an API version of a kind went, and what took its place.
type DroppedAPI struct {
	// In is the first Kubernetes without it.
	In          Version
	Replacement string
}

// droppedAPIs follows Kubernetes' "Deprecated API Migration Guide".
// A row without kinds is for the rest of its API version.
var droppedAPIs = []struct {
	api         string
	kinds       []string
	minor       int
	replacement string
}{
	{"extensions/v1beta1", []string{"DaemonSet", "Deployment", "ReplicaSet"}, 16, "apps/v1"},
	{"extensions/v1beta1", []string{"NetworkPolicy"}, 16, "networking.k8s.io/v1"},
	{"extensions/v1beta1", []string{"PodSecurityPolicy"}, 16, "Pod Security Admission"},
	{"extensions/v1beta1", []string{"Ingress"}, 22, "networking.k8s.io/v1"},
	{"apps/v1beta1", nil, 16, "apps/v1"},
	{"apps/v1beta2", nil, 16, "apps/v1"},
	{
		"admissionregistration.k8s.io/v1beta1",
		[]string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"},
		22,
		"admissionregistration.k8s.io/v1",
	},
	{"apiextensions.k8s.io/v1beta1", nil, 22, "apiextensions.k8s.io/v1"},
	{"apiregistration.k8s.io/v1beta1", nil, 22, "apiregistration.k8s.io/v1"},
	{"certificates.k8s.io/v1beta1", []string{"CertificateSigningRequest"}, 22, "certificates.k8s.io/v1"},
	{"coordination.k8s.io/v1beta1", []string{"Lease"}, 22, "coordination.k8s.io/v1"},
	{"networking.k8s.io/v1beta1", []string{"Ingress", "IngressClass"}, 22, "networking.k8s.io/v1"},
	{"rbac.authorization.k8s.io/v1beta1", nil, 22, "rbac.authorization.k8s.io/v1"},
	{"scheduling.k8s.io/v1beta1", []string{"PriorityClass"}, 22, "scheduling.k8s.io/v1"},
	{
		"storage.k8s.io/v1beta1",
		[]string{"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"},
		22,
		"storage.k8s.io/v1",
	},
	{"batch/v1beta1", nil, 25, "batch/v1"},
	{"discovery.k8s.io/v1beta1", nil, 25, "discovery.k8s.io/v1"},
	{"events.k8s.io/v1beta1", nil, 25, "events.k8s.io/v1"},
	{"autoscaling/v2beta1", nil, 25, "autoscaling/v2"},
	{"policy/v1beta1", []string{"PodDisruptionBudget"}, 25, "policy/v1"},
	{"policy/v1beta1", []string{"PodSecurityPolicy"}, 25, "Pod Security Admission"},
	{"node.k8s.io/v1beta1", nil, 25, "node.k8s.io/v1"},
	{"autoscaling/v2beta2", nil, 26, "autoscaling/v2"},
	{"flowcontrol.apiserver.k8s.io/v1beta1", nil, 26, "flowcontrol.apiserver.k8s.io/v1"},
	{"storage.k8s.io/v1beta1", []string{"CSIStorageCapacity"}, 27, "storage.k8s.io/v1"},
	{"flowcontrol.apiserver.k8s.io/v1beta2", nil, 29, "flowcontrol.apiserver.k8s.io/v1"},
	{"flowcontrol.apiserver.k8s.io/v1beta3", nil, 32, "flowcontrol.apiserver.k8s.io/v1"},
}

// Dropped looks up a kind at an API version such as "batch/v1beta1".
func Dropped(api, kind string) (DroppedAPI, bool) {
	for _, row := range droppedAPIs {
		if row.api == api && (row.kinds == nil || slices.Contains(row.kinds, kind)) {
			return DroppedAPI{In: Version{Major: 1, Minor: row.minor}, Replacement: row.replacement}, true
		}
	}
	return DroppedAPI{}, false
}

// OfflineRendering is the Kubernetes that a chart is told of when only its CRDs are wanted.
// Changing it can change users' CRDs.
var OfflineRendering = Version{1, 34, 0}
