package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// Member is the converge.System of one cluster's membership.
type Member struct {
	scope, hub access.Scope
	// hubRef is nil for a Karmada that Slipway did not install.
	hubRef   *karmada.Ref
	spec     Spec
	subject  access.Subject
	releases release.Components
}

// New touches nothing. The scope is the member, and hub is Karmada's own API.
func New(scope, hub access.Scope, spec Spec) *Member {
	ref := karmada.RefOf(hub.Target)
	if ref != nil && spec.Version.IsZero() {
		spec.Version = ref.Version
	}
	return &Member{scope: scope, hub: hub, hubRef: ref, spec: spec, subject: scope.About(spec.Name)}
}

// unknownMembership is that of an account which another tool has made.
const unknownMembership = "joined by another tool"

// Observed is one look at both APIs. What was not reached has its zero value.
type Observed struct {
	// UID identifies the member and its Karmada.
	UID string

	member, hub access.Session
	// own is the Cluster of this name, if there is one.
	own    *cluster
	others []cluster
	// membership says which Karmada the member is in, and under what name.
	membership string

	// Each of these is made of what the one before it has given.
	accounts, registration, credentials apply.ObservedGroup
	certificate                         tunnelCertificate
	agents                              release.Component
	// pullSecretsErr says why the hub's image pull Secrets cannot be copied.
	pullSecretsErr error
	// estimator is in the cluster that the hub runs in.
	estimator    release.Component
	unusedExtras apply.Removal

	// pathObserved is set when the request through the proxy was made. Broken is nil if it worked.
	pathObserved bool
	broken       *hop

	leftovers leftovers
}

func (m *Member) object() *unstructured.Unstructured {
	return kube.Named(kube.KarmadaCluster, "", m.spec.Name)
}

// Observe implements converge.System. A refresh always tries the path, and an apply once the agents are deployed.
func (m *Member) Observe(ctx context.Context) (Observed, error) {
	o, err := m.observeObjects(ctx)
	joined := err == nil && o.own != nil && o.accounts.Wanted != nil
	if joined && (m.scope.Intent == access.Refresh || m.spec.Mode == Push || o.agents.Running()) {
		o.pathObserved = true
		o.broken = m.observePath(ctx, o)
	}
	return o, cmp.Or(context.Cause(ctx), err)
}

// observeObjects reads no token of a member that may not be touched, since it may be another Karmada's.
func (m *Member) observeObjects(ctx context.Context) (o Observed, err error) {
	o = m.observeMembership(ctx)
	if m.scope.Intent == access.Delete {
		err = m.observeLeftovers(ctx, &o)
	} else if m.blockers(o) == nil && !o.terminating() {
		err = m.observeJoin(ctx, &o)
	}
	return o, cmp.Or(context.Cause(ctx), err)
}

func (o Observed) terminating() bool { return o.own != nil && o.own.DeletionTimestamp != nil }

func (m *Member) observeMembership(ctx context.Context) Observed {
	o := Observed{member: m.scope.Open(ctx), hub: m.hub.Open(ctx)}
	o.UID = o.member.UID + "/" + o.hub.UID
	if o.member.Problem == "" {
		account, err := o.member.Get(ctx, kube.Named(serviceAccountKind, clusterNamespace, impersonator))
		if err != nil {
			o.member.Fail("its accounts cannot be read", err)
		} else if account != nil {
			o.membership = cmp.Or(account.GetAnnotations()[membershipAnnotation], unknownMembership)
		}
	}
	if o.hub.Problem == "" && !o.hub.Catalog.IsKarmada() {
		o.hub.Problem = "cluster.karmada.io is not served"
		o.hub.Next = "check that karmada names Karmada's own API and not the cluster that it runs in, and that " +
			karmada.AggregatedAPIServer + " is up"
	}
	if o.hub.Problem != "" {
		return o
	}
	all, err := o.hub.List(ctx, kube.KarmadaCluster, "")
	if err != nil {
		o.hub.Fail("its clusters cannot be listed", err)
	}
	for _, object := range all {
		if found := kube.As[cluster](object.Object); found.Name == m.spec.Name {
			o.own = &found
		} else {
			o.others = append(o.others, found)
		}
	}
	return o
}

var serviceAccountKind = corev1.SchemeGroupVersion.WithKind("ServiceAccount")

// Compare implements converge.System.
func (m *Member) Compare(o Observed) converge.Plan {
	if m.scope.Intent == access.Delete {
		return converge.PlanPhases(destroyPhases, input{m, o})
	}
	return converge.PlanPhases(phases, input{m, o})
}

// Prove implements converge.System. The last observation has made the request through the proxy.
// After a change that answer may have come through a pod on its way out, so it is asked again once the agents are up.
// Only then is the member marked as this state's.
func (m *Member) Prove(ctx context.Context, last Observed, touched []string) error {
	if err := app.CheckNoDriftLeft(m.Compare(last), touched); err != nil {
		return err
	}
	if mustRevokeTunnel(input{m, last}) {
		step := m.revokeStep()
		if err := converge.Substep(ctx, step.Name, step.Do); err != nil {
			return fmt.Errorf("%s: %w", step.Name, err)
		}
	}
	works := judgesPath(input{m, last})
	if works && m.spec.Mode != Push && (len(touched) > 0 || m.scope.Intent.IsChange()) {
		if err := m.ladder(last).Climb(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(last.agents.Prove(ctx, touched), last.estimator.Prove(ctx, touched)); err != nil || !works {
		return err
	}
	annotations := map[string]*string{ownerAnnotation: &m.scope.Owner, settingsAnnotation: new(m.spec.digest())}
	return apply.SetMetadata(ctx, last.hub.API, m.object(), apply.Metadata{Annotations: annotations})
}

func (m *Member) karmadaURL(o Observed) string {
	return cmp.Or(m.spec.KarmadaEndpoint, m.hub.Endpoint(o.hub.Client))
}

// connectOuter connects to the cluster that a hub of Slipway's runs in.
func (m *Member) connectOuter(ctx context.Context) (*kube.Client, error) {
	return m.hub.Outer().Connect(ctx, m.hub.Connector)
}
