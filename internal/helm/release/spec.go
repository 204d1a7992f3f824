// Package release installs and watches Helm releases. It renders and checks first, puts CRDs before all else,
// and finds drift in the live objects. Start at phases.go.
package release

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Kind is the resource's type.
const Kind = "slipway_helm_release"

// Spec is a release as it is wanted.
type Spec struct {
	Name, Namespace string
	// Origin is anything that changes when the chart does, or the secret values.
	Origin string
	Values chart.Values
	// ChartRevision counts the changes to a chart that is embedded in the provider, from 1. It is 0 for any other.
	// A release with a lower one has drift, whose repair is an upgrade.
	ChartRevision int

	// Chart and Secret are called only by a run that has the configuration.
	Chart func(context.Context) (*chart.Chart, error)
	// Secret, if set, gives the values that must show nowhere. Previous holds all values of the last revision.
	Secret func(ctx context.Context, client *kube.Client, previous chart.Values) (chart.Values, error)
	// PostRender, if set, changes an object of the chart where no value reaches. It gets the secret values too.
	PostRender func(object *unstructured.Unstructured, values chart.Values) error
	// PostRenderCommand, if set, is the user's program that changes the manifest, with its arguments.
	// Origin must change with it.
	PostRenderCommand []string

	// Proof, if set, runs once the objects of a release that waits are ready, in an apply that has changed it.
	Proof func(ctx context.Context, client *kube.Client, objects []*unstructured.Unstructured) error

	// Imported is set until the first apply after an import, when state has no settings to judge by.
	Imported bool

	CreateNamespace, Wait, Hooks, SkipCRDs bool
	// RollbackOnFailure undoes an install or an upgrade that has failed.
	RollbackOnFailure bool
	// WaitLimit bounds the wait for readiness, and that for each hook.
	WaitLimit  time.Duration
	MaxHistory int
	Ignore     []Ignore
}

// Ignore exempts fields from drift. Empty parts match any object; no fields means all of it.
type Ignore struct {
	Kind, Namespace, Name string
	Fields                []string
}

func (i Ignore) matches(object *unstructured.Unstructured) bool {
	fits := func(pattern, value string) bool { return pattern == "" || pattern == value }
	return fits(i.Kind, object.GetKind()) && fits(i.Namespace, object.GetNamespace()) && fits(i.Name, object.GetName())
}

// Title names the release.
func (s Spec) Title() string { return s.Namespace + "/" + s.Name }

// digest sums up what a revision is made from, with no secret. It is stored, so its form must not change.
func (s Spec) digest() string {
	encoded, _ := json.Marshal(chart.Merge(nil, s.Values)) // They were read from JSON.
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %t %s", s.Origin, s.SkipCRDs, encoded)))
}

// CheckName refuses what Helm does not take as the name of a release.
func CheckName(name string) error { return chartutil.ValidateReleaseName(name) }
