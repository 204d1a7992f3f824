package release

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/preview"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// revisionImpact is what Helm's action will disrupt, for a run without the configuration: a destroy's uninstall,
// or the new revision that repairs an outdated release. A refresh cannot render that, and so plans no step for it.
func (r *Release) revisionImpact(o Observed) []converge.Impact {
	if r.Intent.HasConfig() || r.blocker(o) != nil {
		return nil
	}
	whole := converge.Impact{Kind: converge.Create, Object: "release " + r.Title()}
	switch {
	case r.Intent == access.Delete:
		return preview.Uninstall(preview.Summarize(r.objectsInEffect(o)))
	case r.Imported || !r.needsRevision(o.History):
		return nil
	case !o.History.Installed():
		return []converge.Impact{whole}
	}
	whole.Kind, whole.Note = converge.Update, "a new revision may change any of its objects"
	rolls := preview.Provided("the new revision changes its pods", apply.Roll(r.objectsInEffect(o)...)...)
	return append(rolls, whole)
}

// RollImpact is what it disrupts to change the pod templates of the workloads with these names, or else of all.
func (c Component) RollImpact(names ...string) []converge.Impact {
	if c.release == nil {
		return nil
	}
	isOther := func(object *unstructured.Unstructured) bool {
		return len(names) > 0 && !slices.Contains(names, object.GetName())
	}
	return apply.Roll(slices.DeleteFunc(c.release.objectsInEffect(c.Observed), isOther)...)
}

func (r *Release) objectsInEffect(o Observed) (all []*unstructured.Unstructured) {
	for _, revision := range o.History.inEffect() {
		objects, _ := r.revisionObjects(o.Catalog, revision) // Helm reports a damaged record itself.
		all = append(all, objects...)
	}
	return all
}
