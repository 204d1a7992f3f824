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
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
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
		return parse(
			strings.Replace(
				cats,
				"metadata:\n",
				"status: {storedVersions: [v1], conditions: [{type: Established, status: 'True'}]}\nmetadata:\n  "+metadata+"\n",
				1,
			),
		)
	}
	ours, theirs, helms := live(
		"labels: {slipway/owner: us}",
	), live(
		"labels: {slipway/owner: them}",
	), live(
		"annotations: {meta.helm.sh/release-name: pets}",
	)
	adopted := live("labels: {slipway/owner: us}\n  annotations: {slipway/claim: adopted}")
	kubectls := live(
		"labels: {slipway/owner: us}\n  managedFields: [{manager: kubectl, fieldsV1: {'f:spec': {'f:group': {}}}}]",
	)
	newer := parse(definition("cats", "v1", "v2"))
	edited := []kube.Change{{Field: "spec.scope", Text: "has been changed"}}
	wanted := func(live *unstructured.Unstructured, changes []kube.Change) Observed {
		return Observed{Wanted: []kube.Difference{{Wanted: parse(cats), Live: live, Changes: changes}}}
	}
	leaving := func(live *unstructured.Unstructured, usage kube.Usage) Observed {
		return Observed{Others: []Other{{Name: "cats.example.com", Live: live, Usage: usage}}}
	}
	for name, c := range map[string]struct {
		intent        access.Intent
		observed      Observed
		kind          converge.Severity
		finding, step string
	}{
		"a missing one is applied":     {access.Repair, wanted(nil, nil), converge.Repairable, "is missing", "crds: apply the CRDs"},
		"an edited one is repaired":    {access.Repair, wanted(ours, edited), converge.Repairable, "spec.scope has been changed", "cats.example.com: repair"},
		"a release's is refused":       {access.Create, wanted(helms, edited), converge.Refusal, "belongs to the Helm release pets", ""},
		"another resource's too":       {access.Edit, wanted(theirs, edited), converge.Refusal, "belongs to another slipway_crds", ""},
		"an unreadable one is no loss": {access.Repair, Observed{Wanted: []kube.Difference{{Wanted: parse(cats), Unreadable: "timeout"}}}, converge.Unrepairable, "cannot be read", ""},
		"a stored version stays": {
			access.Edit, Observed{Wanted: []kube.Difference{{Wanted: parse(definition("cats", "v2")), Live: ours}}}, converge.Refusal, "would lose the version v1", "",
		},
		"one with objects is kept":             {access.Delete, leaving(ours, kube.InUse), converge.Warning, "still has objects", "cats.example.com: give it up"},
		"so is one that may have some":         {access.Delete, leaving(ours, kube.UsageUnknown), converge.Warning, "cannot be listed", "cats.example.com: give it up"},
		"another owner's is left alone":        {access.Delete, leaving(theirs, kube.Unused), converge.Warning, "belongs to another", ""},
		"a release's is left alone":            {access.Delete, leaving(helms, kube.Unused), converge.Warning, "belongs to the Helm release", ""},
		"one that it found is kept":            {access.Delete, leaving(adopted, kube.Unused), converge.Warning, "did not make it", "cats.example.com: give it up"},
		"also without a recorded claim":        {access.Delete, leaving(kubectls, kube.Unused), converge.Warning, "did not make it", "cats.example.com: give it up"},
		"one without an owner is kept":         {access.Delete, leaving(live("labels: {}"), kube.Unused), converge.Warning, "did not make it", ""},
		"an empty one is deleted":              {access.Delete, leaving(ours, kube.Unused), converge.Warning, "", "cats.example.com: delete"},
		"one that it found keeps its versions": {access.Edit, wanted(newer, edited), converge.Refusal, "would lose the version v2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.observed.Catalog.Kinds = map[schema.GroupVersionKind]kube.Resource{named("").GroupVersionKind(): {}}
			set := Set{
				Scope:  access.Scope{Owner: "us", Intent: c.intent},
				Title:  "crds",
				Stored: []string{"cats.example.com"},
			}
			plan := set.Compare(c.observed)
			if found := converge.FormatFindings(
				plan.WithSeverity(c.kind),
			); len(plan.Findings) != len(plan.WithSeverity(c.kind)) ||
				!strings.Contains(found, c.finding) {
				t.Errorf("found %+v, want %q", plan.Findings, c.finding)
			}
			if !slices.Equal(
				plan.StepNames(),
				slices.DeleteFunc([]string{c.step}, func(s string) bool { return s == "" }),
			) {
				t.Errorf("the steps are %q, want %q", plan.StepNames(), c.step)
			}
		})
	}
}

func TestLostFields(t *testing.T) {
	withSchema := func(schema string) *unstructured.Unstructured {
		return kubetest.Parse(
			t,
			"{kind: CustomResourceDefinition, spec: {versions: [{name: v1, schema: {openAPIV3Schema: "+schema+"}}]}}",
		)
	}
	const open = "{x-kubernetes-preserve-unknown-fields: true}"
	for _, c := range []struct{ live, wanted, want string }{
		{"{properties: {a: {}}}", "{properties: {a: {}, b: {}}}", ""},
		{"{properties: {a: {}, metadata: {}}}", "{properties: {a: {}}}", ""},
		{"{properties: {a: {}}}", open, ""},
		{"{properties: {spec: {properties: {a: {}, b: {}}}}}", "{properties: {spec: {properties: {a: {}}}}}", "the field .spec.b of v1"},
		{"{properties: {a: {items: {properties: {b: {}}}}}}", "{properties: {a: {items: {}}}}", "the field .a[].b of v1"},
		{"{additionalProperties: {properties: {b: {}}}}", "{additionalProperties: {type: object}}", "the field .*.b of v1"},
		{"{properties: {a: " + open + "}}", "{properties: {a: {}}}", "the field .a.* of v1"},
	} {
		if got := strings.Join(losses(withSchema(c.wanted), withSchema(c.live)), ", "); got != c.want {
			t.Errorf("from %s to %s: got %q, want %q", c.live, c.wanted, got, c.want)
		}
	}
}
