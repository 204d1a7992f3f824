package provider

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

type healthModel struct {
	Cluster           adapter.Target `tfsdk:"cluster"`
	ExpiresWithin     string         `tfsdk:"certificates_expire_within"`
	Healthy           bool           `tfsdk:"healthy"`
	Problems          []string       `tfsdk:"problems"`
	KubernetesVersion string         `tfsdk:"kubernetes_version"`
}

func healthSource() datasource.DataSource {
	return &dataSource[healthModel]{name: "slipway_cluster_health", read: readHealth, schema: schema.Schema{
		MarkdownDescription: "The health of any cluster, as its API shows it: " +
			"the API itself, nodes, version skew, the pods of `kube-system`, " +
			"APIServices and certificates. An API that does not answer is a problem, not an error.",
		Attributes: map[string]schema.Attribute{
			"cluster": adapter.ForDataSource(adapter.ClusterAttribute(false)),
			"certificates_expire_within": field.String("The API server's certificate, or one in the kubeconfig, "+
				"is a problem when it ends within this time. Default: `168h`.", check.DurationBetween("0s", "876000h")),
			"healthy":            field.ComputedBool("Whether `problems` is empty."),
			"problems":           field.ComputedList("A line for each problem, sorted."),
			"kubernetes_version": field.ComputedString("The version of the API server that answered, or null."),
		},
	}}
}

func readHealth(ctx context.Context, s *adapter.Session, m healthModel, state *tfsdk.State, diags *diag.Diagnostics) {
	var health kube.Health
	client, err := refs.Target(m.Cluster).Connect(ctx, s.Connector.WithStoredKeys(m.Cluster.HostKeys))
	switch _, unreachable := errors.AsType[*access.UnreachableError](err); {
	case unreachable:
		health.Problems = []string{"API: does not answer: " + err.Error()}
	case err != nil:
		diags.AddAttributeError(path.Root("cluster"), "Cannot use this cluster", err.Error())
		return
	default:
		health = client.Health(ctx, time.Now().Add(check.ParsedDuration(cmp.Or(m.ExpiresWithin, "168h"))))
	}
	diags.Append(state.SetAttribute(ctx, path.Root("healthy"), len(health.Problems) == 0)...)
	diags.Append(state.SetAttribute(ctx, path.Root("problems"), append([]string{}, health.Problems...))...)
	if !health.Version.IsZero() {
		diags.Append(state.SetAttribute(ctx, path.Root("kubernetes_version"), health.Version.String())...)
	}
}
