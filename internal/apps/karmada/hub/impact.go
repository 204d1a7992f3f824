package hub

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/preview"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Baseline returns what Change needs of an observation.
func (h *Hub) Baseline(o Observed) json.RawMessage { return release.CapabilitiesBaseline(o.Catalog) }

// Change is a change of settings, as a plan sees it.
type Change struct {
	Before, After Spec
	// CRDsMove is set when the CRDs come from another source.
	CRDsMove bool
	Baseline json.RawMessage
}

// Impact says what the change disrupts, without a look at the cluster.
func (c Change) Impact(ctx context.Context) (impacts []converge.Impact, known bool) {
	// Only the cluster knows which certificates end within the longer time.
	if c.After.RenewBefore > c.Before.RenewBefore {
		return nil, false
	}
	// The stages' values hold a digest of their certificates, so any other text stands in for a new one.
	issued := secrets{}
	was := c.Before.certificates(nil)
	for i, wanted := range c.After.certificates(nil) {
		if needsReissue(was[i], wanted) {
			issued[wanted.Secret] = corev1.Secret{Data: map[string][]byte{corev1.TLSCertKey: []byte("new")}}
			impacts = append(impacts, c.After.secretImpact(converge.Update, wanted.Secret))
		}
	}
	before, after := New(access.Scope{}, c.Before), New(access.Scope{}, c.After)
	for _, st := range outerStages {
		ofStage, known := release.Upgrade{
			From:     release.Settings{Spec: before.release(st, nil)},
			To:       release.Settings{Spec: after.release(st, issued)},
			Baseline: c.Baseline,
		}.Impact(ctx)
		if !known {
			return nil, false
		}
		impacts = append(impacts, ofStage...)
	}
	return append(impacts, c.baseImpact()...), true
}

func needsReissue(was, wanted karmada.Certificate) bool {
	names := func(c karmada.Certificate) []string { return slices.Compact(slices.Sorted(slices.Values(c.Names))) }
	return !slices.Equal(names(was), names(wanted)) || wanted.Client && !was.Client
}

// baseImpact names karmada-base as a whole, since rendering it would take a download of the CRDs.
func (c Change) baseImpact() []converge.Impact {
	upgrade := converge.Impact{
		Kind: converge.Update, Object: "release " + karmada.SystemNamespace + "/" + base.name,
		Note: "it has Karmada's own CRDs, webhooks and roles, and no pod",
	}
	switch {
	case c.Before.Version != c.After.Version || c.Before.AdminGroup != c.After.AdminGroup:
		return []converge.Impact{upgrade}
	case c.CRDsMove:
		return preview.Provided("the new source has other CRDs", upgrade)
	}
	return nil
}

func (s Spec) secretImpact(kind converge.ImpactKind, name string) converge.Impact {
	return converge.Impact{Kind: kind, Object: kube.Title(karmada.NamedSecret(s.Namespace, name))}
}

// issueImpact is that of a new certificate, which rolls every workload of the stage that loads it.
func (in input) issueImpact(certificate string) []converge.Impact {
	kind := converge.Update
	if in.secrets[certificate].Name == "" {
		kind = converge.Create
	}
	impacts := []converge.Impact{in.hub.spec.secretImpact(kind, certificate)}
	for _, st := range outerStages {
		if slices.Contains(st.certificates, certificate) {
			impacts = append(impacts, in.releases[st.name].RollImpact()...)
		}
	}
	return impacts
}

// CreateImpact names the releases that a create installs in the outer cluster.
func (s Spec) CreateImpact() []converge.Impact { return s.releasesImpact(converge.Create, "") }

// DestroyImpact says what a destroy deletes.
func (s Spec) DestroyImpact() []converge.Impact {
	impacts := s.releasesImpact(converge.Delete, "volumes stay")
	for _, certificate := range s.certificates(nil) {
		impacts = append(impacts, s.secretImpact(converge.Delete, certificate.Secret))
	}
	return append(impacts, converge.Impact{Kind: converge.Interrupt, Object: "Karmada's API", Note: "for good"})
}

func (s Spec) releasesImpact(kind converge.ImpactKind, note string) (impacts []converge.Impact) {
	for _, st := range outerStages {
		object := "release " + s.Namespace + "/" + st.name
		impacts = append(impacts, converge.Impact{Kind: kind, Object: object, Note: note})
	}
	return impacts
}
