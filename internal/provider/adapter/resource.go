package adapter

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// StateFormat is the schema version of every resource. Terraform refuses a state with a newer one.
const StateFormat = 1

// Model is all that one resource must supply. The rest of its dealings with Terraform is managed, below.
type Model[M any] interface {
	Shared() Common
	Title() string
	Describe() Description
	// Hosts is empty for what lives in a cluster.
	Hosts() HostMap
	// Validate checks attributes against each other. Config tells which are known.
	Validate(config Attributes, diags *diag.Diagnostics)
	// Plan checks the change from before, which is nil for a create, and computes what follows from it.
	Plan(before *M, planned Attributes, diags *diag.Diagnostics) Outputs
	// Derive gives the resource's own computed attributes, for which it may read files and download. Fleet may be nil.
	Derive(ctx context.Context, s *Session, planned Attributes, diags *diag.Diagnostics) map[string]attr.Value
	// Job builds the system that has this model's settings.
	Job(ctx context.Context, b JobRequest[M]) (Job, error)
}

// JobRequest is what a job is made from.
type JobRequest[M any] struct {
	Session   *Session
	Connector *host.Connector
	// Inventory says which hosts the system should have, and who owns it.
	Inventory inventory.Inventory
	Intent    access.Intent
	// Before is nil in a create. Config alone has the write-only values, and is nil in a refresh and a delete.
	Before, Config *M
}

// Common holds the attributes of every resource.
type Common struct {
	ID       string            `tfsdk:"id"`
	OwnerID  string            `tfsdk:"owner_id"`
	Drift    []string          `tfsdk:"drift"`
	HostKeys map[string]string `tfsdk:"host_keys"`
	Timeouts timeouts.Value    `tfsdk:"timeouts"`
}

func (c Common) Shared() Common { return c }

// Description is what does not depend on a resource's values.
type Description struct {
	Kind   string
	Role   host.Role
	Schema schema.Schema
	// HostsAttribute and version name those two attributes. What lives in a cluster has neither.
	HostsAttribute, VersionAttribute string
	// FixedAttributes attributes cannot change, since that would mean another cluster.
	FixedAttributes []string
	// RefInputs are the attributes that the ref is computed from.
	RefInputs []string
	// ParentAttribute names the attribute that holds the ref of what this stands on.
	ParentAttribute string
	// FindHosts is set where a marker declares only its own host. It gives an import the others.
	FindHosts func(ctx context.Context, connector *host.Connector, id string, parent Ref) (HostMap, error)
	// SecretsVersionAttribute names the attribute whose change sends write-only values again, if there is one.
	SecretsVersionAttribute string
	// DestroyWarning is a warning for a plan that destroys the resource.
	DestroyWarning string
	// AllowsKarmada is set where cluster may be a Karmada's API. RefText describes a ref that is more than cluster.
	AllowsKarmada  bool
	RefDescription string
	// PreflightsDestroy is set where a plan to destroy the resource looks at what would go with it.
	PreflightsDestroy bool
	// ImportInCluster imports a resource that lives in a cluster. It is nil for one that cannot be imported.
	ImportInCluster func(ctx context.Context, s *Session, id string, state *tfsdk.State, diags *diag.Diagnostics)
}

func (d Description) inCluster() bool { return d.HostsAttribute == "" }

// Outputs are the computed attributes that are known at plan.
type Outputs struct {
	Ref Ref
	// PinnedVersions is the value of pinned_versions, for a resource that has it.
	PinnedVersions map[string]string
}

// Job is a converge.System, without the type of its observations.
type Job struct {
	plan func(context.Context) (converge.Plan, error)
	run  func(context.Context, converge.Options) (id string, left converge.Plan, err error)
	// SecretsChanged is set for a resource with a secretsVersion. It compares the write-only values with the deployed ones.
	SecretsChanged func(context.Context) (bool, error)
	// OtherHosts holds the hosts that are read, and belong to another resource.
	OtherHosts []host.Spec
	// RolloutCluster is the ID of a cluster whose pools must take this change one at a time.
	RolloutCluster string
	// Exclusive names what only one job at a time may work on, such as a release that a rename both makes and destroys.
	Exclusive []string
}

func NewJob[O any](system converge.System[O], id func(O) string) Job {
	return Job{
		plan: func(ctx context.Context) (converge.Plan, error) {
			_, plan, err := converge.ObserveAndCompare(ctx, system)
			return plan, err
		},
		run: func(ctx context.Context, options converge.Options) (string, converge.Plan, error) {
			last, left, err := converge.Run(ctx, system, options)
			if err != nil {
				return "", left, err
			}
			return id(last), left, nil
		},
	}
}

// managedResource is the one adapter between Terraform and the loop.
type managedResource[M Model[M]] struct {
	Configured
	Description
}

func NewResource[M Model[M]]() resource.Resource {
	var m M
	return &managedResource[M]{Description: m.Describe()}
}

func (r *managedResource[M]) Metadata(
	_ context.Context,
	_ resource.MetadataRequest,
	response *resource.MetadataResponse,
) {
	response.TypeName = r.Kind
}

func (r *managedResource[M]) Configure(
	_ context.Context,
	request resource.ConfigureRequest,
	_ *resource.ConfigureResponse,
) {
	r.SetSession(request.ProviderData)
}

func (r *managedResource[M]) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = r.fullSchema(ctx)
}

func (d Description) fullSchema(ctx context.Context) schema.Schema {
	full := d.Schema
	full.Version, full.Attributes, full.Blocks = StateFormat, maps.Clone(full.Attributes), maps.Clone(full.Blocks)
	maps.Copy(full.Attributes, map[string]schema.Attribute{
		"drift": schema.ListAttribute{
			Computed:            true,
			ElementType:         types.StringType,
			MarkdownDescription: "What differs from the configuration, a line each. After an apply it holds what could not be repaired.",
		},
		"host_keys": schema.MapAttribute{
			Computed:            true,
			ElementType:         types.StringType,
			MarkdownDescription: "The SSH key that each host showed, by address.",
		},
	})
	if d.inCluster() {
		maps.Copy(full.Attributes, d.inClusterAttributes())
	} else {
		maps.Copy(full.Attributes, onHostsAttributes())
	}
	full.Blocks["timeouts"] = timeouts.Block(ctx, timeouts.Opts{
		Create: true, CreateDescription: "Default: `1h`.", Read: true, ReadDescription: "Default: `5m`.",
		Update: true, UpdateDescription: "Default: `12h`.", Delete: true, DeleteDescription: "Default: `1h`.",
	})
	return full
}

func (r *managedResource[M]) ValidateConfig(
	ctx context.Context,
	request resource.ValidateConfigRequest,
	response *resource.ValidateConfigResponse,
) {
	config := Decode[M](ctx, request.Config.Schema.Type(), request.Config.Raw, &response.Diagnostics)
	config.Validate(AttributesOf(request.Config.Raw), &response.Diagnostics)
}
