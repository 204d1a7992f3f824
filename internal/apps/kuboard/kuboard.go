// Package kuboard installs the Kuboard dashboard, as a Helm release of an embedded chart. Start at phases.go.
package kuboard

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
)

const (
	versionPath = "/kuboard-resources/version.json"
	proofLimit  = time.Minute
)

// Dashboard is the converge.System of one Kuboard.
type Dashboard struct {
	spec    Spec
	release *release.Release
	backups *etcdbackup.Backups
}

// New touches nothing.
func New(scope access.Scope, spec Spec) *Dashboard {
	return &Dashboard{
		spec:    spec,
		release: release.New(scope, spec.release()),
		backups: etcdbackup.New(scope, spec.backups()),
	}
}

func (s Spec) release() release.Spec {
	return release.Spec{
		Name: s.Name, Namespace: s.Namespace, Origin: Kind, Values: s.values(),
		Chart: embeddedChart, ChartRevision: chartRevision + etcdchart.Revision - 1, Secret: s.secretValues,
		CreateNamespace: true, Wait: true, WaitLimit: s.WaitLimit, MaxHistory: 10,
	}
}

// Observed adds to the release's observation.
type Observed struct {
	release.Observed
	// nodes and keptLayout are read before a new revision, and oldData if that would generate the keys.
	nodes      []corev1.Node
	keptLayout string
	oldData    etcdchart.OldData
	// endpoint is probed when the release is deployed.
	endpoint app.ProbeResult
	// backups are observed if the release may be touched.
	backups etcdbackup.Observed
}

// Observe implements converge.System.
func (d *Dashboard) Observe(ctx context.Context) (o Observed, err error) {
	if o.Observed, err = d.release.Observe(ctx); err != nil {
		return o, err
	}
	if d.release.MayTouch(o.Observed) {
		if o.backups, err = d.backups.Observe(ctx, o.Session, checkSnapshot); err != nil {
			return o, err
		}
	}
	if o.Candidate == nil {
		if d.release.Deployed(o.Observed) && !o.backups.IsRestoring() {
			o.endpoint = d.probe(ctx)
		}
		return o, nil
	}
	kept, err := o.Client.Secret(ctx, d.spec.Namespace, d.spec.Name)
	if err != nil {
		return o, err
	}
	o.keptLayout = kept.Annotations[etcdchart.LayoutAnnotation]
	if o.keptLayout == "" && !o.History.Installed() {
		check := etcdchart.OldDataCheck{
			Scope: d.release.Scope, Subject: d.release.Title(), Namespace: d.spec.Namespace, Secret: d.spec.Name,
			Spec: d.spec.Storage, Volumes: d.spec.volumes(), WaitLimit: d.spec.WaitLimit,
		}
		if o.oldData, err = check.Observe(ctx, o.Client); err != nil {
			return o, err
		}
	}
	if len(d.spec.Storage.Nodes) > 0 {
		o.nodes, err = o.Client.Nodes(ctx)
	}
	return o, err
}

// Compare implements converge.System.
func (d *Dashboard) Compare(o Observed) converge.Plan {
	return converge.PlanPhases(phases, input{Observed: o, dashboard: d, subject: d.release.About(d.release.Title())})
}

// Prove implements converge.System: the dashboard answers at its endpoint.
func (d *Dashboard) Prove(ctx context.Context, last Observed, touched []string) error {
	if err := d.release.ProveAlso(ctx, last.Observed, touched, d.awaitAnswer); err != nil {
		return err
	}
	return last.backups.Prove(ctx, touched)
}

// SecretsChanged reports whether the secrets that are given differ from the deployed ones.
func (d *Dashboard) SecretsChanged(ctx context.Context) (bool, error) {
	return d.release.SecretsChanged(ctx)
}

// awaitAnswer waits until the dashboard gives a run of answers.
// Just after its pods start, one request may reach etcd and the next one not.
// More members need a longer run: a Service picks one at random, and it may lag behind the others.
func (d *Dashboard) awaitAnswer(ctx context.Context) error {
	const answersPerMember, pause = 10, 250 * time.Millisecond
	wanted := answersPerMember * d.spec.Storage.Members
	return converge.Await(ctx, min(proofLimit, d.spec.WaitLimit), func(ctx context.Context) error {
		for i := range wanted {
			if i > 0 {
				time.Sleep(pause)
			}
			if err := d.probe(ctx).Err; err != nil {
				return fmt.Errorf("GET %s%s: %w", d.spec.URL(), versionPath, err)
			}
		}
		return nil
	})
}

func (d *Dashboard) probe(ctx context.Context) app.ProbeResult {
	probe := app.HTTPProbe{URL: d.spec.URL() + versionPath, Expected: "Kuboard's version", Accept: json.Valid}
	return probe.Probe(ctx, d.release.Scope)
}
