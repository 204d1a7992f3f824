package adapter

import (
	"cmp"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// InCluster holds the attributes of every resource that lives in a cluster.
type InCluster struct {
	Common
	Cluster Target `tfsdk:"cluster"`
	Ref     Target `tfsdk:"ref"`
}

func (InCluster) Hosts() HostMap { return nil }

func TargetTypes() map[string]attr.Type {
	all := maps.Clone(RefTypes)
	all["kubeconfig_path"], all["context"] = types.StringType, types.StringType
	return all
}

func (d Description) inClusterAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"cluster": ClusterAttribute(d.AllowsKarmada),
		"id": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The UID of the cluster's `kube-system`, and the resource's name. It keeps the resource from being looked for in another cluster.",
		},
		"owner_id": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The ID of this state's claim on the objects. It changes when another state adopts them.",
		},
		"ref": schema.ObjectAttribute{
			Computed:       true,
			AttributeTypes: TargetTypes(),
			MarkdownDescription: cmp.Or(
				d.RefDescription,
				"The same as `cluster`. Give it as the `cluster` of what must come after this resource.",
			),
		},
	}
}

// AlsoIn also keeps other jobs off the name in the second cluster.
func (j Job) AlsoIn(other Target, name string) Job {
	j.Exclusive, j.OtherHosts = append(j.Exclusive, other.Key()+name), append(j.OtherHosts, other.Hosts.Specs()...)
	return j
}

// NewInClusterJob keeps other jobs on the same subject of that cluster out.
func NewInClusterJob[O any](r InCluster, subject string, system converge.System[O], uid func(O) string) Job {
	work := NewJob(system, func(last O) string { return cmp.Or(r.ID, uid(last)+"/"+subject) })
	work.Exclusive = []string{r.Cluster.Key() + subject}
	work.OtherHosts = r.Cluster.Hosts.Specs()
	return work
}
