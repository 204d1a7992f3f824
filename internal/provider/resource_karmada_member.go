package provider

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

type karmadaMemberModel struct {
	adapter.InCluster
	Karmada         adapter.Target    `tfsdk:"karmada"`
	Name            string            `tfsdk:"name"`
	Mode            string            `tfsdk:"mode"`
	APIEndpoint     string            `tfsdk:"api_endpoint"`
	KarmadaEndpoint string            `tfsdk:"karmada_endpoint"`
	Labels          map[string]string `tfsdk:"labels"`
	Provider        string            `tfsdk:"cloud_provider"`
	Region          string            `tfsdk:"region"`
	Zones           []string          `tfsdk:"zones"`
	ImageRepository string            `tfsdk:"image_repository"`
	AgentVersion    string            `tfsdk:"agent_version"`
	RenewBefore     string            `tfsdk:"renew_before"`
	WaitTimeout     string            `tfsdk:"wait_timeout"`
	DeleteWorkloads bool              `tfsdk:"delete_workloads"`
	Tunnel          *tunnelModel      `tfsdk:"tunnel"`
}

type tunnelModel struct {
	Server          string `tfsdk:"server"`
	ProxyURL        string `tfsdk:"proxy_url"`
	CAPath          string `tfsdk:"ca_path"`
	CertificatePath string `tfsdk:"certificate_path"`
	KeyPath         string `tfsdk:"key_path"`
}

func (m karmadaMemberModel) Title() string { return m.Name }

func tunnelBlock() schema.SingleNestedBlock {
	file := func(what string) schema.Attribute {
		return setting(required+"A file with "+what+", in PEM.", check.String(check.Filled))
	}
	return schema.SingleNestedBlock{
		MarkdownDescription: "The proxy-server of a Karmada that Slipway did not install.",
		Attributes: map[string]schema.Attribute{
			"server": setting(required+"Its port for agents, as `HOST:PORT`.", check.String(check.Endpoint)),
			"proxy_url": setting(
				required+"Where karmada-aggregated-apiserver reaches its HTTP CONNECT front end.",
				check.String(artifact.CheckURL),
			),
			"ca_path":          file("its CA"),
			"certificate_path": file("proxy-agent's certificate"),
			"key_path":         file("proxy-agent's key"),
		},
	}
}

func (karmadaMemberModel) Describe() adapter.Description {
	labelValue := check.String(check.KubernetesRule(validation.IsValidLabelValue))
	return adapter.Description{
		Kind:              karmada.MemberKind,
		ParentAttribute:   "cluster",
		PreflightsDestroy: true,
		Schema: schema.Schema{
			MarkdownDescription: "A cluster's membership of Karmada. Every plan makes a real request through Karmada's proxy, and names the hop that is broken.",
			Blocks:              map[string]schema.Block{"tunnel": tunnelBlock()},
			Attributes: map[string]schema.Attribute{
				"karmada": adapter.TargetAttribute(
					"The `ref` of a `slipway_karmada`, or `{ kubeconfig_path = \"...\" }` with an administrator of any other Karmada's own API.",
					adapter.RefCheck{Kinds: []string{adapter.KarmadaKind}, OrKubeconfig: true},
				),
				"name": memberNameAttribute("Karmada"),
				"mode": schema.StringAttribute{
					Required: true,
					Validators: []validator.String{
						stringvalidator.OneOf(string(karmada.Push), string(karmada.Pull), string(karmada.Tunnel)),
					},
					MarkdownDescription: "`push`: Karmada calls the member. `pull`: an agent in the member calls Karmada, whose proxy still calls the member. " +
						"`tunnel`: pull, and the proxy goes through a tunnel that the member opens. It can change only between `pull` and `tunnel`.",
				},
				"api_endpoint": apiEndpointAttribute("Karmada, or in `tunnel` mode proxy-agent, reaches"),
				"karmada_endpoint": setting(
					"The URL at which karmada-agent reaches Karmada. Default: its `url`, or the kubeconfig's server.",
					check.String(check.ServerURL),
				),
				"labels": schema.MapAttribute{
					Optional:            true,
					ElementType:         types.StringType,
					MarkdownDescription: "Labels of its Cluster, for policies to select.",
					Validators: check.Entries(
						check.KubernetesRule(validation.IsQualifiedName),
						check.KubernetesRule(validation.IsValidLabelValue),
					),
				},
				"cloud_provider": setting("The Cluster's `provider`, a name that Terraform reserves.", labelValue),
				"region":         setting("The Cluster's region.", labelValue),
				"zones": schema.ListAttribute{
					Optional:            true,
					ElementType:         types.StringType,
					MarkdownDescription: "The Cluster's zones.",
					Validators: []validator.List{
						listvalidator.NoNullValues(),
						listvalidator.ValueStringsAre(labelValue),
					},
				},
				"image_repository": mirrorAttribute("`karmada-agent` and `proxy-agent`"),
				"agent_version": setting(
					"karmada-agent's version. Default: that of the `slipway_karmada`. Required for an agent of any other Karmada.",
					check.Version(compat.CheckKarmada),
				),
				"delete_workloads": schema.BoolAttribute{
					Optional: true,
					MarkdownDescription: "Have a destroy delete from the member what Karmada has propagated, but for namespaces, CRDs, claims and volumes. " +
						"Apply this before the destroy. Default: everything stays.",
				},
				"renew_before": renewBeforeAttribute(),
				"wait_timeout": waitAttribute(),
			},
		},
	}
}

