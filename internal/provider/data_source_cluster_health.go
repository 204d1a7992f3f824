package provider

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

type healthModel struct {
	Cluster           adapter.Target `tfsdk:"cluster"`
	ExpiresWithin     string         `tfsdk:"certificates_expire_within"`
	Healthy           bool           `tfsdk:"healthy"`
	Problems          []string       `tfsdk:"problems"`
	KubernetesVersion string         `tfsdk:"kubernetes_version"`
}

type healthSource struct{ source }

func (*healthSource) Metadata(_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = "slipway_cluster_health"
}

func (*healthSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "The health of any cluster, as its API shows it: " +
			"the API itself, nodes, version skew, the pods of `kube-system`, " +
			"APIServices and certificates. An API that does not answer is a problem, not an error.",
		Attributes: map[string]schema.Attribute{
			"cluster": adapter.ForDataSource(adapter.ClusterAttribute(false)),
			"certificates_expire_within": setting(
				"The API server's certificate, or one in the kubeconfig, is a problem when it ends within this time. "+
					"Default: `168h`.",
				check.DurationBetween("0s", "876000h"),
			),
			"healthy": schema.BoolAttribute{
				Computed:            true,
				MarkdownDescription: "Whether `problems` is empty.",
			},
			"problems": schema.ListAttribute{
				Computed:            true,
				ElementType:         types.StringType,
				MarkdownDescription: "A line for each problem, sorted.",
			},
			"kubernetes_version": output("The version of the API server that answered, or null."),
		},
	}
}

func (s *healthSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	diags := &response.Diagnostics
	m := adapter.Decode[healthModel](ctx, request.Config.Schema.Type(), request.Config.Raw, diags)
	if diags.HasError() || !s.MustBeReady(diags) {
		return
	}
	var health kube.Health
	client, err := accessTarget(m.Cluster).Connect(ctx, s.Session.Connector.WithStoredKeys(m.Cluster.HostKeys))
	switch _, unreachable := errors.AsType[*access.UnreachableError](err); {
	case unreachable:
		health.Problems = []string{"API: does not answer: " + err.Error()}
	case err != nil:
		diags.AddAttributeError(path.Root("cluster"), "Cannot use this cluster", err.Error())
		return
	default:
		health = client.Health(ctx, time.Now().Add(check.ParsedDuration(cmp.Or(m.ExpiresWithin, "168h"))))
	}
	diags.Append(response.State.SetAttribute(ctx, path.Root("healthy"), len(health.Problems) == 0)...)
	diags.Append(response.State.SetAttribute(ctx, path.Root("problems"), append([]string{}, health.Problems...))...)
	if !health.Version.IsZero() {
		diags.Append(response.State.SetAttribute(ctx, path.Root("kubernetes_version"), health.Version.String())...)
	}
}
