package crds

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// liveCats is the CRD cats as the API returns it, with more metadata.
func liveCats(metadata string) string {
	const status = "status: {storedVersions: [v1], conditions: [{type: Established, status: 'True'}]}\n"
	return strings.Replace(cats, "metadata:\n", status+"metadata:\n  "+metadata+"\n", 1)
}

const (
	ours     = "labels: {slipway/owner: us}"
	theirs   = "labels: {slipway/owner: them}"
	helms    = "annotations: {meta.helm.sh/release-name: pets}"
	adopted  = ours + "\n  annotations: {slipway/claim: adopted}"
	made     = ours + "\n  annotations: {slipway/claim: made}"
	kubectls = ours + "\n  managedFields: [{manager: kubectl, fieldsV1: {'f:spec': {'f:group': {}}}}]"
)

func setFor(intent access.Intent) *Set {
	return &Set{Scope: access.Scope{Owner: "us", Intent: intent}, Title: "crds", Stored: []string{"cats.example.com"}}
}

// checkPlan wants at most one step, and findings of one severity, among which is the text.
func checkPlan(t *testing.T, plan converge.Plan, severity converge.Severity, text string, step converge.StepKind) {
	t.Helper()
	assert.Check(t, is.Len(plan.WithSeverity(severity), len(plan.Findings)))
	assert.Check(t, is.Contains(converge.FormatFindings(plan.Findings), text))
	if step == "" {
		assert.Check(t, plan.Idle(), plan.StepNames())
	} else {
		assert.DeepEqual(t, kubetest.StepKinds(plan), []converge.StepKind{step})
	}
}

func TestWhatIsWritten(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured { return kubetest.Parse(t, text) }
	unchanged := func(metadata string) apply.Difference {
		return apply.Difference{Wanted: parse(cats), Live: parse(liveCats(metadata))}
	}
	edited := func(live string) apply.Difference {
		changes := []apply.Change{{Field: "spec.scope", Text: "has been changed"}}
		return apply.Difference{Wanted: parse(cats), Live: parse(live), Changes: changes}
	}
	rescoped := edited(liveCats(made))
	rescoped.Changes[0].Immutable = true
	const withLabel = "labels: {slipway/owner: us, old: x}\n  annotations: {slipway/claim: made}\n  managedFields: " +
		"[{manager: slipway, operation: Apply, fieldsV1: {'f:metadata': {'f:labels': {'f:old': {}}}}}]"
	const drift, refusal = converge.Repairable, converge.Refusal
	for name, c := range map[string]struct {
		intent   access.Intent
		seen     apply.Difference
		severity converge.Severity
		finding  string
		step     converge.StepKind
	}{
		"a missing one is applied": {
			access.Repair, apply.Difference{Wanted: parse(cats)}, drift, "is missing", StepApply,
		},
		"an edited one is repaired": {
			access.Repair, edited(liveCats(ours)), drift, "spec.scope has been changed", StepRepair,
		},
		"an edit applies a change":   {access.Edit, edited(liveCats(made)), drift, "spec.scope", StepApply},
		"and a label that goes":      {access.Edit, unchanged(withLabel), drift, "", StepApply},
		"and a claim":                {access.Edit, unchanged(ours), drift, "", StepApply},
		"and then has nothing to do": {access.Edit, unchanged(made), drift, "", ""},
		"a repair records no claim":  {access.Repair, unchanged(ours), drift, "", ""},
		"a release's is refused": {
			access.Create, edited(liveCats(helms)), refusal, "belongs to the Helm release pets", "",
		},
		"another resource's too": {
			access.Edit, edited(liveCats(theirs)), refusal, "belongs to another slipway_crds", "",
		},
		"an unreadable one is no loss": {
			access.Repair, apply.Difference{Wanted: parse(cats), Unreadable: "timeout"},
			converge.Unrepairable, "cannot be read", "",
		},
		"a denied read names the right": {
			access.Repair,
			apply.Difference{Wanted: parse(cats), Unreadable: `User "u" cannot get resource "crds" in API group ""`},
			converge.Unrepairable, "the right to get crds", "",
		},
		"another scope is refused": {
			access.Edit, rescoped, refusal, "spec.scope has been changed, and is immutable", "",
		},
		"a stored version stays": {
			access.Edit, apply.Difference{Wanted: parse(definition("cats", "v2")), Live: parse(liveCats(ours))},
			refusal, "would lose the version v1", "",
		},
		"one that it found keeps its versions": {
			access.Edit, edited(definition("cats", "v1", "v2")), refusal, "would lose the version v2", "",
		},
		"v1beta1 is refused by name": {
			access.Create, apply.Difference{Wanted: parse(strings.Replace(cats, "k8s.io/v1", "k8s.io/v1beta1", 1))},
			refusal, "uses apiextensions.k8s.io/v1beta1", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			observed := Observed{Wanted: []apply.Difference{c.seen}}
			observed.Catalog.Kinds = map[schema.GroupVersionKind]kube.Resource{named("").GroupVersionKind(): {}}
			checkPlan(t, setFor(c.intent).Compare(observed), c.severity, c.finding, c.step)
		})
	}
}

