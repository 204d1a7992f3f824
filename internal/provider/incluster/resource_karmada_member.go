package incluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/member"
	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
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
	Replicas        int64             `tfsdk:"replicas"`
	PullSecrets     []string          `tfsdk:"image_pull_secrets"`
	InheritImages   bool              `tfsdk:"inherit_images"`
	Agent           *tuningModel      `tfsdk:"agent"`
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
		return field.String(required+"A file with "+what+", in PEM.", check.Filled)
	}
	return schema.SingleNestedBlock{
		MarkdownDescription: "The proxy-server of a Karmada that Slipway did not install.",
		Attributes: map[string]schema.Attribute{
			"server": field.String(required+"Its port for agents, as `HOST:PORT`.", check.Endpoint),
			"proxy_url": field.String(required+"Where karmada-aggregated-apiserver reaches its HTTP CONNECT front end.",
				check.String(artifact.CheckURL)),
			"ca_path":          file("its CA"),
			"certificate_path": file("proxy-agent's certificate"),
			"key_path":         file("proxy-agent's key"),
		},
	}
}

func (karmadaMemberModel) Describe() adapter.Description {
	return adapter.Description{
		Kind:              member.Kind,
		ParentAttribute:   "cluster",
		PreflightsDestroy: true,
		Schema: schema.Schema{
			MarkdownDescription: "A cluster's membership of Karmada. " +
				"Every plan makes a real request through Karmada's proxy, and names the hop that is broken.",
			Blocks: map[string]schema.Block{"tunnel": tunnelBlock()},
			Attributes: map[string]schema.Attribute{
				"karmada": adapter.TargetAttribute("The `ref` of a `slipway_karmada`, "+
					"or `{ kubeconfig_path = \"...\" }` with an administrator of any other Karmada's own API.",
					adapter.RefCheck{Kinds: []string{adapter.KarmadaKind}, OrKubeconfig: true}),
				"name": memberNameAttribute("Karmada"),
				"mode": field.RequiredString(
					"`push`: Karmada calls the member. `pull`: an agent in the member calls Karmada, "+
						"whose proxy still calls the member. `tunnel`: pull, and the proxy goes through a tunnel "+
						"that the member opens. It can change only between `pull` and `tunnel`.",
					stringvalidator.OneOf(string(member.Push), string(member.Pull), string(member.Tunnel))),
				"api_endpoint": apiEndpointAttribute("Karmada, or in `tunnel` mode proxy-agent, reaches", "only"),
				"karmada_endpoint": field.String(
					"The URL at which karmada-agent reaches Karmada. Default: its `url`, or the kubeconfig's server.",
					check.ServerURL),
				"labels": field.MapOf("Labels of its Cluster, for policies to select.",
					check.KubernetesRule(validation.IsQualifiedName), check.LabelValue),
				"cloud_provider": field.String("The Cluster's `provider`, a name that Terraform reserves.",
					check.LabelValue),
				"region":             field.String("The Cluster's region.", check.LabelValue),
				"zones":              field.ListOf("The Cluster's zones.", check.LabelValue),
				"image_repository":   mirrorAttribute("`karmada-agent` and `proxy-agent`"),
				"image_pull_secrets": pullSecretsAttribute("the member's `karmada-system`"),
				"inherit_images": field.PinnedBool(true,
					"Without `image_repository` and `image_pull_secrets`, take those of the `slipway_karmada`. "+
						"The logins in its Secrets are copied to the member."),
				"replicas": field.IntBetween(
					"How many of each agent run, on different nodes. Default: those of the `slipway_karmada`, or 1.",
					1, mostReplicas),
				"agent": schema.SingleNestedAttribute{
					Optional: true, MarkdownDescription: "Settings of karmada-agent.", Attributes: tuningAttributes(),
				},
				"agent_version": field.String("karmada-agent's version. Default: that of the `slipway_karmada`. "+
					"Required for an agent of any other Karmada.", check.Version(compat.CheckKarmada)),
				"delete_workloads": field.Bool(
					"Have a destroy delete from the member what Karmada has propagated, but for namespaces, CRDs, " +
						"claims and volumes. Apply this before the destroy. Default: everything stays."),
				"renew_before": field.RenewBefore(),
				"wait_timeout": waitAttribute(),
			},
		},
	}
}

