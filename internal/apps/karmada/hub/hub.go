package hub

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// Hub is the converge.System of one Karmada control plane.
type Hub struct {
	// scope is the outer cluster, which Karmada runs in.
	scope    access.Scope
	spec     Spec
	subject  access.Subject
	releases release.Components
	backups  *etcdbackup.Backups
	// loadedCRDs caches the result of definitions.
	loadedCRDs []byte
}

// New touches nothing. The scope is the cluster that Karmada runs in.
func New(scope access.Scope, spec Spec) *Hub {
	subject := scope.About(spec.Namespace + "/karmada")
	return &Hub{scope: scope, spec: spec, subject: subject, backups: etcdbackup.New(scope, spec.backups())}
}

// Observed is one look at a hub. What was not reached has its zero value.
type Observed struct {
	// Session is with the outer cluster.
	access.Session

	at      time.Time
	secrets secrets
	// releases are filed by the name of their stage. Adopted is one that another state has adopted.
	releases map[string]release.Component
	adopted  release.Component

	backups            etcdbackup.Observed
	unusedCertificates apply.Removal

	// These are read in a create and an edit.
	crdsErr, pullSecretsErr error
	nodes                   []corev1.Node
	oldData                 etcdchart.OldData

	// inner is the session with Karmada's own API. It is opened once the servers run.
	inner   access.Session
	baseErr error
	// answer is asked for once all releases run.
	answer app.ProbeResult

	leftovers leftovers
}

// Observe implements converge.System.
func (h *Hub) Observe(ctx context.Context) (o Observed, err error) {
	o = Observed{Session: h.scope.Open(ctx), at: time.Now(), releases: map[string]release.Component{}}
	if o.Problem != "" {
		return o, context.Cause(ctx)
	}
	if o.secrets, err = readSecrets(ctx, o.Client, h.spec.Namespace); err != nil {
		o.Fail("its Secrets cannot be read", err)
		return o, context.Cause(ctx)
	}
	for _, st := range slices.Concat(coreStages, optionStages) {
		component, err := h.releases.ObserveOptional(ctx, h.scope, o.Session, h.optionalRelease(st, o.secrets))
		if err != nil || component.AdoptedByAnother() {
			o.adopted = component
			return o, err
		}
		o.releases[st.name] = component
	}
	if o.backups, err = h.backups.Observe(ctx, o.Session, h.spec.snapshotCheck(o.secrets)); err != nil {
		return o, err
	}
	if o.unusedCertificates, err = h.observeUnusedCertificates(ctx, o); err != nil {
		return o, err
	}
	if h.scope.Intent == access.Delete {
		o.leftovers = h.observeLeftovers(ctx, o)
		return o, context.Cause(ctx)
	}
	if h.scope.Intent.IsChange() {
		if err := h.observePreflight(ctx, &o); err != nil {
			return o, err
		}
	}
	if o.backups.IsRestoring() {
		return o, context.Cause(ctx)
	}
	if o.crdsErr == nil && o.running(etcd, apiServer, aggregated) {
		if err := h.observeInner(ctx, &o); err != nil {
			return o, err
		}
	}
	if o.running(base, controllers) {
		o.answer = h.probe(ctx, o)
	}
	return o, context.Cause(ctx)
}

func (o Observed) running(stages ...stage) bool {
	return !slices.ContainsFunc(stages, func(st stage) bool { return !o.releases[st.name].Running() })
}

func (h *Hub) release(st stage, keys secrets) release.Spec {
	return release.Spec{
		Name: st.name, Namespace: h.spec.Namespace, Origin: Kind, Values: h.spec.values(st, keys),
		Chart:           func(ctx context.Context) (*chart.Chart, error) { return h.chart(ctx, st) },
		ChartRevision:   h.spec.chartRevision(st),
		CreateNamespace: true, Wait: true, WaitLimit: h.spec.WaitLimit, MaxHistory: 5,
	}
}

func (h *Hub) optionalRelease(st stage, keys secrets) release.Optional {
	return release.Optional{Spec: h.release(st, keys), Wanted: st.wanted(h.spec)}
}

