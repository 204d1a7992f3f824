package release

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/preview"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

// previewed is one revision of a chart whose Deployment has the annotation, beside more objects.
type previewed struct {
	annotation, more string
	values, secret   chart.Values
	secretVersion    int
}

func (p previewed) release(server *kubetest.Server, intent access.Intent) *Release {
	text := "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {metadata: " +
		"{annotations: {a: \"x" + p.annotation + "\"}}}}}\n---\n" + p.more
	r := withChart(server, map[string]string{"templates/all.yaml": text}, p.secret)
	r.Intent, r.Values, r.Origin = intent, p.values, fmt.Sprint(text, p.secretVersion)
	r.WaitLimit = time.Minute
	return r
}

func startPreviewServer(t *testing.T) *kubetest.Server {
	server := kubetest.Start(t)
	server.Serve("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: app}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: app}}")
	return server
}

// deploy runs Helm, and returns what a refresh then stores, and the objects in Helm's record.
func (p previewed) deploy(
	t *testing.T, server *kubetest.Server, intent access.Intent,
) (json.RawMessage, Component) {
	t.Helper()
	_, _, err := converge.Run(t.Context(), p.release(server, intent), converge.Options{})
	assert.NilError(t, err)
	refreshing := p.release(server, access.Refresh)
	observed, err := refreshing.Observe(t.Context())
	assert.NilError(t, err)
	return refreshing.Baseline(observed), Component{Observed: observed, release: refreshing}
}

func TestAnUpgradeDoesWhatItsPreviewSays(t *testing.T) {
	const (
		page     = "{apiVersion: v1, kind: ConfigMap, metadata: {name: page}, data: {a: 'x{{ .Values.a }}'}}"
		login    = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: {{ .Values.password }}}}"
		keepsKey = `{{ $key := dig "data" "a" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" "app" "key") }}` +
			"\n{apiVersion: v1, kind: Secret, metadata: {name: key}, data: {a: {{ $key }}}}\n---\n" + page
		rolls     = "roll Deployment app/web|update Deployment app/web"
		newPage   = "update ConfigMap app/page"
		ifChanged = "; only if a secret value that it uses has changed"
		unknown   = "unknown"
	)
	edited, password := chart.Values{"a": "b"}, chart.Values{"password": "hunter2-hunter2"}
	withValue := func(p previewed) [2]previewed {
		next := p
		next.values = edited
		return [2]previewed{p, next}
	}
	for name, c := range map[string]struct {
		change [2]previewed
		want   string
	}{
		"an unused value":         {withValue(previewed{}), ""},
		"a value in a ConfigMap":  {withValue(previewed{more: page}), newPage},
		"a value in the pods":     {withValue(previewed{annotation: "{{ .Values.a }}"}), rolls},
		"a new template":          {[2]previewed{{}, {more: page}}, "create ConfigMap app/page"},
		"a dropped template":      {[2]previewed{{more: page}, {}}, "delete ConfigMap app/page"},
		"the revision":            {withValue(previewed{annotation: "{{ .Release.Revision }}"}), rolls},
		"the capabilities":        {withValue(previewed{annotation: "{{ .Capabilities.KubeVersion }}"}), ""},
		"a random text":           {withValue(previewed{annotation: "{{ randAlphaNum 9 }}"}), rolls},
		"the time":                {withValue(previewed{annotation: "{{ now.UnixNano }}"}), rolls},
		"sorted keys":             {withValue(previewed{annotation: "{{ keys .Release | sortAlpha }}"}), ""},
		"a key that is looked up": {withValue(previewed{more: keepsKey}), newPage},
		"a secret that stays":     {withValue(previewed{more: page + "\n---\n" + login, secret: password}), newPage},
		"a secret that changes": {[2]previewed{
			{more: page + "\n---\n" + login, secret: password},
			{more: page + "\n---\n" + login, secret: chart.Values{"password": "another"}, secretVersion: 1},
		}, "update Secret app/login" + ifChanged},

		"a small random number": {withValue(previewed{annotation: "{{ randInt 0 2 }}"}), unknown},
		"unsorted keys":         {withValue(previewed{annotation: "{{ keys .Release }}"}), unknown},
		"another's object": {
			withValue(previewed{annotation: `{{ lookup "v1" "Secret" "app" "theirs" | len }}`}), unknown,
		},
		"a random name": {
			withValue(previewed{more: strings.Replace(page, "page", "a{{ randNumeric 12 }}", 1)}), unknown,
		},
		"a name from a secret": {
			withValue(previewed{more: strings.Replace(page, "page", "{{ .Values.password }}", 1), secret: password}),
			unknown,
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := startPreviewServer(t)
			from, to := c.change[0], c.change[1]
			stored, before := from.deploy(t, server, access.Create)
			impacts, known := Upgrade{
				From:          Settings{from.release(server, access.Edit).Spec, to.secret},
				To:            Settings{to.release(server, access.Edit).Spec, to.secret},
				SecretsChange: from.secretVersion != to.secretVersion,
				Baseline:      stored,
			}.Impact(t.Context())
			assert.Equal(t, known, c.want != unknown)
			if !known {
				return
			}
			assert.Equal(t, strings.Join(converge.ImpactLines(impacts), "|"), c.want)

			_, after := to.deploy(t, server, access.Edit)
			done := preview.Upgrade(preview.Summarize(before.release.objectsInEffect(before.Observed)),
				after.release.objectsInEffect(after.Observed))
			assert.Equal(t, strings.Join(converge.ImpactLines(done), "|"), strings.TrimSuffix(c.want, ifChanged))
		})
	}
}

