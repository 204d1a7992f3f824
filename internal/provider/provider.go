// Package provider is all that knows of Terraform: schemas, plan logic and diagnostics.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/config"
)

// Serve answers Terraform until it hangs up.
func Serve(ctx context.Context, version string, debug bool) error {
	if !debug {
		go exitWithTerraform()
	}
	return providerserver.Serve(ctx, func() provider.Provider { return New(version) },
		providerserver.ServeOpts{Address: "registry.terraform.io/slipway/slipway", Debug: debug})
}

// New returns the provider.
func New(version string) provider.Provider { return &slipway{version: version} }

type slipway struct{ version string }

var _ provider.ProviderWithEphemeralResources = (*slipway)(nil)

func (p *slipway) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName, response.Version = "slipway", p.version
}

func (p *slipway) Schema(_ context.Context, _ provider.SchemaRequest, response *provider.SchemaResponse) {
	response.Schema = config.Schema()
}

// Configure connects to nothing. Settings may still be unknown here, even for a Read.
func (p *slipway) Configure(
	ctx context.Context, request provider.ConfigureRequest, response *provider.ConfigureResponse,
) {
	s := &adapter.Session{}
	if request.Config.Raw.IsFullyKnown() {
		block := adapter.Decode[config.Model](ctx, request.Config.Schema.Type(), request.Config.Raw,
			&response.Diagnostics)
		s = config.NewSession(block, &response.Diagnostics)
	}
	response.ResourceData, response.DataSourceData, response.EphemeralResourceData = s, s, s
}

func (p *slipway) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		adapter.NewResource[etcdModel],
		adapter.NewResource[controlPlaneModel],
		adapter.NewResource[poolModel],
		adapter.NewResource[crdsModel],
		adapter.NewResource[releaseModel],
		adapter.NewResource[kuboardModel],
		adapter.NewResource[karmadaModel],
		adapter.NewResource[karmadaMemberModel],
		adapter.NewResource[pivotModel],
		adapter.NewResource[kubecubeMemberModel],
	}
}

func (p *slipway) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return &hostSource{} },
		func() datasource.DataSource { return &healthSource{} },
		func() datasource.DataSource { return &artifactsSource{} },
		func() datasource.DataSource { return &kubeconfigSource{} },
	}
}

func (p *slipway) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return &ephemeralKubeconfig{} }}
}
