package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// Claim says how a resource came by a live object.
type Claim string

// The claims. Only Made allows a deletion.
const (
	// ClaimUnknown means that nothing records who made the object.
	ClaimUnknown Claim = ""
	// ClaimMade means that the resource created the object.
	ClaimMade Claim = "made"
	// ClaimAdopted means that the object existed before the resource first wrote to it.
	ClaimAdopted Claim = "adopted"
	// ClaimForeign means that the object belongs to another owner.
	ClaimForeign Claim = "foreign"
)

const (
	// ClaimAnnotation records ClaimMade or ClaimAdopted on objects that are in no Helm release.
	ClaimAnnotation = "slipway/claim"

	resourcePolicyAnnotation = "helm.sh/resource-policy"
)

// RecordedClaim reads the object's ClaimAnnotation.
func RecordedClaim(live *unstructured.Unstructured) Claim {
	claim := Claim(live.GetAnnotations()[ClaimAnnotation])
	if claim == ClaimMade || claim == ClaimAdopted {
		return claim
	}
	return ClaimUnknown
}

// WithClaim returns a copy of a manifest that records the claim.
// The write that creates an object thus also records who made it, so a kill cannot separate the two.
func WithClaim(object *unstructured.Unstructured, claim Claim) *unstructured.Unstructured {
	return WithAnnotation(object, ClaimAnnotation, string(claim))
}

// WithAnnotation returns the declared part of a manifest, with one more annotation.
func WithAnnotation(object *unstructured.Unstructured, key, value string) *unstructured.Unstructured {
	marked := Declared(object)
	// This fails only for malformed metadata, which the API rejects.
	_ = unstructured.SetNestedField(marked.Object, value, "metadata", "annotations", key)
	return marked
}

// Usage says whether a CRD has objects.
type Usage int

// The usages. Only Unused allows a deletion.
const (
	UsageUnknown Usage = iota
	Unused
	InUse
)

// Deletion is what is known of a live object that a resource wants gone. Its zero values keep the object.
type Deletion struct {
	Live  *unstructured.Unstructured
	Claim Claim
	// Holder names the owner of a foreign object.
	Holder string
	// Usage counts only for a CRD.
	Usage Usage
	// InKarmada is set when the object is a template whose copies live in member clusters.
	InKarmada bool
	// DeleteData is set when the user has asked for the object to go with its data.
	DeleteData bool
}

// ReasonToKeep decides for every deleter: it says why the object must stay, or is empty if it may be deleted.
func (d Deletion) ReasonToKeep() string {
	switch {
	case d.Claim == ClaimForeign && d.Holder != "":
		return "it belongs to " + d.Holder
	case d.Claim == ClaimForeign:
		return "it belongs to someone else"
	case d.Claim == ClaimAdopted:
		return "this resource did not make it"
	case d.Claim != ClaimMade:
		return "nothing shows that this resource made it"
	case Is(d.Live, "", "Namespace"):
		return "deleting a namespace deletes all that anyone has put there"
	case d.DeleteData:
		return ""
	case HasKeepPolicy(d.Live):
		return "it has the annotation " + resourcePolicyAnnotation
	}
	return d.dataAtRisk()
}

func (d Deletion) dataAtRisk() string {
	isCRD := Is(d.Live, "apiextensions.k8s.io", "CustomResourceDefinition")
	isVolume := Is(d.Live, "", "PersistentVolumeClaim") || Is(d.Live, "", "PersistentVolume")
	isSnapshot := slices.ContainsFunc([]string{"VolumeSnapshot", "VolumeSnapshotContent"}, func(kind string) bool {
		return Is(d.Live, "snapshot.storage.k8s.io", kind)
	})
	switch {
	// Karmada shows a claim as Pending when any one member's copy is, and does not list the members' custom objects.
	case d.InKarmada && (isCRD || isVolume):
		return "its copies in Karmada's members may hold data"
	case isCRD && d.Usage == InUse:
		return "it still has objects"
	case isCRD && d.Usage != Unused:
		return "its objects cannot be listed"
	case isSnapshot, isVolume && !isUnbound(d.Live):
		return "it may hold data"
	}
	return ""
}

// isUnbound reports whether a claim or a volume has no counterpart, not even one that it is about to be bound to.
func isUnbound(live *unstructured.Unstructured) bool {
	if Is(live, "", "PersistentVolumeClaim") {
		claim := As[corev1.PersistentVolumeClaim](live.Object)
		return claim.Status.Phase == corev1.ClaimPending && claim.Spec.VolumeName == ""
	}
	phase := As[corev1.PersistentVolume](live.Object).Status.Phase
	return phase == corev1.VolumePending || phase == corev1.VolumeAvailable
}

// HasKeepPolicy reports whether helm.sh/resource-policy asks for the object to stay.
// Like helm uninstall, it keeps for any spelling of "keep" and for a value that it does not know.
func HasKeepPolicy(object *unstructured.Unstructured) bool {
	policy := strings.ToLower(strings.TrimSpace(object.GetAnnotations()[resourcePolicyAnnotation]))
	return policy != "" && policy != "delete"
}

// KeptWarning tells the user of an object that ReasonToKeep has spared.
func KeptWarning(live *unstructured.Unstructured, reason string) converge.Finding {
	return converge.Finding{
		Subject:  Title(live),
		Severity: converge.Warning,
		Text:     "is kept, since " + reason,
		Next:     "delete it with kubectl if that is what you want",
	}
}

// DeleteLive deletes the very object that was judged, and not a later one of the same name. One that is gone is no error.
func (c *Client) DeleteLive(ctx context.Context, catalog Catalog, live *unstructured.Unstructured) error {
	err := c.Collection(catalog, live).Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(live.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