func TestABaselineGivesNothingToGuessASecretBy(t *testing.T) {
	const usesSecret = "{{ .Values.password | sha256sum }}"
	const looksUp = `{{ lookup "v1" "Secret" "app" "theirs" | toJson | sha256sum }}`
	for _, revision := range []func(password string) previewed{
		func(password string) previewed {
			return previewed{annotation: usesSecret, secret: chart.Values{"password": password}}
		},
		func(string) previewed { return previewed{annotation: looksUp} },
	} {
		var baselines []string
		for _, password := range []string{"abcd", "wxyz"} {
			server := startPreviewServer(t)
			server.Put("{apiVersion: v1, kind: Secret, metadata: {namespace: app, name: theirs}, data: {a: " +
				password + "}}")
			stored, _ := revision(password).deploy(t, server, access.Create)
			assert.Assert(t, stored != nil)
			baselines = append(baselines, string(stored))
		}
		assert.Equal(t, baselines[0], baselines[1])
	}
}

func TestAReleaseThatCannotBeReadHasNoKnownImpact(t *testing.T) {
	server := startPreviewServer(t)
	previewed{}.deploy(t, server, access.Create)
	server.Fail("GET /api/v1/namespaces/app/secrets", http.StatusInternalServerError)
	r := previewed{}.release(server, access.Refresh)
	observed, err := r.Observe(t.Context())
	assert.NilError(t, err)
	upgrade := Upgrade{From: Settings{Spec: r.Spec}, To: Settings{Spec: r.Spec}, Baseline: r.Baseline(observed)}
	_, known := upgrade.Impact(t.Context())
	assert.Check(t, known, "the same settings make no revision")
	upgrade.To.Origin = "another"
	_, known = upgrade.Impact(t.Context())
	assert.Check(t, !known)
}

func TestWhatARunWithoutTheConfigurationExpectsOfHelm(t *testing.T) {
	server := startPreviewServer(t)
	lines := func(p previewed, intent access.Intent) []string {
		_, plan, err := converge.ObserveAndCompare(t.Context(), p.release(server, intent))
		assert.NilError(t, err)
		return converge.ImpactLines(plan.Impacts())
	}
	assert.DeepEqual(t, lines(previewed{}, access.Refresh), []string{"create release app/web"})
	previewed{}.deploy(t, server, access.Create)
	assert.DeepEqual(t, lines(previewed{}, access.Refresh), []string{})
	assert.DeepEqual(t, lines(previewed{annotation: "other"}, access.Refresh), []string{
		"roll Deployment app/web; only if the new revision changes its pods",
		"update release app/web; a new revision may change any of its objects",
	})
	assert.DeepEqual(t, lines(previewed{}, access.Delete), []string{"delete Deployment app/web"})
}
