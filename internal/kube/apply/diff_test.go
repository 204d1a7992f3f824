package apply

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

// sample is an object of the kind "apiVersion kind", with more metadata and fields.
func sample(kind, metadata, fields string) string {
	api, kind, _ := strings.Cut(kind, " ")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: app, name: x, %s}, %s}",
		api, kind, metadata, fields)
}

// writtenBy is the metadata that gives a manager the fields, each a path such as "data/key".
func writtenBy(manager string, fields ...string) string {
	var entries []string
	for _, field := range fields {
		set := "{}"
		keys := strings.Split(field, "/")
		for i := len(keys) - 1; i >= 0; i-- {
			key := strings.ReplaceAll(keys[i], "|", "/")
			if !strings.HasPrefix(key, "k:") {
				key = "f:" + key
			}
			set = fmt.Sprintf(`{".": {}, %q: %s}`, key, set)
		}
		entries = append(entries, fmt.Sprintf("{manager: %s, operation: Update, fieldsV1: %s}", manager, set))
	}
	return "managedFields: [" + strings.Join(entries, ", ") + "]"
}

func diffOf(t *testing.T, server *kubetest.Server, wanted string, hooks ...*unstructured.Unstructured) Difference {
	t.Helper()
	objects := []*unstructured.Unstructured{kubetest.Parse(t, wanted)}
	differences, err := DiffRelease(t.Context(), server.API(), objects, hooks)
	assert.NilError(t, err)
	return differences[0]
}

func linesOf(d Difference) string { return strings.Join(d.Lines(), "; ") }

const (
	configMap  = "v1 ConfigMap"
	secretKind = "v1 Secret"
	deployment = "apps/v1 Deployment"
	webhooks   = "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration"
)

func TestAnAdditionIsDriftUnlessAControllerMadeIt(t *testing.T) {
	running := "{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: other, name: lb}, spec: {template: " +
		"{spec: {serviceAccountName: lb, containers: [{name: main, image: 'example.com/speaker:1'}]}}}}"
	withoutRights := sample(deployment, "", "spec: {template: {spec: {containers: [{name: alice}]}}}")
	for manager, isDrift := range map[string]bool{
		"kubectl-edit": true, "k9s": true, "node-fetch": true, "Mozilla": true, "kubernetes-dashboard": true,
		"alice": true, "some-manager": true, "Go-http-client": true,
		"kube-controller-manager": false, "cainjector": false, "prometheus-operator": false, "karmada-agent": false,
		"speaker": false, "slipway": false, "helm": false,
	} {
		t.Run(manager, func(t *testing.T) {
			wanted := sample(configMap, "", "data: {a: b}")
			live := sample(configMap, writtenBy(manager, "data/anonymous"), "data: {a: b, anonymous: 'true'}")
			server := kubetest.Start(t, live, running, withoutRights)
			d := diffOf(t, server, wanted)
			if !isDrift {
				assert.Equal(t, linesOf(d), "")
				return
			}
			assert.Equal(t, linesOf(d), "data.anonymous has been added, with the value true")
			assert.NilError(t, d.Repair(t.Context(), server.API()))
			assert.DeepEqual(t, server.Get(live).Object["data"], map[string]any{"a": "b"})
		})
	}
}

