package kubecube

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// KubeCube is the converge.System of a pivot, or of a member.
type KubeCube struct {
	scope access.Scope
	// pivot is nil on the pivot itself.
	pivot    *access.Scope
	spec     Spec
	subject  access.Subject
	releases release.Components
	// began is when this plan or apply began.
	began time.Time
}

// New touches nothing.
func New(scope access.Scope, pivot *access.Scope, spec Spec) *KubeCube {
	return &KubeCube{scope: scope, pivot: pivot, spec: spec, subject: scope.About(spec.Name), began: time.Now()}
}

// Observed is one look at both clusters, which on the pivot are the same. What was not reached has its zero value.
type Observed struct {
	// UID identifies both clusters.
	UID string

	local, pivot access.Session
	localAccount string
	// nameHolder is the UID of the cluster that has this name on the pivot.
	nameHolder  string
	credentials credentials
	release     release.Component
	// services are all of the pivot's. They are read before a new revision there.
	services []corev1.Service
	// ownAccount is in this cluster, and wardenAccount in the pivot.
	ownAccount, wardenAccount apply.ObservedGroup
	registration              *cluster
	// oldWebhooks are read before an upgrade or a destroy, and the rest while the release runs.
	oldWebhooks apply.Removal
	webhooks    apply.ObservedGroup
	noHeartbeat error
	console     app.ProbeResult

	leftovers leftovers
}

// Observe implements converge.System.
func (k *KubeCube) Observe(ctx context.Context) (o Observed, err error) {
	o.local = k.scope.Open(ctx)
	o.pivot = o.local
	if k.pivot != nil {
		o.pivot = k.pivot.Open(ctx)
	}
	o.UID = o.local.UID + "/" + o.pivot.UID
	if o.local.Problem == "" {
		name, err := k.localAccountName(ctx, o)
		if err != nil {
			o.local.Fail("its accounts cannot be read", err)
		}
		o.localAccount = name
	}
	if k.scope.Intent == access.Delete {
		err = k.observeLeftovers(ctx, &o)
	} else if o.local.Problem == "" && o.pivot.Problem == "" {
		err = k.observeInstallation(ctx, &o)
	}
	return o, cmp.Or(context.Cause(ctx), err)
}

// observeInstallation stops at what belongs to another cluster or another state.
func (k *KubeCube) observeInstallation(ctx context.Context, o *Observed) (err error) {
	if k.pivot != nil {
		if o.nameHolder, err = k.readNameHolder(ctx, *o); err != nil {
			return err
		}
	}
	if k.conflicts(*o) != nil {
		return nil
	}
	if o.credentials, err = k.readCredentials(ctx, *o); err != nil || o.pivotLacksKeys() {
		return err
	}
	o.release, err = k.releases.Observe(ctx, k.scope, o.local, k.release(o.credentials))
	if err != nil || o.release.AdoptedByAnother() {
		return err
	}
	if newPivotRevision(input{k, *o}) {
		if o.services, err = listServices(ctx, o.local.Client); err != nil {
			return err
		}
	}
	if o.ownAccount, err = k.adminAccount(*o, o.localAccount).Observe(ctx); err != nil {
		return err
	}
	if k.pivot != nil {
		if o.wardenAccount, err = k.wardenAccount(*o).Observe(ctx); err != nil {
			return err
		}
	}
	if o.registration, err = k.readRegistration(ctx, *o); err != nil {
		return err
	}
	webhooks, err := k.webhooks(ctx, *o)
	switch {
	case err != nil:
	case o.release.Candidate != nil:
		o.oldWebhooks, err = apply.ObserveRemoval(ctx, webhooks)
	case o.release.Running():
		o.webhooks, err = webhooks.Observe(ctx)
		o.noHeartbeat = errors.Unwrap(converge.Await(ctx, freshFor/2, k.heartbeatCheck(*o)))
		if k.pivot == nil && o.noHeartbeat == nil {
			o.console = k.probeConsole(ctx)
		}
	}
	return err
}

func (o Observed) pivotLacksKeys() bool {
	return o.credentials.pivotKeys != nil && o.credentials.pivotKeys.JWT == ""
}

// endpoints are the URLs at which pods reach the two APIs.
func (k *KubeCube) endpoints(o Observed) (local, pivot string) {
	if o.local.Problem == "" {
		local = cmp.Or(k.spec.Endpoint, k.scope.Endpoint(o.local.Client))
	}
	if k.pivot == nil {
		return local, local
	}
	return local, cmp.Or(k.spec.PivotEndpoint, k.pivot.Endpoint(o.pivot.Client))
}

func (k *KubeCube) probeConsole(ctx context.Context) app.ProbeResult {
	notEmpty := func(body []byte) bool { return len(body) > 0 }
	probe := app.HTTPProbe{URL: ConsoleURL(k.spec.Address) + "/", Expected: "a page", Accept: notEmpty}
	return probe.Probe(ctx, k.scope)
}

// Compare implements converge.System.
func (k *KubeCube) Compare(o Observed) converge.Plan {
	if k.scope.Intent == access.Delete {
		return converge.PlanPhases(destroyPhases, input{k, o})
	}
	return converge.PlanPhases(phases, input{k, o})
}

// Prove implements converge.System. After a change it wants a new heartbeat. The release's own proof comes last.
func (k *KubeCube) Prove(ctx context.Context, last Observed, touched []string) error {
	if err := app.CheckNoDriftLeft(k.Compare(last), touched); err != nil {
		return err
	}
	changed := len(touched) > 0 || k.scope.Intent.IsChange()
	if changed && last.release.Running() && last.registration != nil {
		if err := k.proveHeartbeat(ctx, last); err != nil {
			return err
		}
	}
	return last.release.Prove(ctx, touched)
}
