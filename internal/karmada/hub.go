package karmada

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/backing"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	answerLimit = 2 * time.Minute
	addressFix  = "check that address leads to a node of the cluster, and that no firewall is in the way"
)

// Hub is the converge.System of one Karmada control plane.
type Hub struct {
	site     access.Scope
	spec     Spec
	releases release.Shelf
	oldData  backing.OldDataCheck
}

// Observed is one look at a hub or a member.
type Observed struct {
	// UID identifies where it was looked for.
	UID string
	converge.Parts
}

// NewHub touches nothing. The site is the cluster that Karmada runs in.
func NewHub(site access.Scope, spec Spec) *Hub {
	h := &Hub{site: site, spec: spec, releases: release.Shelf{}}
	h.oldData = backing.OldDataCheck{
		Site:      site,
		Subject:   h.title(),
		Namespace: spec.Namespace,
		Secret:    access.KarmadaAuthorities,
		Spec:      spec.store(),
		Volumes:   spec.Backing.EtcdVolumes(spec.Namespace, "karmada-etcd"),
		WaitLimit: spec.WaitLimit,
	}
	return h
}

func (h *Hub) title() string { return h.spec.Namespace + "/karmada" }

// Compare implements converge.System.
func (*Hub) Compare(o Observed) converge.Plan { return o.Plan() }

// Prove implements converge.System. The last look has asked Karmada itself, and the releases now wait for their pods.
func (*Hub) Prove(ctx context.Context, last Observed, touched []string) error {
	return last.Prove(ctx, touched)
}

// Observe implements converge.System. It lists the parts in the order in which they are made.
func (h *Hub) Observe(ctx context.Context) (Observed, error) {
	outer := h.site.Open(ctx)
	o := Observed{UID: outer.UID}
	var keys keyring
	var err error
	if outer.Problem == "" {
		if keys, err = readKeyring(ctx, outer.Client, h.spec.Namespace); err != nil {
			outer.Fail("its Secrets cannot be read", err)
		}
	}
	if outer.Problem != "" {
		o.Report(h.site.Obstacle(h.title(), outer.Problem, outer.Next))
		return o, context.Cause(ctx)
	}
	var pods converge.Parts
	histories := map[string]release.History{}
	for _, st := range append(slices.Clone(servers), controllers) {
		part, seen, err := h.releases.Look(ctx, h.site, outer, h.release(st, keys))
		if err != nil || seen.Foreign(h.site) {
			o.Report(part.Findings...)
			return o, err
		}
		pods = append(pods, part)
		histories[st.name] = seen.History
	}
	if h.site.Intent == access.Delete {
		o.Parts, err = h.destroy(ctx, outer, pods, histories)
		return o, err
	}
	if h.site.Intent != access.Repair {
		if err := h.checkGround(ctx, outer, keys, &o.Parts); err != nil {
			return o, err
		}
	}
	certificates := h.compareKeys(outer.Client, keys, time.Now())
	if o.Add(certificates); len(certificates.WithSeverity(converge.Unrepairable)) > 0 {
		return o, nil
	}
	o.Add(h.compareRevocationList(outer.Client, keys))
	o.Parts = append(o.Parts, pods[:len(servers)]...)
	var inner access.Session
	if o.Settled() {
		if inner, err = h.lookInside(ctx, keys, &o.Parts); err != nil {
			return o, err
		}
	}
	if o.Parts = append(o.Parts, pods[len(servers)]); o.Settled() {
		o.Add(h.compareAnswer(ctx, inner, keys))
	}
	return o, context.Cause(ctx)
}

func (h *Hub) release(st stage, keys keyring) release.Spec {
	spec := release.Spec{
		Name: st.name, Namespace: h.spec.Namespace, Origin: Kind, Values: h.spec.values(st, keys),
		CreateNamespace: true, Wait: true, WaitLimit: h.spec.WaitLimit, MaxHistory: 5,
	}
	if st.name == inside.name {
		spec.Namespace = systemNamespace
	}
	if h.spec.CRDs != nil {
		spec.Inputs = &release.Inputs{
			Chart: func(ctx context.Context) (*chart.Chart, error) { return h.spec.chart(ctx, st) },
		}
	}
	return spec
}

