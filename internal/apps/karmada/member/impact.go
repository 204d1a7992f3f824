package member

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/preview"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Baseline returns what ChangeImpact needs of an observation.
func (m *Member) Baseline(o Observed) json.RawMessage {
	return release.CapabilitiesBaseline(o.member.Catalog)
}

// CreateImpact names what a join makes.
func (m *Member) CreateImpact() []converge.Impact {
	impacts := []converge.Impact{{Kind: converge.Create, Object: kube.Title(m.object())}}
	if estimator := m.estimator(""); estimator.Wanted {
		impacts = append(impacts, converge.Impact{Kind: converge.Create, Object: "release " + estimator.Title()})
	}
	if m.spec.Mode == Push {
		return impacts
	}
	return append(impacts, converge.Impact{Kind: converge.Create, Object: "release " + m.agents(nil).Title()})
}

// ChangeImpact says what it disrupts to come to the member's settings from the earlier ones. It looks at no cluster.
func (m *Member) ChangeImpact(
	ctx context.Context, before *Member, baseline json.RawMessage,
) (impacts []converge.Impact, known bool) {
	was, is := before.declared(), m.declared()
	// Only the member knows whether its certificate ends within a longer time.
	renews := is.spec.Mode == Tunnel && is.hubRef != nil && is.spec.RenewBefore > was.spec.RenewBefore
	if renews || app.ChangesKeys(was.scope.Target, is.scope.Target) ||
		!app.CanCompare(was.spec.Endpoint, is.spec.Endpoint) ||
		!app.CanCompare(was.spec.KarmadaEndpoint, is.spec.KarmadaEndpoint) {
		return nil, false
	}
	written, wasErr := was.objects(ctx)
	wanted, isErr := is.objects(ctx)
	if wasErr != nil || isErr != nil {
		return nil, false
	}
	// An edit deletes none of these but the extras.
	impacts = slices.DeleteFunc(preview.Upgrade(preview.Summarize(written), wanted),
		func(impact converge.Impact) bool { return impact.Kind == converge.Delete })
	ofExtras, known := is.extrasImpact(ctx, was, baseline)
	if !known {
		return nil, false
	}
	impacts = append(impacts, ofExtras...)
	switch {
	case is.spec.Mode == Push:
		return impacts, true
	case is.spec.Mode == Tunnel && was.spec.Mode != Tunnel:
		impacts = append(impacts, converge.Impact{Kind: converge.Create, Object: certificateTitle})
	case is.spec.Mode != Tunnel && was.spec.Mode == Tunnel:
		impacts = append(impacts, converge.Impact{Kind: converge.Delete, Object: certificateTitle})
	}
	upgrade := release.Upgrade{From: was.agentSettings(), To: is.agentSettings(), Baseline: baseline}
	ofAgents, known := upgrade.Impact(ctx)
	return append(impacts, ofAgents...), known
}

// declared returns a copy whose endpoints have their defaults, as far as the configuration tells them.
func (m *Member) declared() *Member {
	spec := m.spec
	spec.Endpoint = app.DeclaredEndpoint(spec.Endpoint, m.scope.Target)
	if ours := karmada.RefOf(m.hub.Target); ours != nil {
		spec.KarmadaEndpoint = cmp.Or(spec.KarmadaEndpoint, ours.URL())
	}
	return New(m.scope, m.hub, spec)
}

// objects renders what is in no release.
// Karmada's URL stands in for the agent's kubeconfig, and the pull Secrets' names for their content.
func (m *Member) objects(ctx context.Context) (all []*unstructured.Unstructured, err error) {
	parts := []string{accountsPart, registrationPart}
	if m.spec.Mode != Push {
		parts = append(parts, credentialsPart)
	}
	secret := tokens{Kubeconfig: m.agentURL(m.spec.KarmadaEndpoint)}
	if m.extras().PullSecret {
		secret.PullLogins = strings.Join(m.hubRef.PullSecrets, " ")
	}
	for _, part := range parts {
		objects, err := m.render(ctx, part, Observed{}, secret, m.extras())
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (m *Member) agentSettings() release.Settings {
	return release.Settings{Spec: m.agents(m.agentValues(Observed{}, m.agentURL(m.spec.KarmadaEndpoint), ""))}
}
