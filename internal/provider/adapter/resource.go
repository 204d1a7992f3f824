package adapter

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

// stateFormat is the schema version of every resource. Terraform refuses a state with a newer one.
const stateFormat = 1

// managedResource implements Terraform's resource interfaces for any Model.
type managedResource[M Model[M]] struct {
	Session *Session
	Description
}

// NewResource returns the Terraform resource for a model.
func NewResource[M Model[M]]() resource.Resource {
	var m M
	return &managedResource[M]{Description: m.Describe()}
}

func (r *managedResource[M]) Metadata(
	_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse,
) {
	response.TypeName = r.Kind
}

func (r *managedResource[M]) Configure(
	_ context.Context, request resource.ConfigureRequest, _ *resource.ConfigureResponse,
) {
	r.Session, _ = request.ProviderData.(*Session)
}

func (r *managedResource[M]) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = r.fullSchema(ctx)
}

// fullSchema adds the attributes that every resource has to the resource's own.
func (d Description) fullSchema(ctx context.Context) schema.Schema {
	full := d.Schema
	full.Version = stateFormat
	full.Attributes = maps.Clone(full.Attributes)
	full.Blocks = map[string]schema.Block{}
	maps.Copy(full.Blocks, d.Schema.Blocks)
	maps.Copy(full.Attributes, map[string]schema.Attribute{
		"drift": field.ComputedList(
			"What differs from the configuration, a line each. After an apply it holds what could not be repaired."),
		"impact": field.ComputedList("What the planned apply will restart, drain, remove or delete, " +
			"and any gap in service, a line each. It is for the plan: the next refresh sets it to null."),
		"host_keys": field.ComputedMap("The SSH key that each host showed, by address."),
	})
	if d.inCluster() {
		maps.Copy(full.Attributes, d.inClusterAttributes())
	} else {
		maps.Copy(full.Attributes, onHostsAttributes())
	}
	full.Blocks["timeouts"] = timeouts.Block(ctx, timeouts.Opts{
		Create: true, CreateDescription: "Default: `1h`.",
		Read: true, ReadDescription: "Default: `5m`.",
		Update: true, UpdateDescription: "Default: `12h`.",
		Delete: true, DeleteDescription: "Default: `1h`.",
	})
	return full
}

func (r *managedResource[M]) ValidateConfig(
	ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse,
) {
	config := Decode[M](ctx, request.Config.Schema.Type(), request.Config.Raw, &response.Diagnostics)
	config.Validate(AttributesOf(request.Config.Raw), &response.Diagnostics)
}
