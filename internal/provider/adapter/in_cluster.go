package adapter

import (
	"cmp"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// InCluster holds the attributes of every resource that lives in a cluster.
type InCluster struct {
	Common
	Cluster Target `tfsdk:"cluster"`
	Ref     Target `tfsdk:"ref"`
}

func (InCluster) Hosts() HostMap { return nil }

func targetTypes() map[string]attr.Type {
	all := maps.Clone(refTypes)
	all["kubeconfig_path"], all["context"] = types.StringType, types.StringType
	return all
}

func (d Description) inClusterAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"cluster": ClusterAttribute(d.AllowsKarmada),
		"id": schema.StringAttribute{
			Computed: true,
			MarkdownDescription: "The UID of the cluster's `kube-system`, and the resource's name. " +
				"It keeps the resource from being looked for in another cluster.",
		},
		"owner_id": schema.StringAttribute{
			Computed: true,
			MarkdownDescription: "The ID of this state's claim on the objects. " +
				"It changes when another state adopts them.",
		},
		"ref": schema.ObjectAttribute{
			Computed:       true,
			AttributeTypes: targetTypes(),
			MarkdownDescription: cmp.Or(d.RefDescription,
				"The same as `cluster`. Give it as the `cluster` of what must come after this resource."),
		},
	}
}
