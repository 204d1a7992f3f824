package release

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"helm.sh/helm/v3/pkg/chart/loader"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// These tests run Helm and the real loop against a stand-in for the API server.

const (
	ourMarks = "labels: {app.kubernetes.io/managed-by: Helm}, " +
		"annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: app}"
	karmadaMember = "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: m}}"
)

func scopeAt(server *kubetest.Server, intent access.Intent) access.Scope {
	return access.Scope{Target: access.Target{KubeconfigPath: server.Kubeconfig}, Owner: "us", Intent: intent}
}

// record stores a deployed revision with the manifest and the values.
func record(t *testing.T, server *kubetest.Server, manifest string, values chart.Values) {
	t.Helper()
	client, err := scopeAt(server, access.Repair).Connect(t.Context(), nil)
	assert.NilError(t, err)
	revision := history(nil, helm.StatusDeployed)[0]
	revision.Name, revision.Namespace = spec.Name, spec.Namespace
	revision.Manifest, revision.Config = manifest, values
	assert.NilError(t, records(client, spec.Namespace).Create(revision))
}

func look(t *testing.T, r *Release) string {
	t.Helper()
	observed, err := r.Observe(t.Context())
	assert.NilError(t, err)
	return summary(r.Compare(observed))
}

func destroy(t *testing.T, server *kubetest.Server) error {
	t.Helper()
	wanted := spec
	wanted.WaitLimit = time.Minute
	_, _, err := converge.Run(t.Context(), New(scopeAt(server, access.Delete), wanted), converge.Options{})
	return err
}

func TestWhatADestroyDeletes(t *testing.T) {
	const (
		secret = "{apiVersion: v1, kind: Secret, metadata: {namespace: app, name: x, %s}}"
		claim  = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: app, name: x, %s}, status: " +
			"{phase: Pending}}"
		volume = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: x, %s}, status: {phase: Available}}"
		crd    = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: x, %s}}"
	)
	for _, c := range []struct {
		name, object, marks string
		inKarmada, deleted  bool
	}{
		{"its own", secret, ourMarks, false, true},
		{"its own, in Karmada", secret, ourMarks, true, true},
		{"someone else's", secret, "", false, false},
		{"another release's", secret, strings.Replace(ourMarks, "web", "other", 1), false, false},
		{
			"one with the policy Keep", secret,
			strings.Replace(ourMarks, "web", "web, helm.sh/resource-policy: Keep", 1), false, false,
		},
		{"a pending claim", claim, ourMarks, false, true},
		{"a bound claim", strings.Replace(claim, "Pending", "Bound", 1), ourMarks, false, false},
		{"a pending claim in Karmada", claim, ourMarks, true, false},
		{"a free volume in Karmada", volume, ourMarks, true, false},
		{"an unused CRD", crd, ourMarks, false, true},
		{"an unused CRD in Karmada", crd, ourMarks, true, false},
		{"its namespace", "{apiVersion: v1, kind: Namespace, metadata: {name: app, %s}}", ourMarks, false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			live := fmt.Sprintf(c.object, c.marks)
			server := kubetest.Start(t, live)
			if c.inKarmada {
				server.Serve(karmadaMember)
			}
			record(t, server, "---\n"+fmt.Sprintf(c.object, ""), nil)
			assert.NilError(t, destroy(t, server))
			if deleted := server.Get(live) == nil; deleted != c.deleted {
				t.Errorf("deleted is %t", deleted)
			}
		})
	}
}

func TestAWorkloadThatAloneHoldsAClaimInAMemberIsNotDeleted(t *testing.T) {
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: app, " +
		"name: web, " + ourMarks + "}}"
	const byWeb = "{name: web-deployment, clusters: [{name: a}, {name: b}]}"
	for placement, want := range map[string]string{
		"requiredBy: [" + byWeb + "]": "the claim app/data is in a, " +
			"b only through propagateDeps",
		"requiredBy: [" + byWeb + "], clusters: [{name: a}]":            "the claim app/data is in b only",
		"requiredBy: [" + byWeb + "], clusters: [{name: a}, {name: b}]": "<nil>",
		"requiredBy: [{name: other-deployment, clusters: [{name: a}]}]": "<nil>",
	} {
		server := kubetest.Start(t, karmadaMember, deployment,
			"{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, "+
				"metadata: {namespace: app, name: data}, spec: {resource: {kind: PersistentVolumeClaim, "+
				"name: data}, "+placement+"}}")
		record(t, server, "---\n"+deployment, nil)
		err := destroy(t, server)
		deleted := server.Get(deployment) == nil
		if !strings.Contains(fmt.Sprint(err), want) ||
			deleted != (err == nil) {
			t.Errorf("%s: got %v, and deleted is %t", placement, err, deleted)
		}
	}
}

