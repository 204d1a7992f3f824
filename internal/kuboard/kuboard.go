// Package kuboard installs the Kuboard dashboard, as a Helm release of an embedded chart.
package kuboard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/backing"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
)

const (
	versionPath = "/kuboard-resources/version.json"
	// newestMinor is the last Kubernetes that Kuboard 3.5.2.9 lists.
	newestMinor = 33
	proofLimit  = time.Minute
	endpointFix = "check that endpoint leads to the web NodePort of a node, and that no firewall is in the way"
)

// Dashboard is the converge.System of one Kuboard.
type Dashboard struct {
	spec    Spec
	release *release.Release
	oldData backing.OldDataCheck
}

// New touches nothing. The chart is no part of the release's origin, so that a new provider restarts nothing.
func New(site access.Scope, spec Spec) *Dashboard {
	wanted := release.Spec{
		Name: spec.Name, Namespace: spec.Namespace, Origin: Kind, Values: spec.values(),
		CreateNamespace: true, Wait: true, WaitLimit: spec.WaitLimit, MaxHistory: 10,
	}
	if spec.Secrets != nil {
		wanted.Inputs = &release.Inputs{
			Chart:  func(context.Context) (*chart.Chart, error) { return embeddedChart() },
			Secret: spec.secretValues,
		}
	}
	oldData := backing.OldDataCheck{
		Site: site, Subject: wanted.Title(), Namespace: spec.Namespace, Secret: spec.Name,
		Spec: spec.Backing, Volumes: spec.volumes(), WaitLimit: spec.WaitLimit,
	}
	return &Dashboard{spec: spec, release: release.New(site, wanted), oldData: oldData}
}

// Observed adds to the release's observation.
type Observed struct {
	release.Observed
	// Nodes and KeptLayout are read before a new revision.
	Nodes      []corev1.Node
	KeptLayout string
	// OldData is looked for when that revision would generate the keys.
	OldData converge.Plan
	// Silence says why the endpoint does not answer. OnlyInside is set when it does, but only from the cluster's hosts.
	Silence    string
	OnlyInside bool
}

// Observe implements converge.System.
func (d *Dashboard) Observe(ctx context.Context) (o Observed, err error) {
	if o.Observed, err = d.release.Observe(ctx); err != nil {
		return o, err
	}
	if o.Candidate == nil {
		if d.release.Settled(o.Observed) {
			var silence error
			if o.OnlyInside, silence = d.ask(ctx); silence != nil {
				o.Silence = silence.Error()
			}
		}
		return o, nil
	}
	kept, err := objects.Secret(ctx, o.Client, d.spec.Namespace, d.spec.Name)
	if err != nil {
		return o, err
	}
	o.KeptLayout = kept.Annotations[backing.LayoutNote]
	if o.KeptLayout == "" && !o.History.Installed() {
		if o.OldData, err = d.oldData.Observe(ctx, o.Client); err != nil {
			return o, err
		}
	}
	if len(d.spec.Backing.Nodes) > 0 {
		o.Nodes, err = o.Client.Nodes(ctx)
	}
	return o, err
}

// SecretsChanged reports whether the secrets that are given differ from the deployed ones.
func (d *Dashboard) SecretsChanged(ctx context.Context) (bool, error) {
	return d.release.SecretsChanged(ctx)
}

// VersionWarning is empty for a Kubernetes that Kuboard lists.
func VersionWarning(kubernetes compat.Version) string {
	if !kubernetes.AtLeast(1, newestMinor+1) {
		return ""
	}
	return fmt.Sprintf(
		"Kuboard lists Kubernetes only up to 1.%d, and this cluster is %s",
		newestMinor,
		kubernetes.Tag(),
	)
}

// Compare implements converge.System.
func (d *Dashboard) Compare(o Observed) converge.Plan {
	plan := d.release.Compare(o.Observed)
	report := func(kind converge.Severity, text, next string) {
		plan.Report(converge.Finding{Subject: d.release.Title(), Severity: kind, Text: text, Next: next})
	}
	if d.release.Intent == access.Delete {
		if o.Problem == "" && !o.History.Installed() {
			plan.Report(backing.Farewell(d.release.Title(), Kind))
		}
		return plan
	}
	if warning := VersionWarning(o.Catalog.Version()); warning != "" {
		report(converge.Warning, warning, "")
	}
	if o.Candidate != nil {
		plan.Report(d.spec.Backing.Check(d.release.Title(), o.Nodes, o.KeptLayout)...)
		plan.Report(o.OldData.Findings...)
		plan.Stages = slices.Concat(o.OldData.Stages, plan.Stages)
	}
	switch {
	case o.Silence != "" && len(plan.Lines()) == 0:
		// A NodePort opens a moment after its pod is ready.
		report(converge.Repairable, "does not answer at "+d.spec.URL()+": "+o.Silence, endpointFix)
		plan.Then(
			converge.Step{
				Subject: d.release.Title(),
				Name:    "wait for " + d.spec.URL(),
				Next:    endpointFix,
				Do:      d.awaitAnswer,
			},
		)
	case o.OnlyInside:
		report(converge.Warning, "answers at "+d.spec.URL()+" from the cluster's hosts, but not from this machine", "")
	}
	return plan
}

// Prove implements converge.System: the dashboard answers at its endpoint.
func (d *Dashboard) Prove(ctx context.Context, last Observed, touched []string) error {
	return d.release.ProveAlso(ctx, last.Observed, touched, d.awaitAnswer)
}

// awaitAnswer waits until the dashboard answers.
// With several etcd members it wants a run of answers: a Service picks a member at random, and one may lag behind the others.
func (d *Dashboard) awaitAnswer(ctx context.Context) error {
	const answersPerFurtherMember, pause = 10, 250 * time.Millisecond
	wanted := 1 + answersPerFurtherMember*(d.spec.Backing.Members-1)
	return converge.Await(ctx, min(proofLimit, d.spec.WaitLimit), func(ctx context.Context) error {
		for i := range wanted {
			if i > 0 {
				time.Sleep(pause)
			}
			if _, err := d.ask(ctx); err != nil {
				return fmt.Errorf("GET %s%s: %w", d.spec.URL(), versionPath, err)
			}
		}
		return nil
	})
}

func (d *Dashboard) ask(ctx context.Context) (onlyInside bool, err error) {
	return d.release.Ask(
		ctx,
		access.Question{URL: d.spec.URL() + versionPath, Expected: "Kuboard's version", Accept: json.Valid},
	)
}
