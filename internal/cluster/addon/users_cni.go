package addon

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
)

// calicoInstallation has Calico's operator make the DaemonSet, which is in no chart.
var calicoInstallation = schema.GroupKind{Group: "operator.tigera.io", Kind: "Installation"}

// InstallsCNI reports whether the object gives nodes a pod network: a DaemonSet that can write the CNI's configuration.
func InstallsCNI(object *unstructured.Unstructured) bool {
	if object.GroupVersionKind().GroupKind() == calicoInstallation {
		return true
	}
	encoded, err := object.MarshalJSON()
	holdsConfig := func(volume corev1.Volume) bool {
		folders := []string{cluster.CNIConfigDir, path.Dir(cluster.CNIConfigDir)}
		return volume.HostPath != nil && slices.Contains(folders, path.Clean(volume.HostPath.Path))
	}
	return err == nil && object.GetKind() == "DaemonSet" &&
		slices.ContainsFunc(podTemplate(string(encoded)).Spec.Volumes, holdsConfig)
}