func TestWhatIsDrift(t *testing.T) {
	const annotations = "spec/template/metadata/annotations/"
	const hook = `webhooks/k:{"name":"w"}/`
	for _, c := range []struct{ name, kind, wanted, metadata, live, want string }{
		{
			"a change does not hide an addition", deployment, "spec: {replicas: 1}",
			writtenBy("kubectl", "spec/replicas", "spec/paused"), "spec: {replicas: 0, paused: true}",
			"spec.paused has been added, with the value true; spec.replicas is 0, want 1",
		},
		{
			"a label, but not a policy to keep the object", configMap, "",
			"labels: {tier: web}, annotations: {helm.sh/resource-policy: keep}, " +
				writtenBy("k9s", "metadata/labels/tier", "metadata/annotations/helm.sh|resource-policy"), "",
			"metadata.labels.tier has been added, with the value web",
		},
		{
			"a pod's annotation, but not that of a restart", deployment, "spec: {template: {metadata: {}}}",
			writtenBy("kubectl-edit", annotations+"kubectl.kubernetes.io|restartedAt", annotations+"mesh"),
			"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now, mesh: 'off'}}}}",
			"spec.template.metadata.annotations.mesh has been added, with the value off",
		},
		{
			"a key beside those of stringData", secretKind, "stringData: {a: b}",
			writtenBy("alice", "data/a", "data/c"), "data: {a: Yg==, c: dHJ1ZQ==}", "data.c has been added",
		},
		{"not a program's data in an empty Secret", secretKind, "", writtenBy("main", "data/a"), "data: {a: Yg==}", ""},
		{
			"but a person's", secretKind, "", writtenBy("k9s", "data/a"), "data: {a: Yg==}", "data.a has been added",
		},
		{"not a filled key", secretKind, "data: {a: ''}", writtenBy("main", "data/a"), "data: {a: Yg==}", ""},
		{
			"unless a person filled it", secretKind, "data: {a: ''}", writtenBy("kubectl-edit", "data/a"),
			"data: {a: Yg==}", "data.a has been changed",
		},
		{
			"not a webhook that is tightened and given its CA", webhooks,
			"webhooks: [{name: w, failurePolicy: Ignore, caBundle: Cg==}]", writtenBy("certgen", hook+"failurePolicy"),
			"webhooks: [{name: w, failurePolicy: Fail, caBundle: YQ==}]", "",
		},
		{
			"but one that is loosened", webhooks, "webhooks: [{name: w, failurePolicy: Fail}]",
			writtenBy("certgen", hook+"failurePolicy"), "webhooks: [{name: w, failurePolicy: Ignore}]",
			"webhooks[w].failurePolicy is Ignore, want Fail",
		},
		{
			"not aggregated rules", "rbac.authorization.k8s.io/v1 ClusterRole", "aggregationRule: {}, rules: []",
			writtenBy("kubectl-create", "rules"), "aggregationRule: {}, rules: [{verbs: [get]}]", "",
		},
		{
			"not the address of a Service that was made again", "v1 Service", "spec: {}",
			writtenBy("kubectl-create", "spec/clusterIP"), "spec: {clusterIP: 10.0.0.1}", "",
		},
		{
			"but its lack of one", "v1 Service", "spec: {}", writtenBy("kubectl-create", "spec/clusterIP"),
			"spec: {clusterIP: None}", "spec.clusterIP is None, want an address, and is immutable",
		},
		{
			"not a volume's binding", "v1 PersistentVolume", "spec: {claimRef: {name: a, uid: ''}}", "",
			"spec: {claimRef: {name: a, uid: b}}", "",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := kubetest.Start(t, sample(c.kind, c.metadata, c.live))
			d := diffOf(t, server, sample(c.kind, "", c.wanted))
			assert.Equal(t, linesOf(d), c.want)
			assert.Equal(t, d.Unchecked, "")
		})
	}
}

func TestALabelOnASharedObjectIsNoDrift(t *testing.T) {
	server := kubetest.Start(t, sample(configMap, "labels: {a: b}, "+writtenBy("kubectl", "metadata/labels/a"), ""))
	wanted := []*unstructured.Unstructured{kubetest.Parse(t, sample(configMap, "", ""))}
	differences, err := Diff(t.Context(), server.API(), wanted)
	assert.NilError(t, err)
	assert.Equal(t, linesOf(differences[0]), "")
}

func TestWhatTheChartsOwnHookWritesWithKubectlIsNoDrift(t *testing.T) {
	server := kubetest.Start(t, sample(secretKind, writtenBy("kubectl-patch", "data/a"), "data: {a: Yg==}"))
	for script, want := range map[string]string{
		"kubectl patch secret x -p ...":     "",
		"kubectl patch secret other -p ...": "data.a has been added",
		"kubectl get secret x":              "data.a has been added",
		"--patch x --kubectl-limit=2":       "data.a has been added",
	} {
		job := sample("batch/v1 Job", "", fmt.Sprintf("spec: {template: {spec: {containers: [{args: [%q]}]}}}", script))
		assert.Check(t, is.Equal(linesOf(diffOf(t, server, sample(secretKind, "", ""), kubetest.Parse(t, job))), want))
	}
}

func TestAFailedRequestLeavesAnAdditionUnchecked(t *testing.T) {
	for request, want := range map[string]string{
		"GET /apis/apps/v1/deployments":             `"alice" has added fields, and may be a controller`,
		"PATCH /api/v1/namespaces/app/configmaps/x": "its dry run needs the right to patch things in the whole cluster",
	} {
		server := kubetest.Start(t, sample(configMap, writtenBy("alice", "data/c"), "data: {a: b, c: d}"))
		server.Serve(sample(deployment, "", ""))
		server.Deny(request, `patch resource "things" in API group ""`)
		d := diffOf(t, server, sample(configMap, "", "data: {a: b}"))
		assert.Check(t, is.Contains(d.Unchecked, want))
		assert.Check(t, is.Len(d.Changes, 0))
	}
}

