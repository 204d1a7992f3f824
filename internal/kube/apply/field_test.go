package apply

import (
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestAChangeShowsOnlyValuesThatAreKnownNotToBeSecret(t *testing.T) {
	live := kubetest.Parse(t, "{kind: Any, spec: {containers: [{name: web, env: [{name: TOKEN}]}]}}")
	for pointer, want := range map[string]string{
		"/spec/containers/0/image":       "spec.containers[web].image is old, want new",
		"/spec/containers/0/env/0/value": "spec.containers[web].env[TOKEN].value has been changed",
		"/data/image":                    "data.image has been changed",
		"/metadata/labels/a.b~1c":        "metadata.labels.a.b/c has been changed",
	} {
		change := Change{Operation: "replace", Pointer: pointer, Value: "new"}
		change.describe(live, "old")
		if got := (Difference{Changes: []Change{change}}).Lines(); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestIgnoringTakesAFieldWithAllBelowIt(t *testing.T) {
	d := Difference{
		Changes: []Change{{Field: "spec.ports[http].port"}, {Field: "spec.ports"}, {Field: "spec.portsToo"}},
	}
	if left := d.Ignoring("spec.ports").Changes; len(left) != 1 || left[0].Field != "spec.portsToo" {
		t.Errorf("%v are left", left)
	}
}

func TestPlaceholdersAreNoDrift(t *testing.T) {
	secret := kubetest.Parse(t, "{apiVersion: v1, kind: Secret}")
	role := kubetest.Parse(t, "{kind: ClusterRole, aggregationRule: {}}")
	for _, c := range []struct {
		object  *unstructured.Unstructured
		pointer string
		value   string
		want    bool
	}{
		{secret, "/data/tls.crt", "", true}, {secret, "/data/tls.crt", "YQ==", false}, {role, "/rules", "", true},
		{role, "/webhooks/0/clientConfig/caBundle", "Cg==", true}, {role, "/data/text", "", false},
		{kubetest.Parse(t, "{apiVersion: v1, kind: PersistentVolume}"), "/spec/claimRef/uid", "", true},
		{role, "/webhooks/0/failurePolicy", "Ignore", true}, {role, "/webhooks/0/failurePolicy", "Fail", false},
	} {
		change := Change{Operation: "replace", Pointer: c.pointer, Value: c.value}
		change.describe(c.object, nil)
		if change.fillsPlaceholder(c.object) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestOnlyWhatKubectlHasAddedToASpecIsRemoved(t *testing.T) {
	declared := kubetest.Parse(t, "{kind: Any, spec: {replicas: 1, ports: [{port: 80}]}}")
	live := kubetest.Parse(t, `kind: Any
metadata:
  managedFields:
  - {manager: injector, fieldsV1: {"f:spec": {"f:injected": {}}}}
  - manager: kubectl-edit
    fieldsV1:
      f:metadata: {"f:labels": {"f:theirs": {}}}
      f:spec:
        f:replicas: {}
        f:paused: {}
        f:ports:
          k:{"port":80,"protocol":"TCP"}: {".": {}, "f:port": {}}
          k:{"port":81,"protocol":"TCP"}: {".": {}, "f:port": {}}
          k:{"port":82,"protocol":"TCP"}: {".": {}, "f:port": {}}
  labels: {theirs: "1"}
spec:
  replicas: 5
  paused: true
  injected: 1
  ports: [{port: 80, protocol: TCP}, {port: 81, protocol: TCP}, {port: 82, protocol: TCP}]`)
	var got []string
	for _, change := range removals(undeclared(writtenByKubectl(live), declared, live), live) {
		got = append(got, change.Pointer)
	}
	if want := []string{"/spec/ports/2", "/spec/ports/1", "/spec/paused"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReplacingAWholeSpecKeepsIgnoredFields(t *testing.T) {
	wanted := kubetest.Parse(t, "{kind: Deployment, spec: {replicas: 2, paused: false}}")
	d := Difference{
		Wanted:  wanted,
		Live:    kubetest.Parse(t, "{kind: Deployment, spec: {replicas: 50, paused: true}}"),
		Changes: []Change{{Field: "spec", Pointer: "/spec", Value: wanted.Object["spec"]}},
	}
	spec, _ := d.Ignoring("spec.replicas").Changes[0].Value.(map[string]any)
	if spec["replicas"] != int64(50) || spec["paused"] != false {
		t.Errorf("the spec would be %v", spec)
	}
}

func TestOnlyMetadataThatAnApplyHasSetIsDropped(t *testing.T) {
	live := kubetest.Parse(t, `kind: Any
metadata:
  labels: {tier: edge, theirs: "1"}
  annotations: {slipway/owner: us}
  managedFields:
  - {manager: slipway, operation: Apply, fieldsV1: {"f:metadata": {"f:labels": {"f:tier": {}}}}}
  - {manager: slipway, operation: Update, fieldsV1: {"f:metadata": {"f:annotations": {"f:slipway/owner": {}}}}}
  - {manager: other, operation: Apply, fieldsV1: {"f:metadata": {"f:labels": {"f:theirs": {}}}}}`)
	assert.Check(t, DropsMetadata(kubetest.Parse(t, "{kind: Any}"), live))
	assert.Check(t, !DropsMetadata(kubetest.Parse(t, "{kind: Any, metadata: {labels: {tier: core}}}"), live))
}
