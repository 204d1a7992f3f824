package incluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/slipway/terraform-provider-slipway/internal/apps"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/hub"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

type karmadaModel struct {
	adapter.InCluster
	etcdStorageModel
	backupsModel
	Version           string                 `tfsdk:"version"`
	KubernetesVersion string                 `tfsdk:"kubernetes_version"`
	Namespace         string                 `tfsdk:"namespace"`
	Address           string                 `tfsdk:"address"`
	ExtraNames        []string               `tfsdk:"extra_certificate_names"`
	APIPort           int64                  `tfsdk:"api_node_port"`
	Tunnel            bool                   `tfsdk:"tunnel"`
	TunnelPort        int64                  `tfsdk:"tunnel_node_port"`
	AdminGroup        string                 `tfsdk:"admin_group"`
	ImageRepository   string                 `tfsdk:"image_repository"`
	CRDsSource        string                 `tfsdk:"crds_source"`
	CRDsSHA256        string                 `tfsdk:"crds_sha256"`
	RenewBefore       string                 `tfsdk:"renew_before"`
	WaitTimeout       string                 `tfsdk:"wait_timeout"`
	Replicas          int64                  `tfsdk:"replicas"`
	FallbackAddresses []string               `tfsdk:"fallback_addresses"`
	PullSecrets       []string               `tfsdk:"image_pull_secrets"`
	Search            bool                   `tfsdk:"search"`
	Descheduler       bool                   `tfsdk:"descheduler"`
	MetricsAdapter    bool                   `tfsdk:"metrics_adapter"`
	Components        map[string]tuningModel `tfsdk:"components"`
	CA                *caModel               `tfsdk:"ca"`
	URL               string                 `tfsdk:"url"`
}

type caModel struct {
	Certificate string `tfsdk:"certificate"`
	Key         string `tfsdk:"key_wo"`
}

func (m karmadaModel) Title() string { return m.Namespace + "/karmada" }

func (m karmadaModel) ref() karmada.Ref {
	k := karmada.Ref{
		Namespace:         m.Namespace,
		Address:           m.Address,
		AdminGroup:        m.AdminGroup,
		Version:           check.ParsedVersion(m.Version),
		APIPort:           int(m.APIPort),
		Replicas:          int(m.Replicas),
		FallbackAddresses: m.FallbackAddresses,
		Mirror:            m.ImageRepository,
		PullSecrets:       m.PullSecrets,
		Descheduler:       m.Descheduler,
	}
	if m.Tunnel {
		k.TunnelPort = int(m.TunnelPort)
	}
	return k
}

func (m karmadaModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	validateBackups(config, diags)
	if m.CA == nil || !config.Known("ca") {
		return
	}
	if err := hub.CheckCA(m.CA.pair()); err != nil {
		diags.AddAttributeError(path.Root("ca"), "This CA cannot be used", err.Error())
	}
}

func (m *caModel) pair() pki.Pair {
	if m == nil {
		return pki.Pair{}
	}
	return pki.Pair{Cert: pki.Tidy(m.Certificate), Key: pki.Tidy(m.Key)}
}

func (m karmadaModel) Plan(before *karmadaModel, planned adapter.Attributes, diags *diag.Diagnostics) adapter.Outputs {
	m.checkLocalPath(before != nil, diags)
	after := m.specAfter(before)
	reportRefusals(hub.Classify(cmp.Or(before, &m).spec(), after), planned, diags)
	warnOfRestore(m.Title(), after.Backups, diags)
	return adapter.Outputs{Ref: refs.OfKarmada(m.ref())}
}

func (m karmadaModel) Derive(
	_ context.Context, s *adapter.Session, planned adapter.Attributes, diags *diag.Diagnostics,
) map[string]attr.Value {
	k := m.ref()
	if planned.Known("namespace") {
		s.ClaimNodePorts(m.Cluster, hub.Kind+" "+m.Title(), []int{k.APIPort, k.TunnelPort}, diags)
	}
	return map[string]attr.Value{"url": planned.StringOnceKnown(k.URL(), "address", "api_node_port")}
}

// specAfter is spec, with the restore that is due if the stored state is the given one.
func (m karmadaModel) specAfter(before *karmadaModel) hub.Spec {
	spec := m.spec()
	spec.Backups.Restore = m.restoreAfter(cmp.Or(before, &karmadaModel{}).backupsModel)
	return spec
}

func (m karmadaModel) spec() hub.Spec {
	tuning := map[string]karmada.Tuning{}
	for program, settings := range m.Components {
		tuning[program] = settings.tuning()
	}
	return hub.Spec{
		Tuning:         tuning,
		Search:         m.Search,
		MetricsAdapter: m.MetricsAdapter,
		Backups:        apps.Backups{Schedule: m.schedule()},
		Ref:            m.ref(),
		Kubernetes:     check.ParsedVersion(m.KubernetesVersion),
		ExtraNames:     m.ExtraNames,
		Storage:        m.storage(""),
		CA:             m.CA.pair(),
		RenewBefore:    check.ParsedDuration(m.RenewBefore),
		WaitLimit:      check.ParsedDuration(m.WaitTimeout),
		CRDsPinned:     m.CRDsSHA256 != "",
	}
}

func (m karmadaModel) Job(_ context.Context, request adapter.JobRequest[karmadaModel]) (adapter.Job, error) {
	spec := m.specAfter(request.Before)
	spec.CA = cmp.Or(request.Config, &m).CA.pair()
	spec.Abandoned = slices.Contains(request.Session.AbandonedMembers, m.Title())
	location := cmp.Or(m.CRDsSource, hub.CRDsURL(spec.Version))
	source := crds.Source{Source: chartSource(location, "", ""), SHA256: m.CRDsSHA256}
	spec.LoadCRDs = func(ctx context.Context) (crds.Bundle, error) {
		return source.Load(ctx, request.Session.Artifacts, request.Session.Charts)
	}
	system := hub.New(scopeOf(request, m.Cluster, m.ID), spec)
	uid := func(last hub.Observed) string { return last.UID }
	return adapter.NewInClusterJob(m.InCluster, m.Title(), system, uid), nil
}