func (karmadaMemberModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	requireIn("tunnel", tunnelBlock(), config, diags)
}

func (m karmadaMemberModel) Plan(
	before *karmadaMemberModel,
	planned adapter.Attributes,
	diags *diag.Diagnostics,
) adapter.Outputs {
	mode, ours := karmada.Mode(m.Mode), accessTarget(m.Karmada).Karmada
	foreign := ours == nil && m.Karmada.KubeconfigPath != ""
	refuse := func(at, summary, detail string) { diags.AddAttributeError(path.Root(at), summary, detail) }
	switch {
	case !planned.Known("mode", "tunnel", "agent_version"):
	case before != nil && (karmada.Mode(before.Mode) == karmada.Push) != (mode == karmada.Push):
		refuse(
			"mode",
			"mode cannot change to or from push",
			"That takes an unjoin. Destroy the member, and declare it again.",
		)
	case m.Tunnel != nil && (mode != karmada.Tunnel || ours != nil):
		refuse(
			"tunnel",
			"The tunnel block does not apply",
			"It is for a member in tunnel mode of a Karmada that Slipway did not install.",
		)
	case mode == karmada.Tunnel && ours != nil && ours.TunnelPort == 0 && planned.Known("karmada"):
		refuse(
			"mode",
			"This Karmada has no tunnel server",
			"Set tunnel = true on the slipway_karmada, or choose push or pull.",
		)
	case mode == karmada.Tunnel && foreign && m.Tunnel == nil:
		refuse(
			"mode",
			"This Karmada has no tunnel server that Slipway knows of",
			"Karmada does not come with one. Run apiserver-network-proxy's proxy-server beside "+
				"karmada-aggregated-apiserver, as the Karmada guide shows, and describe it in a tunnel block; or choose push or pull.",
		)
	case mode != karmada.Push && foreign && m.AgentVersion == "":
		refuse(
			"agent_version",
			"Missing required argument",
			"Slipway does not know this Karmada's version. Set agent_version to it.",
		)
	}
	return adapter.Outputs{}
}

func (m karmadaMemberModel) Derive(
	_ context.Context,
	_ *adapter.Session,
	planned adapter.Attributes,
	diags *diag.Diagnostics,
) map[string]attr.Value {
	if _, err := m.Tunnel.read(); err != nil && planned.Known("tunnel") {
		diags.AddAttributeError(path.Root("tunnel"), "Cannot use the tunnel's files", err.Error())
	}
	return nil
}

// read leaves the keys out when it fails.
func (m *tunnelModel) read() (karmada.TunnelServer, error) {
	if m == nil {
		return karmada.TunnelServer{}, nil
	}
	server := karmada.TunnelServer{Address: m.Server, ProxyURL: m.ProxyURL}
	var texts []string
	for _, name := range []string{m.CAPath, m.CertificatePath, m.KeyPath} {
		content, err := check.ReadText(name)
		if err != nil {
			return server, err
		}
		texts = append(texts, pki.Tidy(content))
	}
	if _, err := pki.ParseCert(texts[0]); err != nil {
		return server, fmt.Errorf("%s: %w", m.CAPath, err)
	}
	if !pki.KeyMatches(texts[1], pki.Redact(texts[2])) {
		return server, fmt.Errorf("%s is not the key of the certificate in %s", m.KeyPath, m.CertificatePath)
	}
	server.CA, server.Client = texts[0], pki.Pair{Cert: texts[1], Key: texts[2]}
	return server, nil
}

func (m karmadaMemberModel) Job(_ context.Context, b adapter.JobRequest[karmadaMemberModel]) (adapter.Job, error) {
	// A refresh and a destroy have the old paths, whose files may have moved.
	tunnel, err := m.Tunnel.read()
	if err != nil && b.Config != nil {
		return adapter.Job{}, err
	}
	member := karmada.NewMember(siteOf(b, m.InCluster), otherSiteOf(b, m.InCluster, m.Karmada), karmada.MemberSpec{
		Name:            m.Name,
		Mode:            karmada.Mode(m.Mode),
		Endpoint:        m.APIEndpoint,
		KarmadaEndpoint: m.KarmadaEndpoint,
		Labels:          m.Labels,
		Provider:        m.Provider,
		Region:          m.Region,
		Zones:           m.Zones,
		Mirror:          m.ImageRepository,
		Version:         check.ParsedVersion(m.AgentVersion),
		Tunnel:          tunnel,
		RenewBefore: check.ParsedDuration(
			m.RenewBefore,
		),
		WaitLimit:       check.ParsedDuration(m.WaitTimeout),
		Applying:        b.Config != nil,
		Abandoned:       slices.Contains(b.Session.AbandonedMembers, m.Name),
		DeleteWorkloads: m.DeleteWorkloads,
	})
	return adapter.NewInClusterJob(
			m.InCluster,
			"karmada-member",
			member,
			func(last karmada.Observed) string { return last.UID },
		).AlsoIn(m.Karmada, m.Name),
		nil
}