func TestADestroyKeepsItsRecordWhileADiscoveryFails(t *testing.T) {
	const cat = "{apiVersion: example.com/v1, kind: Cat, metadata: {namespace: app, name: x, " + ourMarks + "}}"
	const gone = "{apiVersion: gone.example.com/v1, kind: Dodo, metadata: {namespace: app, name: x}}"
	server := kubetest.Start(t, cat)
	record(t, server, "---\n"+cat+"\n---\n"+gone, nil)
	server.Fail("GET /apis/example.com/v1", http.StatusServiceUnavailable)
	assert.ErrorContains(t, destroy(t, server), "the discovery of example.com/v1 failed")
	server.Fail("GET /apis/example.com/v1", 0)
	if err := destroy(t, server); err != nil || server.Get(cat) != nil {
		t.Errorf("the next destroy gave %v, and left %v", err, server.Get(cat))
	}
}

func TestADestroyDeletesTheObjectsOfAStaleAPIThatAnswers(t *testing.T) {
	const cat = "{apiVersion: example.com/v1, kind: Cat, metadata: {namespace: app, name: x, " + ourMarks + "}}"
	server := kubetest.Start(t, cat)
	record(t, server, "---\n"+cat, nil)
	server.MarkStale("example.com/v1")
	assert.NilError(t, destroy(t, server))
	assert.Check(t, server.Get(cat) == nil)
}

func TestReplicasAreRepairedOnlyWithoutAnAutoscaler(t *testing.T) {
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: app, " +
		"name: web, " + ourMarks + "}, spec: {replicas: %d}}"
	autoscaler := func(api, kind, target string) string {
		return fmt.Sprintf(
			"{apiVersion: %s, kind: %s, metadata: {namespace: app, name: a}, spec: {scaleTargetRef: {%s}}}",
			api,
			kind,
			target,
		)
	}
	const web = "kind: Deployment, name: web"
	another := autoscaler("autoscaling/v1", "HorizontalPodAutoscaler", "kind: Deployment, name: other")
	const unknown = "?Deployment app/web: its replicas are left alone, since an autoscaler may have set them: " +
		"HorizontalPodAutoscalers cannot be listed"
	for _, c := range []struct {
		autoscaler string
		status     int
		want       string
	}{
		{another, 0, "Deployment app/web: spec.replicas is 50, want 2"},
		{another, http.StatusForbidden, unknown},
		{another, http.StatusInternalServerError, unknown},
		{autoscaler("autoscaling/v1", "HorizontalPodAutoscaler", web), 0, ""},
		{autoscaler("autoscaling.karmada.io/v1alpha1", "FederatedHPA", web), 0, ""},
		{autoscaler("keda.sh/v1alpha1", "ScaledObject", "name: web"), 0, ""},
	} {
		server := kubetest.Start(t, fmt.Sprintf(deployment, 50), c.autoscaler)
		record(t, server, fmt.Sprintf(deployment, 2), nil)
		server.Fail("GET /apis/autoscaling/v1/namespaces/app/horizontalpodautoscalers", c.status)
		r := New(scopeAt(server, access.Refresh), spec)
		observed, err := r.Observe(t.Context())
		plan := r.Compare(observed)
		got := converge.FormatFindings(plan.WithSeverity(converge.Repairable))
		if warnings := plan.WithSeverity(converge.Warning); len(warnings) > 0 {
			got = "?" + converge.FormatFindings(warnings)
		}
		repairs := c.status == 0 && c.want != ""
		if err != nil || !strings.HasPrefix(got, c.want) || c.want == "" && got != "" || plan.Idle() == repairs {
			t.Errorf("%s with the status %d: got %q and the steps %q, %v", c.autoscaler, c.status, got,
				plan.StepNames(), err)
		}
	}
}

// withChart is the release with a chart of these files, and secret values.
func withChart(server *kubetest.Server, files map[string]string, secret chart.Values) *Release {
	all := []*loader.BufferedFile{{Name: "Chart.yaml", Data: []byte("name: web\nversion: 1.0.0")}}
	for name, content := range files {
		all = append(all, &loader.BufferedFile{Name: name, Data: []byte(content)})
	}
	wanted := spec
	wanted.Chart = func(context.Context) (*chart.Chart, error) { return chart.New(all) }
	wanted.Secret = func(context.Context, *kube.Client, chart.Values) (chart.Values, error) { return secret, nil }
	return New(scopeAt(server, access.Create), wanted)
}

