package onhosts

import (
	"cmp"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

type kubeletModel struct {
	MaxPods        int64             `tfsdk:"max_pods"`
	SystemReserved map[string]string `tfsdk:"system_reserved"`
	KubeReserved   map[string]string `tfsdk:"kube_reserved"`
	EvictionHard   map[string]string `tfsdk:"eviction_hard"`
	ExtraArgs      map[string]string `tfsdk:"extra_args"`
	ExtraConfig    string            `tfsdk:"extra_config"`
}

func (m kubeletModel) spec() node.Kubelet {
	extra, _ := node.ParseKubeletConfig(m.ExtraConfig) // Its validator has seen any error.
	return node.Kubelet{
		MaxPods: m.MaxPods, SystemReserved: m.SystemReserved, KubeReserved: m.KubeReserved,
		EvictionHard: m.EvictionHard, ExtraArgs: m.ExtraArgs, ExtraConfig: extra,
	}
}

var checkQuantity = check.Parses(resource.ParseQuantity)

func kubeletBlock() schema.SingleNestedBlock {
	reservable := check.Matching(`^(cpu|memory|ephemeral-storage|pid)$`,
		"one of cpu, memory, ephemeral-storage and pid")
	signal := check.Matching(`^(memory\.available|pid\.available|(node|image|container)fs\.(available|inodesFree))$`,
		"an eviction signal, such as memory.available")
	percentage := check.Matching(`^\d{1,2}(\.\d+)?%$`, "a percentage")
	threshold := check.String(func(text string) error {
		if percentage(text) == nil {
			return nil
		}
		return checkQuantity(text)
	})
	return schema.SingleNestedBlock{
		MarkdownDescription: "Settings of these nodes' kubelets. " +
			"A change restarts them in turn, and leaves pods running.",
		Attributes: map[string]schema.Attribute{
			"max_pods": field.IntBetween("The most pods on a node. Default: 110. A node has addresses for 250.",
				8, 250),
			"system_reserved": field.MapOf("Resources kept for the system, such as `{ memory = \"1Gi\" }`.",
				reservable, checkQuantity),
			"kube_reserved": field.MapOf("Resources kept for the kubelet and containerd.", reservable, checkQuantity),
			"eviction_hard": field.MapOf("Eviction thresholds, by signal. The others keep the kubelet's defaults, "+
				"but on a disk above 80 GiB free space is held to 4 GiB.", signal, threshold),
			"extra_args": field.MapOf("More flags, without their dashes.",
				check.FlagNameExcept(node.ManagedKubeletFlags), check.Line),
			"extra_config": field.String(
				"More fields of `KubeletConfiguration`, as YAML or JSON. Each replaces Slipway's field of that name.",
				check.Parses(node.ParseKubeletConfig)),
		},
	}
}

type drainModel struct {
	Skip                bool   `tfsdk:"skip"`
	Timeout             string `tfsdk:"timeout"`
	AbandonLocalVolumes bool   `tfsdk:"abandon_local_volumes"`
	DeleteUnmanagedPods bool   `tfsdk:"delete_unmanaged_pods"`
}

func (m drainModel) spec(maxUnavailable int64) node.Drain {
	return node.Drain{
		Skip:                m.Skip,
		Timeout:             cmp.Or(check.ParsedDuration(m.Timeout), 5*time.Minute),
		AbandonLocalVolumes: m.AbandonLocalVolumes,
		DeleteUnmanagedPods: m.DeleteUnmanagedPods,
		MaxUnavailable:      int(maxUnavailable),
	}
}

func drainBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "How a node is emptied before it is removed, or upgraded to a new minor version. " +
			"PodDisruptionBudgets are respected.",
		Attributes: map[string]schema.Attribute{
			"timeout": field.String("How long to wait for one node's pods. Default: `5m`.",
				check.DurationBetween("1s", "45m")),
			"skip": field.Bool("Do not drain."),
			"delete_unmanaged_pods": field.Bool("Let a drain delete pods that have no controller, " +
				"and so are not made again. Default: `false`, which refuses it."),
			"abandon_local_volumes": field.Bool(
				"Let a node go that holds a local volume. The data stays on its disk, out of the cluster's reach."),
		},
	}
}
