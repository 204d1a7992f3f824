package provider

import (
	"cmp"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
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

func stringMap(description string, key, value func(string) error) schema.MapAttribute {
	return schema.MapAttribute{
		Optional:            true,
		ElementType:         types.StringType,
		MarkdownDescription: description,
		Validators:          check.Entries(key, value),
	}
}

func number(description string, least, most int64) schema.Int64Attribute {
	return schema.Int64Attribute{
		Optional:            true,
		MarkdownDescription: description,
		Validators:          []validator.Int64{int64validator.Between(least, most)},
	}
}

func checkQuantity(text string) error {
	_, err := resource.ParseQuantity(text)
	return err
}

func kubeletBlock() schema.SingleNestedBlock {
	reservable := check.Matching(`^(cpu|memory|ephemeral-storage|pid)$`,
		"one of cpu, memory, ephemeral-storage and pid")
	signal := check.Matching(`^(memory\.available|pid\.available|(node|image|container)fs\.(available|inodesFree))$`,
		"an eviction signal, such as memory.available")
	percentage := check.Matching(`^\d{1,2}(\.\d+)?%$`, "a percentage")
	return schema.SingleNestedBlock{
		MarkdownDescription: "Settings of these nodes' kubelets. " +
			"A change restarts them in turn, and leaves pods running.",
		Attributes: map[string]schema.Attribute{
			"max_pods": number("The most pods on a node. Default: 110. A node has addresses for 250.", 8, 250),
			"system_reserved": stringMap("Resources kept for the system, such as `{ memory = \"1Gi\" }`.", reservable,
				checkQuantity),
			"kube_reserved": stringMap("Resources kept for the kubelet and containerd.", reservable, checkQuantity),
			"eviction_hard": stringMap(
				"Eviction thresholds, by signal. The others keep the kubelet's defaults, "+
					"but on a disk above 80 GiB free space is held to 4 GiB.",
				signal,
				func(text string) error {
					if percentage(text) == nil {
						return nil
					}
					return checkQuantity(text)
				},
			),
			"extra_args": stringMap("More flags, without their dashes.", check.FlagNameExcept(node.ManagedKubeletFlags),
				check.Line),
			"extra_config": setting(
				"More fields of `KubeletConfiguration`, as YAML or JSON. Each replaces Slipway's field of that name.",
				check.String(func(text string) error {
					_, err := node.ParseKubeletConfig(text)
					return err
				}),
			),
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
			"timeout": setting("How long to wait for one node's pods. Default: `5m`.",
				check.DurationBetween("1s", "45m")),
			"skip": schema.BoolAttribute{Optional: true, MarkdownDescription: "Do not drain."},
			"delete_unmanaged_pods": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Let a drain delete pods that have no controller, and so are not made again. " +
					"Default: `false`, which refuses it.",
			},
			"abandon_local_volumes": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Let a node go that holds a local volume. " +
					"The data stays on its disk, out of the cluster's reach.",
			},
		},
	}
}
