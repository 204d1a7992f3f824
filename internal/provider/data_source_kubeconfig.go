package provider

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	sourceschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

type kubeconfigModel struct {
	Cluster           adapter.Target `tfsdk:"cluster"`
	User              string         `tfsdk:"user"`
	Groups            []string       `tfsdk:"groups"`
	Lifetime          string         `tfsdk:"lifetime"`
	Server            string         `tfsdk:"server"`
	Kubeconfig        string         `tfsdk:"kubeconfig"`
	Host              string         `tfsdk:"host"`
	CACertificate     string         `tfsdk:"cluster_ca_certificate"`
	ClientCertificate string         `tfsdk:"client_certificate"`
	ClientKey         string         `tfsdk:"client_key"`
	ExpiresAt         string         `tfsdk:"expires_at"`
}

const (
	ephemeralLifetime = "12h"
	storedLifetime    = "720h"
)

func kubeconfigAttributes(lifetime string) map[string]sourceschema.Attribute {
	return map[string]sourceschema.Attribute{
		"cluster": adapter.ForDataSource(
			adapter.TargetAttribute("The `ref` of a control plane, a node pool or a Karmada.",
				adapter.RefCheck{Kinds: []string{adapter.KubernetesKind, adapter.KarmadaKind, adapter.KubeCubeKind}}),
		),
		"user": setting(
			"The user's name. It needs `groups`. Default: `admin`.", check.String(check.Filled), groupsCheck{},
		),
		"groups": sourceschema.ListAttribute{
			Optional:    true,
			ElementType: types.StringType,
			MarkdownDescription: "The user's groups; `[]` for none. Default, without `user`: " +
				"the control plane's or Karmada's `admin_group`, " +
				"which is `cluster-admin` through a binding that can be revoked. " +
				"`system:masters` cannot be revoked.",
			Validators: []validator.List{
				listvalidator.NoNullValues(),
				listvalidator.ValueStringsAre(check.String(check.Filled)),
			},
		},
		"lifetime": setting(
			"How long the certificate lasts. Default: `"+lifetime+"`.", check.DurationBetween("1m", "87600h"),
		),
		"server": setting(
			"The API's URL, whose name must be in its certificate. Default: `control_plane_endpoint`, "+
				"or else the first API server that is ready; or Karmada's `url`.",
			check.String(check.ServerURL),
		),
		"kubeconfig": sourceschema.StringAttribute{
			Computed:            true,
			Sensitive:           true,
			MarkdownDescription: "The whole file.",
		},
		"client_key": sourceschema.StringAttribute{
			Computed:            true,
			Sensitive:           true,
			MarkdownDescription: "The user's key, in PEM.",
		},
		"client_certificate":     output("The user's certificate, in PEM."),
		"cluster_ca_certificate": output("The cluster's CA, in PEM."),
		"host":                   output("The API's URL."),
		"expires_at":             output("When the certificate ends, in RFC 3339."),
	}
}

// groupsCheck keeps a named user from becoming the cluster's administrator by default.
type groupsCheck struct{}

func (groupsCheck) Description(context.Context) string         { return "" }
func (groupsCheck) MarkdownDescription(context.Context) string { return "" }

func (groupsCheck) ValidateString(
	_ context.Context, request validator.StringRequest, response *validator.StringResponse,
) {
	if !request.ConfigValue.IsNull() && !request.ConfigValue.IsUnknown() &&
		adapter.AttributesOf(request.Config.Raw)["groups"].IsNull() {
		response.Diagnostics.AddAttributeError(
			path.Root("groups"),
			"A named user needs groups",
			"Set groups = [] for a user who gets rights only through bindings of your own, "+
				"or name the admin_group for an administrator.",
		)
	}
}

// issueKubeconfig reads a CA, and writes nothing anywhere.
func issueKubeconfig(
	ctx context.Context,
	c *adapter.Configured,
	config tfsdk.Config,
	stable bool,
	set func(context.Context, path.Path, any) diag.Diagnostics,
	diags *diag.Diagnostics,
) {
	m := adapter.Decode[kubeconfigModel](ctx, config.Schema.Type(), config.Raw, diags)
	if diags.HasError() || !c.MustBeReady(diags) {
		return
	}
	issuer, err := accessTarget(m.Cluster).Issuer(ctx, c.Session.Connector.WithStoredKeys(m.Cluster.HostKeys))
	grant := access.Grant{
		Cluster:  issuer.Cluster,
		Server:   cmp.Or(m.Server, issuer.Server),
		User:     cmp.Or(m.User, "admin"),
		Groups:   m.Groups,
		Lifetime: check.ParsedDuration(cmp.Or(m.Lifetime, ephemeralLifetime)),
		Stable:   stable,
	}
	if stable {
		grant.Lifetime = check.ParsedDuration(cmp.Or(m.Lifetime, storedLifetime))
	}
	if m.Groups == nil && m.User == "" {
		grant.Groups = []string{issuer.AdminGroup}
	}
	var issued access.Kubeconfig
	if err == nil {
		issued, err = grant.Issue(issuer.CA, time.Now())
	}
	if err != nil {
		diags.AddError("Cannot issue a kubeconfig", err.Error())
		return
	}
	for name, value := range map[string]string{
		"kubeconfig": issued.File, "host": issued.Server, "cluster_ca_certificate": issued.CA,
		"client_certificate": issued.Client.Cert, "client_key": issued.Client.Key,
		"expires_at": issued.Expires.UTC().Format(time.RFC3339),
	} {
		diags.Append(set(ctx, path.Root(name), value)...)
	}
}

type kubeconfigSource struct{ source }

func (*kubeconfigSource) Metadata(
	_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse,
) {
	response.TypeName = "slipway_kubeconfig"
}

func (*kubeconfigSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = sourceschema.Schema{
		MarkdownDescription: "A kubeconfig that stays the same from plan to plan, " +
			"until half of its lifetime has passed. " +
			"**Its key is stored in state and in saved plans**, which nothing else of Slipway's does: " +
			"prefer the ephemeral resource.",
		Attributes: kubeconfigAttributes(storedLifetime),
	}
}

func (s *kubeconfigSource) Read(
	ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse,
) {
	issueKubeconfig(ctx, &s.Configured, request.Config, true, response.State.SetAttribute, &response.Diagnostics)
}

type ephemeralKubeconfig struct{ adapter.Configured }

func (*ephemeralKubeconfig) Metadata(
	_ context.Context, _ ephemeral.MetadataRequest, response *ephemeral.MetadataResponse,
) {
	response.TypeName = "slipway_kubeconfig"
}

func (e *ephemeralKubeconfig) Configure(
	_ context.Context, request ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse,
) {
	e.SetSession(request.ProviderData)
}

func (*ephemeralKubeconfig) Schema(_ context.Context, _ ephemeral.SchemaRequest, response *ephemeral.SchemaResponse) {
	response.Schema = ephemeralschema.Schema{
		MarkdownDescription: "A fresh kubeconfig for one run, to configure other providers with. It is stored nowhere.",
		Attributes:          map[string]ephemeralschema.Attribute{},
	}
	for name, attribute := range kubeconfigAttributes(ephemeralLifetime) {
		response.Schema.Attributes[name] = attribute
	}
}

func (e *ephemeralKubeconfig) Open(
	ctx context.Context, request ephemeral.OpenRequest, response *ephemeral.OpenResponse,
) {
	issueKubeconfig(ctx, &e.Configured, request.Config, false, response.Result.SetAttribute, &response.Diagnostics)
}