func TestAnObjectWithOtherImmutableFieldsIsReplaced(t *testing.T) {
	const line = "spec.mode is b, want a, and is immutable"
	const retention = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"
	for _, c := range []struct{ name, kind, spec, failing, reason string }{
		{"one without data", configMap, "", "", ""},
		{"not a claim", "v1 PersistentVolumeClaim", "", "", "it may hold data"},
		{"not a custom resource", "example.com/v1 Database", "", "", "its controller may delete data"},
		{"not a Job", "batch/v1 Job", "", "", "it would run again"},
		{"not a StatefulSet that owns its claims", "apps/v1 StatefulSet", retention, "", "its claims would be deleted"},
		{"not one that cannot be made", configMap, "", "POST /api/v1/namespaces/app/configmaps", "dry run with 500"},
	} {
		t.Run(c.name, func(t *testing.T) {
			live := sample(c.kind, "uid: theirs", "spec: {mode: b, "+c.spec+"}")
			wanted := sample(c.kind, "labels: {a: b}", "spec: {mode: a, "+c.spec+"}")
			server := kubetest.Start(t, live)
			server.Immutable("spec.mode")
			server.Fail(c.failing, http.StatusInternalServerError)
			d := diffOf(t, server, wanted)
			assert.Equal(t, linesOf(d), line)
			assert.Check(t, !d.Ignoring("spec.mode").NeedsReplacement())
			err := d.Repair(t.Context(), server.API())
			assert.Equal(t, server.Get(live).GetUID() == "theirs", c.reason != "")
			if c.reason != "" {
				assert.ErrorContains(t, err, c.reason)
				return
			}
			assert.NilError(t, err)
			assert.Equal(t, linesOf(diffOf(t, server, wanted)), "")
		})
	}
}

func TestAReplacedSecretKeepsAControllersData(t *testing.T) {
	live := sample(secretKind, writtenBy("k9s", "immutable", "data/b"), "immutable: true, data: {b: Yg==, c: Yw==}")
	server := kubetest.Start(t, live)
	server.Immutable("immutable")
	d := diffOf(t, server, sample(secretKind, "", "data: {c: ''}"))
	assert.Check(t, d.NeedsReplacement())
	assert.NilError(t, d.Repair(t.Context(), server.API()))
	assert.DeepEqual(t, server.Get(live).Object["data"], map[string]any{"c": "Yw=="})
}

func TestTheImpactOfARepair(t *testing.T) {
	const statefulSet, daemonSet, recreate = "apps/v1 StatefulSet", "apps/v1 DaemonSet", "strategy: {type: Recreate}"
	const onDelete = "updateStrategy: {type: OnDelete}"
	const edited = "template: {spec: {hostname: edited}}"
	object := func(kind, spec string) *unstructured.Unstructured {
		if !strings.Contains(spec, "template") {
			spec = "template: {spec: {hostname: a}}, " + spec
		}
		return kubetest.Parse(t, sample(kind, "", "spec: {"+spec+"}"))
	}
	for _, c := range []struct{ name, kind, live, wanted, ignored, want string }{
		{"replicas", deployment, "replicas: 3", "replicas: 1", "", "update"},
		{"no replicas", deployment, "replicas: 3", "replicas: 0", "", "interrupt update"},
		{"pods", deployment, edited, "", "", "roll update"},
		{"pods that are not there", deployment, edited + ", replicas: 0", "replicas: 1", "", "update"},
		{"pods that cannot run twice", deployment, edited + ", " + recreate, recreate, "", "interrupt roll update"},
		{"pods and their strategy", deployment, edited + ", " + recreate, "", "", "roll update"},
		{"a set's only pod", statefulSet, edited, "", "", "interrupt roll update"},
		{"an autoscaled set", statefulSet, edited + ", replicas: 3", "replicas: 1", "spec.replicas", "roll update"},
		{"pods that wait to be deleted", daemonSet, edited + ", " + onDelete, onDelete, "", "update"},
		{"no workload", "example.com/v1 Thing", edited, "", "", "update"},
	} {
		d := Difference{Wanted: object(c.kind, c.wanted), Live: object(c.kind, c.live)}
		d.Changes = compare(d.Live, d.Wanted)
		var kinds []string
		for _, impact := range converge.MergeImpacts(d.Ignoring(c.ignored).Impact()) {
			kinds = append(kinds, string(impact.Kind))
		}
		assert.Check(t, is.Equal(strings.Join(kinds, " "), c.want), c.name)
	}
	for kind, want := range map[string]string{
		configMap: "replace ConfigMap app/x", deployment: "replace Deployment app/x; all of its pods stop",
	} {
		d := Difference{Wanted: object(kind, ""), Live: object(kind, ""), Changes: []Change{{Immutable: true}}}
		assert.Check(t, is.DeepEqual(converge.ImpactLines(d.Impact()), []string{want}))
	}
}

func TestWhatADryRunAllocatesIsNotWritten(t *testing.T) {
	service := func(spec string) *unstructured.Unstructured {
		return kubetest.Parse(t, sample("v1 Service", "", "spec: {"+spec+"}"))
	}
	answer := service("clusterIP: 10.0.0.2, healthCheckNodePort: 32770, ports: [{nodePort: 30001}, {nodePort: 32769}]")
	dropTrialAllocations(answer, service("ports: [{nodePort: 30001}]"))
	assert.DeepEqual(t, answer, service("ports: [{nodePort: 30001}, {}]"))
}

func TestIgnoringTakesAFieldWithAllBelowIt(t *testing.T) {
	d := Difference{
		Changes: []Change{{Field: "spec.ports[http].port"}, {Field: "spec.ports"}, {Field: "spec.portsToo"}},
	}
	if left := d.Ignoring("spec.ports").Changes; len(left) != 1 || left[0].Field != "spec.portsToo" {
		t.Errorf("%v are left", left)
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
