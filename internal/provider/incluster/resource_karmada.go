package incluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/hub"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

type karmadaModel struct {
	adapter.InCluster
	etcdStorageModel
	Version           string   `tfsdk:"version"`
	KubernetesVersion string   `tfsdk:"kubernetes_version"`
	Namespace         string   `tfsdk:"namespace"`
	Address           string   `tfsdk:"address"`
	ExtraNames        []string `tfsdk:"extra_certificate_names"`
	APIPort           int64    `tfsdk:"api_node_port"`
	Tunnel            bool     `tfsdk:"tunnel"`
	TunnelPort        int64    `tfsdk:"tunnel_node_port"`
	AdminGroup        string   `tfsdk:"admin_group"`
	ImageRepository   string   `tfsdk:"image_repository"`
	CRDsSource        string   `tfsdk:"crds_source"`
	CRDsSHA256        string   `tfsdk:"crds_sha256"`
	RenewBefore       string   `tfsdk:"renew_before"`
	WaitTimeout       string   `tfsdk:"wait_timeout"`
	CA                *caModel `tfsdk:"ca"`
	URL               string   `tfsdk:"url"`
}

type caModel struct {
	Certificate string `tfsdk:"certificate"`
	Key         string `tfsdk:"key_wo"`
}

func (m karmadaModel) Title() string { return m.Namespace + "/karmada" }

func (karmadaModel) Describe() adapter.Description {
	return adapter.Description{
		Kind:            hub.Kind,
		ParentAttribute: "cluster",
		FixedAttributes: []string{"namespace"},
		RefInputs: []string{
			"version", "namespace", "address", "api_node_port", "tunnel", "tunnel_node_port", "admin_group",
		},
		RefDescription: "Karmada's own API: the `karmada` of a member, or the `cluster` of `slipway_kubeconfig`, " +
			"`slipway_crds` and `slipway_helm_release`.",
		Schema: schema.Schema{
			MarkdownDescription: "A Karmada control plane in any cluster, " +
				"with an etcd of its own and a server for tunnels. A destroy is refused while it has members, " +
				"and keeps its data and its CAs.",
			Blocks: map[string]schema.Block{
				"storage": storageBlock(),
				"ca": schema.SingleNestedBlock{
					MarkdownDescription: "Your own CA for Karmada's API. It cannot change. Default: generated.",
					Attributes: map[string]schema.Attribute{
						"certificate": field.String(required + "The CA, in PEM."),
						"key_wo": field.WriteOnly(required + "Its key, in PEM. It is stored in a Secret, " +
							"since Slipway and Karmada's kube-controller-manager sign with it."),
					},
				},
			},
			Attributes: map[string]schema.Attribute{
				"version": field.RequiredString(
					"Karmada's version, 1.18 or later. An upgrade goes one minor at a time.",
					check.Version(compat.CheckKarmada)),
				"kubernetes_version": field.DefaultString(hub.DefaultKubernetes,
					"The version of its kube-apiserver and kube-controller-manager.",
					check.Version(compat.CheckKubernetes)),
				"namespace": field.DefaultString("karmada-system", "It is made if it is missing, and cannot change.",
					check.DNSLabel),
				"address": field.RequiredString(
					"Where members and people reach its NodePorts: a node's address, or a load balancer's name.",
					check.String(checkAddress)),
				"extra_certificate_names": field.ListOf(
					"More names and addresses for the certificates of its API and its tunnel.", check.CertificateName),
				"api_node_port":    field.Port(32443, "The NodePort of its API."),
				"tunnel":           field.DefaultBool(true, "Run proxy-server, for members in `tunnel` mode."),
				"tunnel_node_port": field.Port(32091, "The NodePort at which proxy-agents connect, with mutual TLS."),
				"admin_group": field.DefaultString("karmada:admins",
					"The group of a `slipway_kubeconfig`, which is `cluster-admin` in Karmada and in its members. "+
						"A new name revokes the old kubeconfigs.", check.AdminGroup),
				"etcd_members":     etcdMembersAttribute(),
				"image_repository": mirrorAttribute("all of its images"),
				"crds_source": field.String(
					"The path or URL of the release's `crds.tar.gz`. Default: upstream's release.", check.Filled),
				"crds_sha256": checksumAttribute(
					"The checksum of that file. Default: the CRDs must be those of the release, " +
						"where Slipway knows the version; otherwise the source is trusted."),
				"renew_before": field.RenewBefore(),
				"wait_timeout": waitAttribute(),
				"url":          field.ComputedString("Its API."),
			},
		},
	}
}

func (m karmadaModel) ref() karmada.Ref {
	k := karmada.Ref{
		Namespace:  m.Namespace,
		Address:    m.Address,
		AdminGroup: m.AdminGroup,
		Version:    check.ParsedVersion(m.Version),
		APIPort:    int(m.APIPort),
	}
	if m.Tunnel {
		k.TunnelPort = int(m.TunnelPort)
	}
	return k
}

func (m karmadaModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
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
	reportRefusals(hub.Classify(cmp.Or(before, &m).spec(), m.spec()), planned, diags)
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

func (m karmadaModel) spec() hub.Spec {
	return hub.Spec{
		Ref:         m.ref(),
		Kubernetes:  check.ParsedVersion(m.KubernetesVersion),
		Mirror:      m.ImageRepository,
		ExtraNames:  m.ExtraNames,
		Storage:     m.storage(""),
		CA:          m.CA.pair(),
		RenewBefore: check.ParsedDuration(m.RenewBefore),
		WaitLimit:   check.ParsedDuration(m.WaitTimeout),
		CRDsPinned:  m.CRDsSHA256 != "",
	}
}

func (m karmadaModel) Job(_ context.Context, request adapter.JobRequest[karmadaModel]) (adapter.Job, error) {
	spec := m.spec()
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
