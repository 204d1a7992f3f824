package kuboard

import (
	"context"
	"encoding/json"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
)

// Baseline returns what ChangeImpact needs of an observation.
func (d *Dashboard) Baseline(o Observed) json.RawMessage { return d.release.Baseline(o.Observed) }

// ChangeImpact says what a change of settings disrupts, without a look at the cluster.
func ChangeImpact(
	ctx context.Context, before, after Spec, baseline json.RawMessage,
) (impacts []converge.Impact, known bool) {
	ofBackups, backupsKnown := after.backups().ImpactSince(ctx, before.backups(), baseline)
	impacts, known = release.Upgrade{
		From: before.withStandIns(), To: after.withStandIns(),
		SecretsChange: before.SecretsVersion != after.SecretsVersion, Baseline: baseline,
	}.Impact(ctx)
	if !known || !backupsKnown {
		return nil, false
	}
	return append(impacts, ofBackups...), true
}

// withStandIns returns the release's settings, with a fixed text in place of each secret.
func (s Spec) withStandIns() release.Settings {
	const standIn = "stand-in"
	login := chart.Values{}
	for name := range s.Secrets.Login {
		login[name] = standIn
	}
	secret := chart.Values{agentKeyKey: standIn, passwordKey: standIn, "login": login}
	return release.Settings{Spec: s.release(), SecretValues: chart.Values{"secret": secret}}
}
