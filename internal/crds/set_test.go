package crds

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func TestCompare(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured {
		objects, err := kube.Objects([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return objects[0]
	}
	live := func(metadata string) *unstructured.Unstructured {
		return parse(strings.Replace(cats, "metadata:\n", "status: {storedVersions: [v1], conditions: [{type: Established, status: 'True'}]}\nmetadata:\n  "+metadata+"\n", 1))
	}
	ours, theirs, helms := live("labels: {slipway/owner: us}"), live("labels: {slipway/owner: them}"), live("annotations: {meta.helm.sh/release-name: pets}")
	edited := []kube.Change{{Field: "spec.scope", Text: "has been changed"}}
	wanted := func(live *unstructured.Unstructured, changes []kube.Change) Observed {
		return Observed{Wanted: []kube.Difference{{Wanted: parse(cats), Live: live, Changes: changes}}}
	}
	leaving := func(live *unstructured.Unstructured, hasObjects bool) Observed {
		return Observed{Others: []Other{{Name: "cats.example.com", Live: live, HasObjects: hasObjects}}}
	}
	for name, c := range map[string]struct {
		intent        access.Intent
		observed      Observed
		kind          converge.Kind
		finding, step string
	}{
		"a missing one is applied":     {access.Keep, wanted(nil, nil), converge.Repairable, "is missing", "crds: apply the CRDs"},
		"an edited one is repaired":    {access.Keep, wanted(ours, edited), converge.Repairable, "spec.scope has been changed", "cats.example.com: repair"},
		"a release's is refused":       {access.Create, wanted(helms, edited), converge.Refusal, "belongs to the Helm release pets", ""},
		"another resource's too":       {access.Edit, wanted(theirs, edited), converge.Refusal, "belongs to another slipway_crds", ""},
		"an unreadable one is no loss": {access.Keep, Observed{Wanted: []kube.Difference{{Wanted: parse(cats), Unreadable: "timeout"}}}, converge.Lasting, "cannot be read", ""},
		"a stored version stays": {
			access.Edit, Observed{Wanted: []kube.Difference{{Wanted: parse(definition("cats", "v2")), Live: ours}}}, converge.Refusal, "would lose the version v1", "",
		},
		"one with objects is kept":     {access.Delete, leaving(ours, true), converge.Warning, "still has objects", "cats.example.com: give it up"},
		"an adopted one is left alone": {access.Delete, leaving(theirs, false), converge.Warning, "now belongs to another", ""},
		"an empty one is deleted":      {access.Delete, leaving(ours, false), converge.Warning, "", "cats.example.com: delete"},
	} {
		t.Run(name, func(t *testing.T) {
			c.observed.Catalog.Kinds = map[schema.GroupVersionKind]kube.Resource{named("").GroupVersionKind(): {}}
			set := Set{Site: access.Site{Owner: "us", Intent: c.intent}, Title: "crds", Stored: []string{"cats.example.com"}}
			plan := set.Compare(c.observed)
			if found := converge.Advise(plan.Of(c.kind)); len(plan.Findings) != len(plan.Of(c.kind)) || !strings.Contains(found, c.finding) {
				t.Errorf("found %+v, want %q", plan.Findings, c.finding)
			}
			if !slices.Equal(plan.Outline(), slices.DeleteFunc([]string{c.step}, func(s string) bool { return s == "" })) {
				t.Errorf("the steps are %q, want %q", plan.Outline(), c.step)
			}
		})
	}
}
