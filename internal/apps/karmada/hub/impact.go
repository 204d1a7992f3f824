package hub

import (
	"context"
	"encoding/json"
	"reflect"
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
	was := c.Before.possibleCertificates(nil)
	had, has := secretNames(c.Before.certificates(nil)), secretNames(c.After.certificates(nil))
	for i, wanted := range c.After.possibleCertificates(nil) {
		switch existed, stays := slices.Contains(had, wanted.Secret), slices.Contains(has, wanted.Secret); {
		case existed && !stays:
			impacts = append(impacts, c.After.secretImpact(converge.Delete, wanted.Secret))
		case stays && !existed:
			impacts = append(impacts, c.After.secretImpact(converge.Create, wanted.Secret))
		case stays && needsReissue(was[i], wanted):
			issued[wanted.Secret] = corev1.Secret{Data: map[string][]byte{corev1.TLSCertKey: []byte("new")}}
			impacts = append(impacts, c.After.secretImpact(converge.Update, wanted.Secret))
		}
	}
	before, after := New(access.Scope{}, c.Before), New(access.Scope{}, c.After)
	for _, st := range slices.Concat(coreStages, optionStages) {
		ofStage, known := after.optionalRelease(st, issued).
			ImpactSince(ctx, before.optionalRelease(st, nil), c.Baseline)
		if !known {
			return nil, false
		}
		impacts = append(impacts, ofStage...)
	}
	ofBackups, known := c.After.backups().ImpactSince(ctx, c.Before.backups(), c.Baseline)
	if !known {
		return nil, false
	}
	return slices.Concat(impacts, ofBackups, c.baseImpact(), c.optionAPIsImpact()), true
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
	case !reflect.DeepEqual(c.Before.values(base, nil), c.After.values(base, nil)):
		return []converge.Impact{upgrade}
	case c.CRDsMove:
		return preview.Provided("the new source has other CRDs", upgrade)
	}
	return nil
}

func (c Change) optionAPIsImpact() []converge.Impact {
	impact := converge.Impact{
		Kind:   converge.Update,
		Object: "release " + karmada.SystemNamespace + "/" + optionAPIs.name,
	}
	switch {
	case reflect.DeepEqual(c.Before.values(optionAPIs, nil), c.After.values(optionAPIs, nil)):
		return nil
	case !optionAPIs.wanted(c.Before):
		impact.Kind = converge.Create
	case !optionAPIs.wanted(c.After):
		impact.Kind = converge.Delete
	}
	return []converge.Impact{impact}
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
	for _, st := range in.hub.spec.wantedStages() {
		if slices.Contains(in.hub.spec.loadedBy(st), certificate) {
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
	var names []string
	for _, st := range s.wantedStages() {
		names = append(names, st.name)
	}
	if s.Backups.Schedule != nil {
		names = append(names, s.backups().ReleaseName())
	}
	for _, name := range names {
		impacts = append(
			impacts,
			converge.Impact{Kind: kind, Object: "release " + s.Namespace + "/" + name, Note: note},
		)
	}
	return impacts
}