func (h *Hub) observePreflight(ctx context.Context, o *Observed) (err error) {
	_, o.pullSecretsErr = h.spec.ReadPullSecrets(ctx, o.Client)
	_, o.crdsErr = h.chart(ctx, base)
	if o.nodes, err = o.Client.Nodes(ctx); err != nil || !h.makesAuthorities(o.secrets) {
		return err
	}
	check := etcdchart.OldDataCheck{
		Scope: h.scope, Subject: h.subject.Name, Namespace: h.spec.Namespace, Secret: karmada.AuthoritiesSecret,
		Spec: h.spec.storage(), Volumes: h.spec.Storage.EtcdVolumes(h.spec.Namespace, etcd.name),
		WaitLimit: h.spec.WaitLimit,
	}
	o.oldData, err = check.Observe(ctx, o.Client)
	return err
}

// innerScope is Karmada's own API. What lives there stays with the data, so its owner is the same for every state.
func (h *Hub) innerScope() access.Scope {
	scope := access.Scope{Target: h.scope.Target, Connector: h.scope.Connector, Intent: h.scope.Intent}
	scope.Owner = "karmada"
	scope.Nested = h.spec.Ref
	if scope.Intent.IsChange() {
		scope.Intent = access.Edit
	}
	return scope
}

func (h *Hub) observeInner(ctx context.Context, o *Observed) error {
	scope := h.innerScope()
	o.inner = scope.Open(ctx)
	if o.inner.Problem != "" {
		return nil
	}
	history, err := release.ReadHistory(o.inner.Client, karmada.SystemNamespace, base.name)
	if err != nil {
		o.baseErr = fmt.Errorf("read the records of %s/%s: %w", karmada.SystemNamespace, base.name, err)
		return context.Cause(ctx)
	}
	spec, err := h.baseRelease(ctx, history, o.secrets)
	if err != nil {
		o.baseErr = err
		return context.Cause(ctx)
	}
	if o.releases[base.name], err = h.releases.ObserveWithHistory(ctx, scope, o.inner, spec, history); err != nil {
		return err
	}
	apis := h.optionalRelease(optionAPIs, o.secrets)
	apis.Namespace = karmada.SystemNamespace
	o.releases[optionAPIs.name], err = h.releases.ObserveOptional(ctx, scope, o.inner, apis)
	return err
}

// probe tries the address as people do, a policy through the webhook, and the aggregated API server.
func (h *Hub) probe(ctx context.Context, o Observed) app.ProbeResult {
	failed := func(format string, args ...any) app.ProbeResult {
		return app.ProbeResult{Err: fmt.Errorf(format, args...)}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(o.secrets.authority("ca").Cert))
	result := app.HTTPProbe{
		URL: h.spec.URL() + "/readyz", TLS: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		Expected: "ok", Accept: func(body []byte) bool { return string(body) == "ok" },
	}.Probe(ctx, h.scope)
	if result.Err != nil {
		return failed("does not answer at %s: %w", h.spec.URL(), result.Err)
	}
	kind := schema.GroupVersionKind{Group: "policy.karmada.io", Version: "v1alpha1", Kind: "PropagationPolicy"}
	policy := kube.Named(kind, karmada.SystemNamespace, "slipway-proof")
	policy.Object["spec"] = map[string]any{
		"resourceSelectors": []any{map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "name": "slipway-proof"}},
	}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	if _, err := o.inner.Collection(policy).Create(ctx, policy, dryRun); err != nil {
		return failed("karmada-webhook does not admit a policy: %s", karmada.StableCause(err))
	}
	if _, err := o.inner.Client.Raw(ctx, karmada.ClustersPath); err != nil {
		return failed("%s does not list the clusters: %s", aggregated.name, karmada.StableCause(err))
	}
	return result
}

// Compare implements converge.System.
func (h *Hub) Compare(o Observed) converge.Plan {
	if h.scope.Intent == access.Delete {
		return converge.PlanPhases(destroyPhases, input{h, o})
	}
	return converge.PlanPhases(phases, input{h, o})
}

// Prove implements converge.System.
// The last observation has asked Karmada itself, so the releases' own proofs are left.
func (h *Hub) Prove(ctx context.Context, last Observed, touched []string) error {
	if err := app.CheckNoDriftLeft(h.Compare(last), touched); err != nil {
		return err
	}
	if in := (input{h, last}); blocked(in) || h.scope.Intent != access.Delete && authoritiesLost(in) {
		return nil
	}
	for _, st := range allStages {
		if err := last.releases[st.name].Prove(ctx, touched); err != nil {
			return err
		}
	}
	return last.backups.Prove(ctx, touched)
}
