package crds

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestWhatAnEditedSourceChanges(t *testing.T) {
	const title = "CustomResourceDefinition cats.example.com"
	const appliedLabel = "labels: {slipway/owner: us, old: x}\n  managedFields: " +
		"[{manager: slipway, operation: Apply, fieldsV1: {'f:metadata': {'f:labels': {'f:old': {}}}}}]"
	dogs := strings.ReplaceAll(cats, "cats", "dogs")
	unserved := strings.Replace(cats, "served: true", "served: false", 1)
	labelled := strings.Replace(cats, "metadata:\n", "metadata:\n  labels: {a: b}\n", 1)
	for name, c := range map[string]struct{ metadata, source, want string }{
		"nothing":                  {made, cats, ""},
		"someone else's label":     {"labels: {slipway/owner: us, theirs: x}", cats, ""},
		"a label that is dropped":  {appliedLabel, cats, "update " + title},
		"a new label":              {made, labelled, "update " + title},
		"the spec":                 {made, unserved, "update " + title},
		"another owner's":          {theirs, labelled, ""},
		"an adopted one that goes": {adopted, dogs, "create CustomResourceDefinition dogs.example.com"},
		"one that goes": {made, dogs,
			"delete " + title + "; only if it has no objects|create CustomResourceDefinition dogs.example.com"},
	} {
		t.Run(name, func(t *testing.T) {
			live := kubetest.Parse(t, liveCats(c.metadata))
			assert.NilError(t, unstructured.SetNestedField(live.Object, "None", "spec", "conversion", "strategy"))
			set := setFor(access.Refresh)
			baseline := set.Baseline(Observed{Others: []Other{{Name: live.GetName(), Live: live}}})
			set.Wanted = append(set.Wanted, kubetest.Parse(t, c.source))
			impacts, known := set.ChangeImpact(baseline)
			assert.Check(t, known)
			assert.Equal(t, strings.Join(converge.ImpactLines(impacts), "|"), c.want)
		})
	}
}

func TestAnUnreadableCRDLeavesTheImpactUnknown(t *testing.T) {
	set := setFor(access.Refresh)
	_, known := set.ChangeImpact(set.Baseline(Observed{Wanted: []apply.Difference{{Unreadable: "forbidden"}}}))
	assert.Check(t, !known)
}
