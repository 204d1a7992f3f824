// Package ownership decides whether an object in a cluster may be deleted, and deletes it.
package ownership

import (
	"cmp"
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Claim says how a resource came by a live object.
type Claim string

// The claims. Only Made allows a deletion.
const (
	// Unknown means that nothing records who made the object.
	Unknown Claim = ""
	// Made means that the resource created the object.
	Made Claim = "made"
	// Adopted means that the object existed before the resource first wrote to it.
	Adopted Claim = "adopted"
	// Foreign means that the object belongs to another owner.
	Foreign Claim = "foreign"
)

const (
	// ClaimAnnotation records Made or Adopted on objects that are in no Helm release.
	ClaimAnnotation = "slipway/claim"

	resourcePolicyAnnotation = "helm.sh/resource-policy"
)

// RecordedClaim reads the object's ClaimAnnotation.
func RecordedClaim(live *unstructured.Unstructured) Claim {
	claim := Claim(live.GetAnnotations()[ClaimAnnotation])
	if claim == Made || claim == Adopted {
		return claim
	}
	return Unknown
}

// WithClaim returns a copy of a manifest that records the claim.
// The write that creates an object thus also records who made it, so a kill cannot separate the two.
func WithClaim(object *unstructured.Unstructured, claim Claim) *unstructured.Unstructured {
	return kube.WithAnnotation(object, ClaimAnnotation, string(claim))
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
	case d.Claim == Foreign:
		return "it belongs to " + cmp.Or(d.Holder, "someone else")
	case d.Claim == Adopted:
		return "this resource did not make it"
	case d.Claim != Made:
		return "nothing shows that this resource made it"
	case d.is("", "Namespace"):
		return "deleting a namespace deletes all that anyone has put there"
	case d.DeleteData:
		return ""
	case HasKeepPolicy(d.Live):
		return "it has the annotation " + resourcePolicyAnnotation
	}
	return d.dataAtRisk()
}

// is reports whether the object has the kind. In Karmada the group does not count, since the copies cannot be examined.
func (d Deletion) is(group, kind string) bool {
	return kube.Is(d.Live, group, kind) || d.InKarmada && d.Live.GetKind() == kind
}

// dataAtRisk holds the one list of the kinds that hold data.
func (d Deletion) dataAtRisk() string {
	const snapshots = "snapshot.storage.k8s.io"
	isCRD := d.is("apiextensions.k8s.io", "CustomResourceDefinition")
	isVolume := d.is("", "PersistentVolumeClaim") || d.is("", "PersistentVolume")
	isSnapshot := d.is(snapshots, "VolumeSnapshot") || d.is(snapshots, "VolumeSnapshotContent")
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
	if kube.Is(live, "", "PersistentVolumeClaim") {
		claim := kube.As[corev1.PersistentVolumeClaim](live.Object)
		return claim.Status.Phase == corev1.ClaimPending && claim.Spec.VolumeName == ""
	}
	phase := kube.As[corev1.PersistentVolume](live.Object).Status.Phase
	return phase == corev1.VolumePending || phase == corev1.VolumeAvailable
}

// HasKeepPolicy reports whether helm.sh/resource-policy asks for the object to stay.
// Like helm uninstall, it keeps for any spelling of "keep" and for a value that it does not know.
func HasKeepPolicy(object *unstructured.Unstructured) bool {
	policy := strings.ToLower(strings.TrimSpace(object.GetAnnotations()[resourcePolicyAnnotation]))
	return policy != "" && policy != "delete"
}

// FindingKept is about an object that a resource no longer wants, and does not delete.
const FindingKept converge.FindingKind = "kept"

// KeptWarning tells the user of an object that has a ReasonToKeep.
func (d Deletion) KeptWarning() converge.Finding {
	return converge.Finding{
		Kind:     FindingKept,
		Subject:  kube.Title(d.Live),
		Severity: converge.Warning,
		Text:     "is kept, since " + d.ReasonToKeep(),
		Next:     "delete it with kubectl if that is what you want",
	}
}

// Delete deletes the very object that was judged, and not a later one of the same name.
// It fails if there is a ReasonToKeep. An object that is gone is no error.
func (d Deletion) Delete(ctx context.Context, api kube.API) error {
	if reason := d.ReasonToKeep(); reason != "" {
		return errors.New("it must stay, since " + reason)
	}
	err := api.Collection(d.Live).Delete(ctx, d.Live.GetName(), metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(d.Live.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	return ctrlclient.IgnoreNotFound(err)
}

// OfRegistration is the deletion of something that a resource has made to connect two systems: a credential,
// a webhook configuration or a Cluster. Those do harm when they are left behind, so no keep policy holds them.
func OfRegistration(live *unstructured.Unstructured) Deletion {
	return Deletion{Live: live, Claim: Made, DeleteData: true}
}