func TestAFailedRenderingQuotesNoSecret(t *testing.T) {
	const template, leftOut = "templates/a.yaml", " fails with the secret values; the cause is left out"
	const schema = `{"properties": {"password": {"pattern": "^[a-z]+$"}}}`
	for _, c := range []struct{ file, content, password, want string }{
		{template, `{{ fail "replicas must be 1" }}`, `Hunter2&Zq9@it'sX`, "replicas must be 1"},
		{template, `{{ fail (.Values.password | urlquery) }}`, `Hunter2&Zq9@it'sX`, "): (secret)"},
		{template, `{{ fail (.Values.password | trunc 7) }}`, `Hunter2&Zq9@it'sX`, template + leftOut},
		{template, `password: {{ .Values.password }}`, `*Hunter2&Zq9`, template + leftOut},
		{"values.schema.json", schema, `Hunter2&Zq9@it'sX`, "values.schema.json" + leftOut},
	} {
		got := look(t,
			withChart(kubetest.Start(t), map[string]string{c.file: c.content}, chart.Values{"password": c.password}))
		if !strings.Contains(got, c.want) || strings.Contains(got, "Hunter") {
			t.Errorf("%s: got %q, want %q", c.content, got, c.want)
		}
	}
}

func TestWhatHelmCannotRecordIsRefused(t *testing.T) {
	var random strings.Builder
	for random.Len() < 2<<20 {
		random.WriteString(rand.Text())
	}
	for value, refused := range map[string]bool{random.String(): true, strings.Repeat("a", 2<<20): false} {
		got := look(t, withChart(kubetest.Start(t), nil, chart.Values{"large": value}))
		if strings.Contains(got, "a Secret holds at most 1 MiB") != refused {
			t.Errorf("values that start with %.5s gave %q", value, got)
		}
	}
}

func TestChangedSecretsAreNoticed(t *testing.T) {
	server := kubetest.Start(t)
	record(t, server, "", chart.Merge(spec.Values, chart.Values{"password": "first"}))
	for _, c := range []struct {
		secret chart.Values
		want   bool
	}{{chart.Values{"password": "first"}, false}, {chart.Values{"password": "second"}, true}, {chart.Values{}, true}} {
		if got, err := withChart(server, nil, c.secret).SecretsChanged(t.Context()); err != nil || got != c.want {
			t.Errorf("%v gave %t, %v", c.secret, got, err)
		}
	}
}

func TestANewChartRevisionIsAnUpgradeThatThePlanMustShow(t *testing.T) {
	server := kubetest.Start(t)
	embedded := func(intent access.Intent, revision int) *Release {
		r := withChart(server, map[string]string{"notes": strconv.Itoa(revision)}, nil)
		r.Intent, r.ChartRevision = intent, revision
		return r
	}
	refresh := func(revision int) converge.Plan {
		_, plan, err := converge.ObserveAndCompare(t.Context(), embedded(access.Refresh, revision))
		assert.NilError(t, err)
		return plan
	}
	// This records no revision of the chart.
	_, _, err := converge.Run(t.Context(), embedded(access.Create, 0), converge.Options{})
	assert.NilError(t, err)
	assert.Check(t, is.Len(refresh(1).Findings, 0))

	shown := refresh(2)
	assert.DeepEqual(t, kubetest.FindingKinds(shown), []converge.FindingKind{FindingOldChart})
	_, _, err = converge.Run(t.Context(), embedded(access.Edit, 2), converge.Options{})
	assert.ErrorContains(t, err, "plan again")

	approved := converge.Options{Approved: shown.Approvals()}
	last, _, err := converge.Run(t.Context(), embedded(access.Repair, 2), approved)
	assert.NilError(t, err)
	assert.Equal(t, string(last.History.ChartFile("notes")), "2")
	assert.Equal(t, last.History.last().Labels["slipway/chart-revision"], "2")
	assert.Check(t, is.Len(refresh(2).Findings, 0))
	assert.Check(t, is.Len(refresh(1).Findings, 0), "an earlier provider would take the chart back")
}

func TestAnApplyWarnsOfWhatItHasKept(t *testing.T) {
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: app, name: x, %s}}"
	for _, intent := range []access.Intent{access.Edit, access.Delete} {
		server := kubetest.Start(t, fmt.Sprintf(claim, ourMarks))
		record(t, server, "---\n"+fmt.Sprintf(claim, ""), nil)
		r := withChart(server, nil, nil)
		r.Intent, r.Origin, r.WaitLimit = intent, "a chart without the claim", time.Minute
		_, last, err := converge.Run(t.Context(), r, converge.Options{})
		assert.NilError(t, err)
		assert.DeepEqual(t, kubetest.FindingKinds(last), []converge.FindingKind{ownership.FindingKept})
		assert.Check(t, !slices.Contains(kubetest.FindingKinds(r.Compare(Observed{})), ownership.FindingKept))
	}
}
