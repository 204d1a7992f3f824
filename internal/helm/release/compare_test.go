package release

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	helm "helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

var (
	now  = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	spec = Spec{
		Name:            "web",
		Namespace:       "app",
		Origin:          "chart",
		Values:          chart.Values{"replicas": 2.0},
		CreateNamespace: true,
	}
)

func objects(t *testing.T, text string) []*unstructured.Unstructured {
	t.Helper()
	parsed, err := kube.Objects([]byte(text))
	assert.NilError(t, err)
	return parsed
}

// serving has the kinds of the objects.
func serving(objects ...*unstructured.Unstructured) kube.Catalog {
	catalog := kube.Catalog{GitVersion: "v1.34.3", Kinds: map[schema.GroupVersionKind]kube.Resource{}}
	for _, object := range objects {
		catalog.Kinds[object.GroupVersionKind()] = kube.Resource{}
	}
	return catalog
}

// history has revisions of ours, of which the last gets the labels.
func history(labels map[string]string, statuses ...helm.Status) (h History) {
	for i, status := range statuses {
		h = append(h, &helm.Release{
			Version: i + 1,
			Labels:  spec.labels(i + 1),
			Info:    &helm.Info{Status: status, LastDeployed: helmtime.Time{Time: now}},
		})
	}
	for key, value := range labels {
		h.last().Labels[key] = value
	}
	return h
}

// summary has a line for each finding, with ! for a refusal, ~ for an unrepairable one and ? for a warning,
// and then for each stage.
func summary(plan converge.Plan) string {
	var lines []string
	marks := map[converge.Severity]string{
		converge.Repairable: "", converge.Refusal: "!", converge.Unrepairable: "~", converge.Warning: "?",
	}
	for _, f := range plan.WithSeverity(slices.Collect(maps.Keys(marks))...) {
		lines = append(lines, marks[f.Severity]+f.Line())
	}
	return strings.ReplaceAll(strings.Join(append(lines, plan.StepNames()...), "\n"), "app/web: ", "")
}

func TestTheDigestOfSettingsKeepsItsForm(t *testing.T) {
	if got := spec.digest(); got != "7fe86242fda85b28d220137c9ca8fcd3" {
		t.Errorf("the digest is %s: every deployed release would be upgraded", got)
	}
}

func TestCompareRevisions(t *testing.T) {
	const deployed, failed = helm.StatusDeployed, helm.StatusFailed
	theirs, byHelm := map[string]string{access.OwnerLabel: "them"}, map[string]string{revisionLabel: "0"}
	seen := func(h History) Observed { return Observed{At: now, History: h} }
	due := func(h History) Observed { return Observed{At: now, History: h, Candidate: &Candidate{}} }
	late := due(history(byHelm, deployed, helm.StatusPendingUpgrade))
	late.At = now.Add(abandonedAfter)
	for name, c := range map[string]struct {
		intent   access.Intent
		observed Observed
		want     string
	}{
		"an untouched release": {access.Repair, seen(history(nil, deployed)), ""},
		"an API error is not a deletion": {
			access.Repair, Observed{Session: access.Session{Problem: "timeout"}}, "~timeout",
		},
		"and stops a destroy": {
			access.Delete, Observed{Session: access.Session{Problem: "timeout"}}, "!timeout",
		},
		"a failed install is installed again, with its hooks": {
			access.Create, due(history(nil, failed)), "revision 1 has failed\ninstall",
		},
		"a failed upgrade is upgraded": {
			access.Edit, due(history(nil, deployed, failed)), "revision 2 has failed\nupgrade",
		},
		"our own pending revision is closed": {
			access.Create, due(history(nil, helm.StatusPendingInstall)),
			"revision 1 was left pending-install\nclose the interrupted revision\ninstall",
		},
		"someone else's is waited for": {
			access.Edit, due(history(byHelm, deployed, helm.StatusPendingUpgrade)),
			"!revision 2 is pending-upgrade: another Helm command may be at work",
		},
		"but not for ever": {
			access.Edit, late, "revision 2 was left pending-upgrade\nclose the interrupted revision\nupgrade",
		},
		"a cut uninstall is called off": {
			access.Repair, due(history(nil, helm.StatusUninstalling)),
			"revision 1 was left uninstalling\ncall the uninstall off",
		},
		"a failed rollback is upgraded": {
			access.Repair, due(history(nil, helm.StatusSuperseded, failed)), "revision 2 has failed\nupgrade",
		},
		"rule 2: the same settings adopt": {access.Create, seen(history(theirs, deployed)), ""},
		"rule 2: a former owner deletes not": {
			access.Delete, seen(history(theirs, deployed)), "?is left alone, since another resource has adopted it",
		},
		"rule 2: nor upgrades": {
			access.Edit, due(history(theirs, deployed)), "!has been adopted by another resource",
		},
		"rule 2: other settings do not adopt": {
			access.Create, due(history(map[string]string{access.OwnerLabel: "them", settingsLabel: "other"}, deployed)),
			"!exists already, with other settings, and belongs to another resource",
		},
	} {
		if got := summary(New(access.Scope{Owner: "us", Intent: c.intent}, spec).Compare(c.observed)); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

func TestCompareObjects(t *testing.T) {
	all := objects(t,
		"{apiVersion: batch/v1, kind: Job, metadata: {name: j}}\n---\n{apiVersion: v1, kind: Pod, metadata: {name: "+
			"p}}\n---\n"+
			"{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {meta.helm.sh/release-name: b, "+
			"meta.helm.sh/release-namespace: a}}}")
	job, pod, taken := all[0], all[1], all[2]
	edited := []apply.Change{{Field: "spec.x", Text: "has been changed"}}
	for want, object := range map[string]Object{
		"":                                {Difference: apply.Difference{Wanted: job}},
		"Pod p: is missing\nrepair Pod p": {Difference: apply.Difference{Wanted: pod}},
		"~Pod p: cannot be read: timeout": {Difference: apply.Difference{Wanted: pod, Unreadable: "timeout"}},
		"~Pod p: now belongs to the Helm release a/b": {
			Difference: apply.Difference{Wanted: pod, Live: taken, Changes: edited},
		},
		"Pod p: spec.x has been changed\nrepair Pod p": {
			Difference: apply.Difference{Wanted: pod, Live: pod, Changes: edited}, Unready: "it follows", Excused: true,
		},
		"Pod p: is not ready (Pending)\nPod p: spec.x has been changed\nrepair Pod p": {
			Difference: apply.Difference{Wanted: pod, Live: pod, Changes: edited}, Unready: "Pending",
		},
		"Pod p: is not ready (Pending)\nwait until it is ready": {
			Difference: apply.Difference{Wanted: pod, Live: pod}, Unready: "Pending",
		},
	} {
		observed := Observed{
			Session: access.Session{API: kube.API{Catalog: serving(all...)}},
			History: history(nil, helm.StatusDeployed),
			Objects: []Object{object},
		}
		if got := summary(New(access.Scope{}, spec).Compare(observed)); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