// checkGround finds, before anything is made, what would stop a later stage.
func (h *Hub) checkGround(ctx context.Context, outer access.Session, keys keyring, parts *converge.Parts) error {
	if _, err := h.spec.chart(ctx, inside); err != nil {
		parts.Report(
			h.site.Obstacle(
				h.title(),
				err.Error(),
				"check crds_source and crds_sha256: they should name the release's crds.tar.gz",
			),
		)
	}
	if v := outer.Catalog.Version(); !v.AtLeast(1, 26) || v.AtLeast(1, 36) {
		parts.Report(
			converge.Finding{
				Subject:  h.title(),
				Severity: converge.Warning,
				Text:     "Karmada 1.18 is tested on Kubernetes 1.26 to 1.35, and this cluster is " + v.Tag(),
			},
		)
	}
	nodes, err := outer.Client.Nodes(ctx)
	if err != nil {
		return err
	}
	parts.Report(h.spec.Backing.Check(h.title(), nodes, keys.note(backing.LayoutNote))...)
	if h.site.Intent != access.Create || keys[access.KarmadaAuthorities] != nil {
		return nil
	}
	oldData, err := h.oldData.Observe(ctx, outer.Client)
	parts.Add(oldData)
	return err
}

// innerSite is Karmada's own API. What lives there stays with the data, so it has no owner of its own.
func (h *Hub) innerSite() access.Scope {
	site := access.Scope{Target: h.site.Target, Connector: h.site.Connector, Owner: "karmada", Intent: access.Repair}
	site.Karmada = &h.spec.Karmada
	if h.site.Intent != access.Repair {
		site.Intent = access.Edit
	}
	return site
}

// lookInside adds what lives in Karmada's own API.
func (h *Hub) lookInside(ctx context.Context, keys keyring, parts *converge.Parts) (access.Session, error) {
	site := h.innerSite()
	visit := site.Open(ctx)
	if visit.Problem != "" {
		// A Service follows its pod a moment later.
		parts.Add(
			h.await("its API does not answer: "+visit.Problem, "wait for its API", func(ctx context.Context) error {
				if problem := site.Open(ctx).Problem; problem != "" {
					return errors.New(problem)
				}
				return nil
			}),
		)
		return visit, nil
	}
	base, err := h.baseRelease(ctx, visit, keys)
	if err != nil {
		parts.Report(h.site.Obstacle(h.title(), steadyCause(err), "check Karmada's API, and crds_source"))
		return visit, nil
	}
	part, seen, err := h.releases.Look(ctx, site, visit, base)
	if err == nil && seen.Problem == "" && !seen.History.Installed() && h.site.Intent != access.Create {
		parts.Report(
			h.site.Obstacle(
				h.title(),
				"its etcd has lost its data",
				"restore its volumes; or, to start empty, apply with -replace",
			),
		)
		return visit, nil
	}
	*parts = append(*parts, part)
	return visit, err
}

func (h *Hub) await(finding, step string, check func(context.Context) error) (plan converge.Plan) {
	plan.Drift(h.title(), "%s", finding)
	plan.Then(converge.Step{Subject: h.title(), Name: step, Next: addressFix, Do: func(ctx context.Context) error {
		return converge.Await(ctx, min(answerLimit, h.spec.WaitLimit), check)
	}})
	return plan
}

func (h *Hub) compareAnswer(ctx context.Context, inner access.Session, keys keyring) (plan converge.Plan) {
	switch onlyInside, err := h.ask(ctx, inner, keys); {
	case err != nil:
		return h.await(err.Error(), "wait until it works", func(ctx context.Context) error {
			_, err := h.ask(ctx, inner, keys)
			return err
		})
	case onlyInside:
		plan.Report(
			converge.Finding{
				Subject:  h.title(),
				Severity: converge.Warning,
				Text:     "answers at " + h.spec.URL() + " from the cluster's hosts, but not from this machine",
			},
		)
	}
	return plan
}

// ask tries the address as people do, a policy through the webhook, and the clusters through the aggregated API server.
func (h *Hub) ask(ctx context.Context, inner access.Session, keys keyring) (onlyInside bool, err error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(keys.authority("ca").Cert))
	onlyInside, err = h.site.Ask(ctx, access.Question{
		URL: h.spec.URL() + "/readyz", TLS: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		Expected: "ok", Accept: func(body []byte) bool { return string(body) == "ok" },
	})
	if err != nil {
		return false, fmt.Errorf("does not answer at %s: %w", h.spec.URL(), err)
	}
	policy := kube.Named(
		schema.GroupVersionKind{Group: "policy.karmada.io", Version: "v1alpha1", Kind: "PropagationPolicy"},
		systemNamespace,
		"slipway-proof",
	)
	policy.Object["spec"] = map[string]any{
		"resourceSelectors": []any{map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "name": "slipway-proof"}},
	}
	if _, err := inner.Client.Collection(inner.Catalog, policy).
		Create(ctx, policy, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return false, fmt.Errorf("karmada-webhook does not admit a policy: %s", steadyCause(err))
	}
	if _, err := inner.Client.Raw(ctx, clustersPath); err != nil {
		return false, fmt.Errorf("%s does not list the clusters: %s", aggregated, steadyCause(err))
	}
	return onlyInside, nil
}
