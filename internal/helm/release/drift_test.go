package release

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func planOf(t *testing.T, r *Release) converge.Plan {
	t.Helper()
	_, plan, err := converge.ObserveAndCompare(t.Context(), r)
	assert.NilError(t, err)
	return plan
}

func TestAnEditHidesNoOtherCauseOfUnreadiness(t *testing.T) {
	const set = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: app, name: web, uid: set, " +
		ourMarks + "}, spec: {selector: {matchLabels: {app: web}}, " +
		"template: {spec: {containers: [{name: web, image: %s}]}}}}"
	const pod = "{apiVersion: v1, kind: Pod, metadata: {namespace: app, name: p, labels: {app: web}, " +
		"creationTimestamp: %q, ownerReferences: [{controller: true, uid: set}]}, " +
		"status: {containerStatuses: [{name: web, state: {waiting: {reason: %s}}}]}}"
	const edit = "spec.template.spec.containers[web].image is other, want web"
	for _, c := range []struct {
		image, reason string
		age           time.Duration
		want          []string
	}{
		{"other", "CrashLoopBackOff", 0, []string{"is not ready (a pod: CrashLoopBackOff)", edit}},
		{"other", "ContainerCreating", time.Hour, []string{"is not ready (a pod: ContainerCreating)", edit}},
		{"other", "ImagePullBackOff", time.Hour, []string{edit}},
		{"web", "ImagePullBackOff", 0, []string{"is not ready (a pod: ImagePullBackOff)"}},
		{"web", "ContainerCreating", 0, nil},
	} {
		created := time.Now().Add(-c.age).Format(time.RFC3339)
		server := kubetest.Start(t, fmt.Sprintf(set, c.image), fmt.Sprintf(pod, created, c.reason))
		record(t, server, fmt.Sprintf(set, "web"), nil)
		r := New(scopeAt(server, access.Refresh), spec)
		r.Wait = true
		plan := planOf(t, r)
		var got []string
		for _, finding := range plan.WithSeverity(converge.Repairable) {
			got = append(got, finding.Text)
		}
		assert.Check(t, is.DeepEqual(got, c.want), "%+v", c)
		assert.Check(t, !plan.Idle(), "an apply must repair it, or wait for it")
	}
}

func TestALineShowsNoPartOfASecretValue(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: app, name: x, " + ourMarks + "}, " +
		"data: {%s}}"
	server := kubetest.Start(t, fmt.Sprintf(configMap, "a: one, b: two, c: three, d: debug"))
	record(t, server, fmt.Sprintf(configMap, "a: swordfish, b: sword, c: abc, d: info"),
		chart.Merge(spec.Values, chart.Values{"long": "swordfish", "short": "abc"}))
	plan := planOf(t, New(scopeAt(server, access.Refresh), spec))
	assert.Equal(t, strings.ReplaceAll(strings.Join(plan.Lines(), "; "), "ConfigMap app/x: ", ""),
		"data.a has been changed; data.b has been changed; data.c has been changed; data.d is debug, want info")
	assert.DeepEqual(t, converge.ImpactLines(plan.Impacts()), []string{"update ConfigMap app/x"})
}

func TestAnObjectThatIsNamedAfterASecretValueIsNotNamed(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: app, name: webshop-swordfish}}"
	server := kubetest.Start(t)
	server.Serve(configMap)
	secret := chart.Values{"user": "webshop", "password": "swordfish"}
	record(t, server, configMap, chart.Merge(spec.Values, secret))
	r := New(scopeAt(server, access.Refresh), spec)
	plan := planOf(t, r)
	lines := append(plan.Lines(), converge.ImpactLines(plan.Impacts())...)
	assert.Assert(t, is.Len(lines, 2))
	assert.Check(t, !strings.Contains(strings.Join(lines, " "), "swordfish"), lines)

	r.Name = "webshop"
	named := converge.Report(r.About("ConfigMap app/webshop").Drift(FindingUnready, "is gone"))
	r.redactPlan(&named, secret)
	assert.DeepEqual(t, named.Lines(), []string{"ConfigMap app/webshop: is gone"})
}

func TestAClaimWithOtherImmutableFieldsIsOnlyNamed(t *testing.T) {
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: app, name: x, " +
		ourMarks + "}, spec: {storageClassName: %s}}"
	server := kubetest.Start(t, fmt.Sprintf(claim, "slow"))
	server.Immutable("spec.storageClassName")
	record(t, server, fmt.Sprintf(claim, "fast"), nil)
	assert.Equal(t, look(t, New(scopeAt(server, access.Refresh), spec)),
		"~PersistentVolumeClaim app/x: spec.storageClassName is slow, want fast, and is immutable")
}

func TestAnUpgradeThatAnImmutableFieldRejects(t *testing.T) {
	const class = "apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: x, " + ourMarks + "}\n" +
		"reclaimPolicy: %s"
	const hook = "apiVersion: v1\nkind: Pod\nmetadata: {namespace: app, name: h, annotations: " +
		"{helm.sh/hook: pre-upgrade}}\nspec: {containers: [{args: [%s]}]}"
	const line = "StorageClass x: reclaimPolicy is Delete, want Retain, and is immutable, so the upgrade would fail"
	for _, c := range []struct {
		name, live, next, hook string
		refusal, warning       string
		replaced               bool
	}{
		{name: "is refused", live: "Delete", next: "Retain", hook: "migrate", refusal: line},
		{
			name: "is warned of, if a hook may delete the object", live: "Delete", next: "Retain", hook: "delete",
			warning: line + ", unless a hook deletes the object first",
		},
		{name: "first replaces an object that someone made again", live: "Retain", next: "Delete", replaced: true},
		{name: "is none, if the values follow that object", live: "Retain", next: "Retain"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := kubetest.Start(t, fmt.Sprintf(class, c.live))
			server.Serve(fmt.Sprintf(hook, ""))
			server.Immutable("reclaimPolicy")
			record(t, server, fmt.Sprintf(class, "Delete"), nil)
			r := withChart(server, map[string]string{
				"templates/class.yaml": fmt.Sprintf(class, c.next), "templates/hook.yaml": fmt.Sprintf(hook, c.hook),
			}, nil)
			r.Intent, r.Origin, r.Hooks = access.Edit, "the next chart", true
			plan := planOf(t, r)
			lines := func(severity converge.Severity) (text string) {
				for _, finding := range plan.WithSeverity(severity) {
					text += finding.Line()
				}
				return text
			}
			assert.Equal(t, lines(converge.Refusal), c.refusal)
			assert.Equal(t, lines(converge.Warning), c.warning)
			impact := strings.Join(converge.ImpactLines(plan.Impacts()), "\n")
			assert.Equal(t, strings.Contains(impact, "replace StorageClass x"), c.replaced)
		})
	}
}

func TestOnlyAClusterThatDoesNotAnswerMayBeTakenOutOfState(t *testing.T) {
	const records = "GET /api/v1/namespaces/app/secrets"
	next := func(server *kubetest.Server) string {
		return planOf(t, New(scopeAt(server, access.Refresh), spec)).Findings[0].Next
	}
	server := kubetest.Start(t)
	for status, advised := range map[int]bool{
		http.StatusForbidden: false, http.StatusUnauthorized: false, http.StatusBadGateway: true,
	} {
		server.Fail(records, status)
		assert.Check(t, is.Equal(strings.Contains(next(server), "state rm"), advised), "with the status %d", status)
	}
	server.Deny(records, `list resource "secrets" in API group "" in the namespace "app"`)
	assert.Equal(t, next(server), "give the credentials the right to list secrets in the namespace app")
}
