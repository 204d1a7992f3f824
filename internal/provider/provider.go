// Package provider is all that knows of Terraform: schemas, plan logic and diagnostics.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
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
	response.Schema = providerSchema()
}

// Configure connects to nothing. Settings may still be unknown here, even for a Read.
func (p *slipway) Configure(
	ctx context.Context,
	request provider.ConfigureRequest,
	response *provider.ConfigureResponse,
) {
	s := &session{}
	if request.Config.Raw.IsFullyKnown() {
		config := decode[providerModel](ctx, request.Config.Schema.Type(), request.Config.Raw, &response.Diagnostics)
		s = newSession(config, &response.Diagnostics)
	}
	response.ResourceData, response.DataSourceData, response.EphemeralResourceData = s, s, s
}

func (p *slipway) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		newResource[etcdModel],
		newResource[controlPlaneModel],
		newResource[poolModel],
		newResource[crdsModel],
		newResource[releaseModel],
		newResource[kuboardModel],
		newResource[karmadaModel],
		newResource[karmadaMemberModel],
		newResource[pivotModel],
		newResource[kubecubeMemberModel],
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
