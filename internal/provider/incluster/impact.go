package incluster

import (
	"context"
	"reflect"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/hub"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/member"
	"github.com/slipway/terraform-provider-slipway/internal/apps/kubecube"
	"github.com/slipway/terraform-provider-slipway/internal/apps/kuboard"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

// The adapter finds these methods by their types, so a wrong signature would go unnoticed.
var (
	_ hasImpact[crdsModel]           = crdsModel{}
	_ hasImpact[releaseModel]        = releaseModel{}
	_ hasImpact[manifestsModel]      = manifestsModel{}
	_ hasImpact[kuboardModel]        = kuboardModel{}
	_ hasImpact[karmadaModel]        = karmadaModel{}
	_ hasImpact[karmadaMemberModel]  = karmadaMemberModel{}
	_ hasImpact[pivotModel]          = pivotModel{}
	_ hasImpact[kubecubeMemberModel] = kubecubeMemberModel{}

	// The others look at what a destroy would delete. These would then warn of members that the same plan destroys.
	_ adapter.DestroyImpact = karmadaModel{}
	_ adapter.DestroyImpact = kubecubeModel{}

	_ adapter.Observer[release.Observed] = releaseWithMetadata{}

	_ adapter.Baseliner[crds.Observed]     = (*crds.Set)(nil)
	_ adapter.Baseliner[release.Observed]  = (*release.Release)(nil)
	_ adapter.Baseliner[kuboard.Observed]  = (*kuboard.Dashboard)(nil)
	_ adapter.Baseliner[hub.Observed]      = (*hub.Hub)(nil)
	_ adapter.Baseliner[member.Observed]   = (*member.Member)(nil)
	_ adapter.Baseliner[kubecube.Observed] = (*kubecube.KubeCube)(nil)
)

type hasImpact[M any] interface {
	adapter.CreateImpact
	adapter.ChangeImpact[M]
}

// declaredScope names a cluster, and cannot reach it.
func declaredScope(cluster adapter.Target) access.Scope {
	return access.Scope{Target: refs.Target(cluster)}
}

func createRelease(title string, planned adapter.Attributes) ([]converge.Impact, bool) {
	return []converge.Impact{{Kind: converge.Create, Object: "release " + title}}, planned.Known("name", "namespace")
}

func (m crdsModel) CreateImpact(planned adapter.Attributes) ([]converge.Impact, bool) {
	return crds.CreateImpact(m.Names), planned.Known("names")
}

func (m crdsModel) Impact(ctx context.Context, change adapter.Change[crdsModel]) ([]converge.Impact, bool) {
	if !change.Planned.Known("digest", "delete_with_objects") {
		return nil, false
	}
	if m.Digest == change.Before.Digest {
		return nil, true
	}
	bundle, err := m.source().Load(ctx, change.Session.Artifacts, change.Session.Charts)
	if err != nil {
		return nil, false
	}
	set := crds.Set{Wanted: bundle.Definitions, Stored: change.Before.Names, DeleteWithObjects: m.DeleteWithObjects}
	return set.ChangeImpact(change.Baseline)
}

func (m releaseModel) CreateImpact(planned adapter.Attributes) ([]converge.Impact, bool) {
	return createRelease(m.Title(), planned)
}

func (m releaseModel) Impact(ctx context.Context, change adapter.Change[releaseModel]) ([]converge.Impact, bool) {
	from, fromErr := change.Before.spec(change.Session)
	to, toErr := m.spec(change.Session)
	settings := []string{
		"chart",
		"repository",
		"version",
		"values",
		"secret_values_wo_version",
		"skip_crds",
		"post_render",
		"keyring_path",
	}
	if fromErr != nil || toErr != nil || !change.Planned.Known(settings...) {
		return nil, false
	}
	upgrade := release.Upgrade{
		From:          release.Settings{Spec: from},
		To:            release.Settings{Spec: to},
		SecretsChange: m.SecretVersion != change.Before.SecretVersion,
		Baseline:      change.Baseline,
	}
	if !upgrade.IsDue() {
		return nil, true
	}
	// The chart will be rendered for the cluster's new version, whose capabilities the baseline lacks.
	if !change.AllKnown || !change.Session.Ready() || m.Cluster.Version != change.Before.Cluster.Version {
		return nil, false
	}
	// The deployed revision would be rendered again, by a post-renderer that may read other files by now.
	if before := change.Before.PostRender; before != nil && !reflect.DeepEqual(before, m.PostRender) {
		return nil, false
	}
	secret, err := chart.ParseValues(change.Config.SecretValues...)
	if err != nil {
		return nil, false
	}
	upgrade.From.SecretValues, upgrade.To.SecretValues = secret, secret
	return upgrade.Impact(ctx)
}

func (m manifestsModel) CreateImpact(planned adapter.Attributes) ([]converge.Impact, bool) {
	return createRelease(m.Title(), planned)
}

func (m manifestsModel) Impact(ctx context.Context, change adapter.Change[manifestsModel]) ([]converge.Impact, bool) {
	if !change.Planned.Known("digest", "secret_content_wo_version") {
		return nil, false
	}
	read := m.reader()
	secret, err := m.secretValues(read, change.Config.SecretContent)
	upgrade := release.Upgrade{
		From:          release.Settings{Spec: change.Before.spec(change.Before.reader()), SecretValues: secret},
		To:            release.Settings{Spec: m.spec(read), SecretValues: secret},
		SecretsChange: m.SecretVersion != change.Before.SecretVersion,
		Baseline:      change.Baseline,
	}
	if err != nil || upgrade.IsDue() && !change.AllKnown {
		return nil, false
	}
	return upgrade.Impact(ctx)
}

func (m kuboardModel) CreateImpact(planned adapter.Attributes) ([]converge.Impact, bool) {
	return createRelease(m.Title(), planned)
}

func (m kuboardModel) Impact(ctx context.Context, change adapter.Change[kuboardModel]) ([]converge.Impact, bool) {
	if !change.AllKnown {
		return nil, false
	}
	return kuboard.ChangeImpact(ctx, change.Before.spec(), m.specAfter(&change.Before), change.Baseline)
}

func (m karmadaModel) CreateImpact(planned adapter.Attributes) ([]converge.Impact, bool) {
	return m.spec().CreateImpact(), planned.Known("namespace")
}

func (m karmadaModel) Impact(ctx context.Context, change adapter.Change[karmadaModel]) ([]converge.Impact, bool) {
	if !change.AllKnown {
		return nil, false
	}
	before := change.Before
	return hub.Change{
		Before: before.spec(), After: m.specAfter(&before), Baseline: change.Baseline,
		CRDsMove: before.CRDsSource != m.CRDsSource || before.CRDsSHA256 != m.CRDsSHA256,
	}.Impact(ctx)
}

func (m karmadaModel) DestroyImpact() []converge.Impact { return m.spec().DestroyImpact() }

func (m karmadaMemberModel) declared() *member.Member {
	return member.New(declaredScope(m.Cluster), declaredScope(m.Karmada), m.spec())
}

func (m karmadaMemberModel) CreateImpact(planned adapter.Attributes) ([]converge.Impact, bool) {
	return m.declared().CreateImpact(), planned.Known("name", "mode")
}

func (m karmadaMemberModel) Impact(
	ctx context.Context, change adapter.Change[karmadaMemberModel],
) ([]converge.Impact, bool) {
	// Other files may hold the same keys, or new ones.
	otherTunnel := m.Tunnel != nil && change.Before.Tunnel != nil && !reflect.DeepEqual(m.Tunnel, change.Before.Tunnel)
	if !change.AllKnown || otherTunnel {
		return nil, false
	}
	return m.declared().ChangeImpact(ctx, change.Before.declared(), change.Baseline)
}

func (kubecubeModel) CreateImpact(adapter.Attributes) ([]converge.Impact, bool) {
	return kubecube.CreateImpact(), true
}

func (m kubecubeModel) DestroyImpact() []converge.Impact { return kubecube.DestroyImpact(m.Name) }

// declared has the user's certificate, without its key.
func (m kubecubeModel) declared(s *adapter.Session) kubecube.Spec {
	spec := m.spec(s)
	spec.Secrets.CA, spec.Secrets.TLS = m.Certificates.tidy()
	return spec
}

func (m pivotModel) system(s *adapter.Session) *kubecube.KubeCube {
	spec := m.declared(s)
	spec.Address, spec.DNS = m.Address, m.dns()
	return kubecube.New(declaredScope(m.Cluster), nil, spec)
}

func (m pivotModel) Impact(ctx context.Context, change adapter.Change[pivotModel]) ([]converge.Impact, bool) {
	s, before := change.Session, change.Before
	if !change.AllKnown || !s.Ready() {
		return nil, false
	}
	return m.system(s).ChangeImpact(ctx, before.system(s), m.SecretsVersion != before.SecretsVersion, change.Baseline)
}

func (m kubecubeMemberModel) system(s *adapter.Session) *kubecube.KubeCube {
	spec := m.declared(s)
	spec.Address, spec.PivotEndpoint = m.Pivot.Settings[refs.PivotAddressKey], m.Pivot.Settings[refs.PivotEndpointKey]
	return kubecube.New(declaredScope(m.Cluster), new(declaredScope(m.Pivot)), spec)
}

func (m kubecubeMemberModel) Impact(
	ctx context.Context, change adapter.Change[kubecubeMemberModel],
) ([]converge.Impact, bool) {
	s := change.Session
	if !change.AllKnown || !s.Ready() {
		return nil, false
	}
	return m.system(s).ChangeImpact(ctx, change.Before.system(s), false, change.Baseline)
}
