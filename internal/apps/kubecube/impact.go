package kubecube

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const releaseTitle = "release " + Namespace + "/" + releaseName

// webhooksImpact comes with every new revision.
var webhooksImpact = converge.Impact{
	Kind: converge.Replace, Object: "KubeCube's webhook configurations", Note: "they are off during the upgrade",
}

// Baseline returns what ChangeImpact needs of an observation.
func (k *KubeCube) Baseline(o Observed) json.RawMessage { return o.release.Baseline() }

// CreateImpact names what a create makes.
func CreateImpact() []converge.Impact {
	return []converge.Impact{{Kind: converge.Create, Object: releaseTitle}}
}

// DestroyImpact says what a destroy deletes of the named cluster.
func DestroyImpact(name string) []converge.Impact {
	return []converge.Impact{
		{Kind: converge.Delete, Object: releaseTitle, Note: "namespaces and what holds data stay"},
		{Kind: converge.Delete, Object: kube.Title(kube.Named(clusterKind, "", name))},
		{Kind: converge.Delete, Object: webhooksImpact.Object},
		{Kind: converge.Delete, Object: "KubeCube's accounts for " + name},
	}
}

// ChangeImpact says what it disrupts to come to these settings from the earlier ones. It looks at no cluster.
// SecretsChange is set when the version of the user's secrets changes.
func (k *KubeCube) ChangeImpact(
	ctx context.Context, before *KubeCube, secretsChange bool, baseline json.RawMessage,
) (impacts []converge.Impact, known bool) {
	was, is := before.standInCredentials(), k.standInCredentials()
	if !app.CanCompare(was.local, is.local) || !app.CanCompare(was.pivot, is.pivot) {
		return nil, false
	}
	if app.ChangesKeys(before.scope.Target, k.scope.Target) ||
		k.pivot != nil && app.ChangesKeys(before.pivot.Target, k.pivot.Target) {
		return nil, false
	}
	upgrade := release.Upgrade{
		From: before.withStandIns(was, false), To: k.withStandIns(is, secretsChange), Baseline: baseline,
	}
	if !upgrade.IsDue() {
		return nil, true
	}
	if was.local != is.local {
		impacts = k.credentialsImpact()
	}
	ofRelease, known := upgrade.Impact(ctx)
	return slices.Concat(impacts, ofRelease, []converge.Impact{webhooksImpact}), known
}

// standInCredentials has the URLs of the two APIs in place of their kubeconfigs, which change with them.
func (k *KubeCube) standInCredentials() credentials {
	local := app.DeclaredEndpoint(k.spec.Endpoint, k.scope.Target)
	if k.pivot == nil {
		return credentials{local: local, pivot: local}
	}
	return credentials{local: local, pivot: app.DeclaredEndpoint(k.spec.PivotEndpoint, k.pivot.Target)}
}

// withStandIns returns the release's settings, with a fixed text in place of each secret.
func (k *KubeCube) withStandIns(c credentials, newPassword bool) release.Settings {
	const standIn = "stand-in"
	given := k.spec.Secrets
	chosen := keys{
		JWT: standIn, CA: cmp.Or(given.CA, standIn), Certificate: cmp.Or(given.TLS.Cert, standIn), Key: standIn,
	}
	if k.pivot == nil {
		chosen.Password = standIn
	}
	if k.pivot == nil && newPassword {
		chosen.Password = "another " + standIn
	}
	return release.Settings{Spec: k.release(c), SecretValues: chosen.secretValues(c.local, c.pivot)}
}

// credentialsImpact is that of new credentials in the Cluster, which the pivot's server reads only at its start.
func (k *KubeCube) credentialsImpact() []converge.Impact {
	updated := converge.Impact{Kind: converge.Update, Object: kube.Title(k.object())}
	return append(app.RestartImpact(Namespace, "kubecube"), updated)
}
