package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

type ephemeralKubeconfig struct{ session *adapter.Session }

func (*ephemeralKubeconfig) Metadata(
	_ context.Context, _ ephemeral.MetadataRequest, response *ephemeral.MetadataResponse,
) {
	response.TypeName = "slipway_kubeconfig"
}

func (e *ephemeralKubeconfig) Configure(
	_ context.Context, request ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse,
) {
	e.session, _ = request.ProviderData.(*adapter.Session)
}

func (*ephemeralKubeconfig) Schema(_ context.Context, _ ephemeral.SchemaRequest, response *ephemeral.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "A fresh kubeconfig for one run, to configure other providers with. It is stored nowhere.",
		Attributes:          map[string]schema.Attribute{},
	}
	for name, attribute := range kubeconfigAttributes(ephemeralLifetime) {
		response.Schema.Attributes[name] = attribute
	}
}

func (e *ephemeralKubeconfig) Open(
	ctx context.Context, request ephemeral.OpenRequest, response *ephemeral.OpenResponse,
) {
	diags := &response.Diagnostics
	config := e.session.WithMaintenance(request.Config.Raw)
	m := adapter.Decode[kubeconfigModel](ctx, request.Config.Schema.Type(), config, diags)
	if diags.HasError() || !e.session.MustBeReady(diags) {
		return
	}
	for name, value := range m.issue(ctx, e.session, false, diags) {
		diags.Append(response.Result.SetAttribute(ctx, path.Root(name), value)...)
	}
}