func TestWhatADestroyDeletesAndGivesUp(t *testing.T) {
	for name, c := range map[string]struct {
		metadata string
		usage    ownership.Usage
		warning  string
		step     converge.StepKind
		givenUp  bool
	}{
		"one with objects is kept":      {ours, ownership.InUse, "still has objects", "", true},
		"so is one that may have some":  {ours, ownership.UsageUnknown, "cannot be listed", "", true},
		"another owner's is left alone": {theirs, ownership.Unused, "belongs to another", "", false},
		"a release's is left alone":     {helms, ownership.Unused, "belongs to the Helm release", "", false},
		"one that it found is kept":     {adopted, ownership.Unused, "did not make it", "", true},
		"also without a recorded claim": {kubectls, ownership.Unused, "did not make it", "", true},
		"one without an owner is kept":  {"labels: {}", ownership.Unused, "did not make it", "", false},
		"an empty one is deleted":       {ours, ownership.Unused, "", StepDelete, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := kubetest.Start(t, liveCats(c.metadata))
			before := server.Get(cats)
			observed := Observed{Others: []Other{{Name: "cats.example.com", Live: before, Usage: c.usage}}}
			observed.API = server.API()
			set := setFor(access.Delete)
			checkPlan(t, set.Compare(observed), converge.Warning, c.warning, c.step)
			if c.step != "" {
				return
			}
			assert.NilError(t, set.Prove(t.Context(), observed, nil))
			if after := server.Get(cats); c.givenUp {
				assert.Equal(t, after.GetLabels()[access.OwnerLabel], "")
				assert.Equal(t, ownership.RecordedClaim(after), ownership.Adopted)
			} else {
				assert.DeepEqual(t, after, before)
			}
		})
	}
}

func TestLostFields(t *testing.T) {
	withSchema := func(schema string) *unstructured.Unstructured {
		return kubetest.Parse(t,
			"{kind: CustomResourceDefinition, spec: {versions: [{name: v1, schema: {openAPIV3Schema: "+schema+"}}]}}")
	}
	const open = "{x-kubernetes-preserve-unknown-fields: true}"
	for _, c := range []struct{ live, wanted, want string }{
		{"{properties: {a: {}}}", "{properties: {a: {}, b: {}}}", ""},
		{"{properties: {a: {}, metadata: {}}}", "{properties: {a: {}}}", ""},
		{"{properties: {a: {}}}", open, ""},
		{
			"{properties: {spec: {properties: {a: {}, b: {}}}}}", "{properties: {spec: {properties: {a: {}}}}}",
			"the field .spec.b of v1",
		},
		{
			"{properties: {a: {items: {properties: {b: {}}}}}}", "{properties: {a: {items: {}}}}",
			"the field .a[].b of v1",
		},
		{
			"{additionalProperties: {properties: {b: {}}}}", "{additionalProperties: {type: object}}",
			"the field .*.b of v1",
		},
		{"{properties: {a: " + open + "}}", "{properties: {a: {}}}", "the field .a.* of v1"},
	} {
		if got := strings.Join(losses(withSchema(c.wanted), withSchema(c.live)), ", "); got != c.want {
			t.Errorf("from %s to %s: got %q, want %q", c.live, c.wanted, got, c.want)
		}
	}
}
