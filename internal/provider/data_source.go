package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

// dataSource implements Terraform's interfaces for any data source whose configuration is the model M.
type dataSource[M any] struct {
	name   string
	schema schema.Schema
	// offline is set if read needs no session.
	offline bool
	// read adds the computed attributes to the state, which starts as the configuration.
	read    func(ctx context.Context, s *adapter.Session, config M, state *tfsdk.State, diags *diag.Diagnostics)
	session *adapter.Session
}

func (d *dataSource[M]) Metadata(
	_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse,
) {
	response.TypeName = d.name
}

func (d *dataSource[M]) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = d.schema
}

func (d *dataSource[M]) Configure(
	_ context.Context, request datasource.ConfigureRequest, _ *datasource.ConfigureResponse,
) {
	d.session, _ = request.ProviderData.(*adapter.Session)
}

func (d *dataSource[M]) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	diags := &response.Diagnostics
	config := adapter.Decode[M](ctx, request.Config.Schema.Type(), d.session.WithMaintenance(request.Config.Raw), diags)
	if !diags.HasError() && (d.offline || d.session.MustBeReady(diags)) {
		d.read(ctx, d.session, config, &response.State, diags)
	}
}