func (karmadaMemberModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	requireIn("tunnel", tunnelBlock(), config, diags)
}

func (m karmadaMemberModel) Plan(
	before *karmadaMemberModel, planned adapter.Attributes, diags *diag.Diagnostics,
) adapter.Outputs {
	refusals := member.Classify(cmp.Or(before, &m).spec(), m.spec(), refs.Target(m.Karmada))
	reportRefusals(refusals, planned, diags)
	text := member.CheckEndpoint(m.spec(), refs.Target(m.Cluster))
	switch {
	// The ID of a cluster that the same apply makes is not known yet.
	case text == "" || !planned.Known("api_endpoint") || !adapter.AttributesOf(planned["cluster"]).Known("settings"):
	case before == nil:
		diags.AddAttributeError(path.Root("api_endpoint"), "api_endpoint has no default here", text)
	default:
		diags.AddWarning(adapter.NoteTitle, text)
	}
	return adapter.Outputs{}
}

func (m karmadaMemberModel) Derive(
	_ context.Context, _ *adapter.Session, planned adapter.Attributes, diags *diag.Diagnostics,
) map[string]attr.Value {
	if _, err := m.Tunnel.read(); err != nil && planned.Known("tunnel") {
		diags.AddAttributeError(path.Root("tunnel"), "Cannot use the tunnel's files", err.Error())
	}
	return nil
}

// read leaves the keys out when it fails.
func (m *tunnelModel) read() (member.TunnelServer, error) {
	if m == nil {
		return member.TunnelServer{}, nil
	}
	server := member.TunnelServer{Address: m.Server, ProxyURL: m.ProxyURL}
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

// spec reads no file, and so lacks the tunnel's keys.
func (m karmadaMemberModel) spec() member.Spec {
	spec := member.Spec{
		Name:            m.Name,
		Mode:            member.Mode(m.Mode),
		Endpoint:        m.APIEndpoint,
		KarmadaEndpoint: m.KarmadaEndpoint,
		Labels:          m.Labels,
		Provider:        m.Provider,
		Region:          m.Region,
		Zones:           m.Zones,
		Mirror:          m.ImageRepository,
		Version:         check.ParsedVersion(m.AgentVersion),
		RenewBefore:     check.ParsedDuration(m.RenewBefore),
		WaitLimit:       check.ParsedDuration(m.WaitTimeout),
		DeleteWorkloads: m.DeleteWorkloads,
		Replicas:        int(m.Replicas),
		PullSecrets:     m.PullSecrets,
		InheritsImages:  m.InheritImages,
	}
	if m.Agent != nil {
		spec.Agent = new(m.Agent.tuning())
	}
	if m.Tunnel != nil {
		spec.Tunnel = member.TunnelServer{Address: m.Tunnel.Server, ProxyURL: m.Tunnel.ProxyURL}
	}
	return spec
}

func (m karmadaMemberModel) Job(
	_ context.Context, request adapter.JobRequest[karmadaMemberModel],
) (adapter.Job, error) {
	spec := m.spec()
	spec.Abandoned = slices.Contains(request.Session.AbandonedMembers, m.Name)
	// A refresh and a destroy have the old paths, whose files may have moved.
	var err error
	if spec.Tunnel, err = m.Tunnel.read(); err != nil && request.Intent.HasConfig() {
		return adapter.Job{}, err
	}
	system := member.New(scopeOf(request, m.Cluster, m.ID), otherScopeOf(request, m.Karmada, m.ID), spec)
	uid := func(last member.Observed) string { return last.UID }
	return adapter.NewInClusterJob(m.InCluster, "karmada-member", system, uid).AlsoIn(m.Karmada, m.Name), nil
}
