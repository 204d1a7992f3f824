package provider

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

// stateFormat is the schema version of every resource. Terraform refuses a state with a newer one.
const stateFormat = 1

// model is all that one resource must supply. The rest of its dealings with Terraform is managed, below.
type model[M any] interface {
	Shared() common
	Title() string
	Describe() description
	// Hosts is empty for what lives in a cluster.
	Hosts() hostMap
	// Validate checks attributes against each other. Config tells which are known.
	Validate(config attributes, diags *diag.Diagnostics)
	// Plan checks the change from before, which is nil for a create, and computes what follows from it.
	Plan(before *M, planned attributes, diags *diag.Diagnostics) outputs
	// Derive gives the resource's own computed attributes, for which it may read files and download. Fleet may be nil.
	Derive(ctx context.Context, s *session, planned attributes, diags *diag.Diagnostics) map[string]attr.Value
	// Job builds the system that has this model's settings.
	Job(ctx context.Context, b brief[M]) (job, error)
}

// brief is what a job is made from.
type brief[M any] struct {
	session   *session
	connector *host.Connector
	// roster says which hosts the system should have, and who owns it.
	roster inventory.Inventory
	intent access.Intent
	// before is nil in a create. Config alone has the write-only values, and is nil in a refresh and a delete.
	before, config *M
}

// common holds the attributes of every resource.
type common struct {
	ID       string            `tfsdk:"id"`
	OwnerID  string            `tfsdk:"owner_id"`
	Drift    []string          `tfsdk:"drift"`
	HostKeys map[string]string `tfsdk:"host_keys"`
	Timeouts timeouts.Value    `tfsdk:"timeouts"`
}

func (c common) Shared() common { return c }

// hosted holds the attributes of every resource that has hosts of its own.
type hosted struct {
	common
	Name string   `tfsdk:"name"`
	Ref  refModel `tfsdk:"ref"`
}

func (h hosted) Title() string { return h.Name }

func (hosted) Derive(context.Context, *session, attributes, *diag.Diagnostics) map[string]attr.Value {
	return nil
}

// description is what does not depend on a resource's values.
type description struct {
	kind   string
	role   host.Role
	schema schema.Schema
	// hosts and version name those two attributes. What lives in a cluster has neither.
	hosts, version string
	// fixed attributes cannot change, since that would mean another cluster.
	fixed []string
	// refInputs are the attributes that the ref is computed from.
	refInputs []string
	// parent names the attribute that holds the ref of what this stands on.
	parent string
	// findHosts is set where a marker declares only its own host. It gives an import the others.
	findHosts func(ctx context.Context, connector *host.Connector, id string, parent refModel) (hostMap, error)
	// secretsVersion names the attribute whose change sends write-only values again, if there is one.
	secretsVersion string
	// farewell is a warning for a plan that destroys the resource.
	farewell string
	// inKarmada is set where cluster may be a Karmada's API. RefText describes a ref that is more than cluster.
	inKarmada bool
	refText   string
	// foreseesDestroy is set where a plan to destroy the resource looks at what would go with it.
	foreseesDestroy bool
	// restate imports a resource that lives in a cluster. It is nil for one that cannot be imported.
	restate func(ctx context.Context, s *session, id string, state *tfsdk.State, diags *diag.Diagnostics)
}

func (d description) inCluster() bool { return d.hosts == "" }

// outputs are the computed attributes that are known at plan.
type outputs struct {
	ref refModel
	// pinned is the value of pinned_versions, for a resource that has it.
	pinned map[string]string
}

// job is a converge.System, without the type of its observations.
type job struct {
	look func(context.Context) (converge.Plan, error)
	run  func(context.Context, converge.Options) (id string, left converge.Plan, err error)
	// secretsChanged is set for a resource with a secretsVersion. It compares the write-only values with the deployed ones.
	secretsChanged func(context.Context) (bool, error)
	// also holds the hosts that are read, and belong to another resource.
	also []host.Spec
	// rollout is the ID of a cluster whose pools must take this change one at a time.
	rollout string
	// exclusive names what only one job at a time may work on, such as a release that a rename both makes and destroys.
	exclusive []string
}

func newJob[O any](system converge.System[O], id func(O) string) job {
	return job{
		look: func(ctx context.Context) (converge.Plan, error) {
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

// managed is the one adapter between Terraform and the loop.
type managed[M model[M]] struct {
	configured
	description
}

func newResource[M model[M]]() resource.Resource {
	var m M
	return &managed[M]{description: m.Describe()}
}

var (
	_ resource.ResourceWithConfigure      = (*managed[etcdModel])(nil)
	_ resource.ResourceWithValidateConfig = (*managed[etcdModel])(nil)
	_ resource.ResourceWithModifyPlan     = (*managed[etcdModel])(nil)
	_ resource.ResourceWithImportState    = (*managed[etcdModel])(nil)
)

func (r *managed[M]) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = r.kind
}

func (r *managed[M]) Configure(_ context.Context, request resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.take(request.ProviderData)
}

func (r *managed[M]) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = r.describeAll(ctx)
}

func (d description) describeAll(ctx context.Context) schema.Schema {
	full := d.schema
	full.Version, full.Attributes, full.Blocks = stateFormat, maps.Clone(full.Attributes), maps.Clone(full.Blocks)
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
		maps.Copy(full.Attributes, d.residentAttributes())
	} else {
		maps.Copy(full.Attributes, hostedAttributes())
	}
	full.Blocks["timeouts"] = timeouts.Block(ctx, timeouts.Opts{
		Create: true, CreateDescription: "Default: `1h`.", Read: true, ReadDescription: "Default: `5m`.",
		Update: true, UpdateDescription: "Default: `12h`.", Delete: true, DeleteDescription: "Default: `1h`.",
	})
	return full
}

func (r *managed[M]) ValidateConfig(
	ctx context.Context,
	request resource.ValidateConfigRequest,
	response *resource.ValidateConfigResponse,
) {
	config := decode[M](ctx, request.Config.Schema.Type(), request.Config.Raw, &response.Diagnostics)
	config.Validate(attributesOf(request.Config.Raw), &response.Diagnostics)
}
