package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// claims returns the PersistentVolumeClaims that an object makes. Of a StatefulSet's, that is the first replica's.
func claims(object *unstructured.Unstructured) (made []corev1.PersistentVolumeClaim) {
	switch {
	case kube.Is(object, "", "PersistentVolumeClaim"):
		return append(made, kube.As[corev1.PersistentVolumeClaim](object.Object))
	case kube.Is(object, "apps", "StatefulSet"):
		for _, claim := range kube.As[appsv1.StatefulSet](object.Object).Spec.VolumeClaimTemplates {
			claim.Namespace, claim.Name = object.GetNamespace(), fmt.Sprintf("%s-%s-0", claim.Name, object.GetName())
			made = append(made, claim)
		}
	}
	for _, volume := range podSpec(object).Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			made = append(made, corev1.PersistentVolumeClaim{Spec: volume.Ephemeral.VolumeClaimTemplate.Spec})
		}
	}
	return made
}

func isDefault(class storagev1.StorageClass) bool {
	return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

// checkStorage refuses a claim whose StorageClass does not exist.
// A claim that has a volume waiting for it passes: for those, a class is only a name.
func checkStorage(c *Candidate) (refusals []converge.Finding) {
	classes, volumes := slices.Clone(c.Classes), slices.Clone(c.Volumes)
	for _, object := range c.all() {
		if kube.Is(object, storagev1.GroupName, "StorageClass") {
			classes = append(classes, kube.As[storagev1.StorageClass](object.Object))
		}
		if kube.Is(object, "", "PersistentVolume") {
			volumes = append(volumes, kube.As[corev1.PersistentVolume](object.Object))
		}
	}
	var names []string
	for _, class := range classes {
		names = append(names, class.Name)
	}
	available := cmp.Or(strings.Join(names, ", "), "none")
	for _, object := range c.all() {
		for _, claim := range claims(object) {
			class := claim.Spec.StorageClassName
			if old, set := claim.Annotations[corev1.BetaStorageClassAnnotation]; set {
				class = &old
			}
			switch {
			case claim.Spec.VolumeName != "" || isBound(claim, c.Claims) || hasVolume(claim, class, volumes):
			case class == nil && !slices.ContainsFunc(classes, isDefault):
				refusals = append(refusals, refuse(object, "name a class, or make one the default",
					"needs a default StorageClass, and the cluster has none (its classes: %s)", available))
			case class != nil && *class != "" && !slices.Contains(names, *class):
				refusals = append(refusals, refuse(object, "install that class's provisioner, or name another",
					"needs the StorageClass %q, which does not exist (the cluster's classes: %s)", *class, available))
			}
		}
	}
	return refusals
}

func isBound(claim corev1.PersistentVolumeClaim, existing []corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(existing, func(other corev1.PersistentVolumeClaim) bool {
		return other.Namespace == claim.Namespace && other.Name == claim.Name && other.Status.Phase == corev1.ClaimBound
	})
}

func hasVolume(claim corev1.PersistentVolumeClaim, class *string, volumes []corev1.PersistentVolume) bool {
	return slices.ContainsFunc(volumes, func(volume corev1.PersistentVolume) bool {
		holder := volume.Spec.ClaimRef
		free := holder == nil || holder.Namespace == claim.Namespace && holder.Name == claim.Name
		return free && volume.Spec.StorageClassName == *cmp.Or(class, new(""))
	})
}
