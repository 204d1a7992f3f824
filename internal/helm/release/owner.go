package release

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// markOwned adds the label and the annotations by which Helm knows an object as this release's.
func (r *Release) markOwned(object *unstructured.Unstructured) *unstructured.Unstructured {
	object.Object = kube.Declared(object).Object
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{managedByLabel: "Helm"}))
	release := labels.Set{kube.ReleaseNameAnnotation: r.Name, kube.ReleaseNamespaceAnnotation: r.Namespace}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), release))
	return object
}

// holder names the owner of a live object, or is empty if that is this release.
func (r *Release) holder(live *unstructured.Unstructured) string {
	annotations := live.GetAnnotations()
	release := annotations[kube.ReleaseNamespaceAnnotation] + "/" + annotations[kube.ReleaseNameAnnotation]
	switch {
	case release == r.Title():
		return ""
	case release != "/":
		return "the Helm release " + release
	case live.GetLabels()[access.OwnerLabel] != "":
		return "a " + crds.Kind
	}
	return unclaimed
}

// unclaimed is the holder of an object that bears no owner's mark.
const unclaimed = "someone else"

// bundledAnnotation names the release from whose crds folder a CRD has come.
const bundledAnnotation = "slipway/bundled-by"

func (r *Release) markBundled(definition *unstructured.Unstructured) *unstructured.Unstructured {
	return kube.WithAnnotation(definition, bundledAnnotation, r.Title())
}

// mayUpdate reports whether this release may write a CRD of a crds folder.
// It may not if someone else has made it, perhaps in a newer version.
func (r *Release) mayUpdate(c *Candidate, live *unstructured.Unstructured) bool {
	if live == nil || r.holder(live) == "" {
		return true
	}
	if by := live.GetAnnotations()[bundledAnnotation]; by != "" || r.holder(live) != unclaimed {
		return by == r.Title() && r.holder(live) == unclaimed
	}
	// An imported release has had Helm itself make it.
	byHelm := func(entry metav1.ManagedFieldsEntry) bool { return strings.Contains(entry.Manager, "helm") }
	return c.Previous != nil && slices.ContainsFunc(live.GetManagedFields(), byHelm)
}

// crdsToInstall returns those that Slipway applies itself, before Helm runs.
func (r *Release) crdsToInstall(c *Candidate) []*unstructured.Unstructured {
	var due []*unstructured.Unstructured
	for _, definition := range crds.Among(c.Bundled) {
		if r.mayUpdate(c, c.Existing[kube.Title(definition)]) {
			due = append(due, r.markBundled(definition))
		}
	}
	for _, definition := range crds.Among(c.Objects) {
		due = append(due, r.markOwned(definition.DeepCopy()))
	}
	return due
}
