package provider

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

const (
	defaultPodCIDR     = "10.244.0.0/16"
	defaultServiceCIDR = "10.96.0.0/16"
)

func checkAdminGroup(group string) error {
	if strings.HasPrefix(group, "system:") {
		return errors.New(
			"groups that start with system: are Kubernetes' own, and all their members would become administrators",
		)
	}
	return check.Group(group)
}

func controlPlaneSchema() schema.Schema {
	flags := func(component kubeadm.Component) schema.MapAttribute {
		return stringMap("Flags of "+string(component)+".", check.FlagNameExcept(kubeadm.ManagedFlags), check.Line)
	}
	return schema.Schema{
		MarkdownDescription: "The control plane of a Kubernetes cluster, made with kubeadm on containerd, " +
			"over an etcd cluster on the same hosts or on others.",
		Attributes: map[string]schema.Attribute{
			"kubernetes_version": schema.StringAttribute{
				Required: true,
				MarkdownDescription: "The version of Kubernetes, 1.22 or later. " +
					"Raise it by at most one minor at a time.",
				Validators: []validator.String{check.Version(compat.CheckKubernetes)},
			},
			"etcd":                adapter.RefAttribute(adapter.EtcdKind, "The `ref` of a `slipway_etcd_cluster`."),
			"nodes":               adapter.HostsAttribute("The control-plane hosts", 15),
			"deletion_protection": protectionAttribute(),
			"renew_before":        renewBeforeAttribute(),
			"allow_workloads": schema.BoolAttribute{
				Optional: true,
				Computed: true,
				Default:  booldefault.StaticBool(false),
				MarkdownDescription: "Let ordinary pods run on these hosts, as a cluster without workers needs. " +
					"Default: `false`.",
			},
			endpointKey: setting("`HOST:PORT` of your own load balancer in front of port 6443 of these hosts. "+
				"Without it, every node runs an HAProxy for itself. It cannot change.", check.String(check.Endpoint)),
			podsKey: defaulted(defaultPodCIDR, "The pods' range, of which each node gets a /24. It cannot change.",
				check.String(check.IPv4Range(8, 24))),
			servicesKey: defaulted(defaultServiceCIDR, "The Services' range. It cannot change.",
				check.String(check.IPv4Range(12, 28))),
			domainKey: defaulted("cluster.local", "The cluster's DNS domain. It cannot change.",
				check.String(check.KubernetesRule(validation.IsDNS1123Subdomain))),
			cniKey: defaulted(addon.KubeRouter, "`kube-router`, or `none` to install a CNI yourself. It cannot change.",
				stringvalidator.OneOf(addon.KubeRouter, addon.NoCNI)),
			imagesKey: defaulted(cluster.DefaultImageRepository, "Where Kubernetes' own images come from.",
				check.String(check.ImageRepository)),
			routerKey: defaulted(addon.DefaultKubeRouterRepository, "Where the image `kube-router` comes from.",
				check.String(check.ImageRepository)),
			"kube_proxy_mode": defaulted("iptables", "`iptables`, `ipvs` or `nftables`.",
				stringvalidator.OneOf("iptables", "ipvs", "nftables")),
			adminsKey: defaulted(
				"slipway:admins",
				"The group that is bound to `cluster-admin`, and that `slipway_kubeconfig` uses by default. "+
					"Changing it revokes every kubeconfig that has the old one.",
				check.String(checkAdminGroup),
			),
			"extra_certificate_names": schema.ListAttribute{
				Optional:            true,
				ElementType:         types.StringType,
				MarkdownDescription: "More names and addresses for the API servers' certificates.",
				Validators: []validator.List{
					listvalidator.NoNullValues(),
					listvalidator.ValueStringsAre(check.String(check.CertificateName)),
				},
			},
			"component_versions": componentsAttribute("Those left out are pinned at create, and stay until set here."),
			"pinned_versions": schema.MapAttribute{
				Computed:            true,
				ElementType:         types.StringType,
				MarkdownDescription: "The version of each component that is in force.",
			},
		},
		Blocks: map[string]schema.Block{
			"kubelet": kubeletBlock(),
			"drain":   drainBlock(),
			"files":   filesBlock(),
			"extra_args": schema.SingleNestedBlock{
				MarkdownDescription: "More flags, without their dashes. " +
					"A change restarts that component, one host at a time.",
				Attributes: map[string]schema.Attribute{
					"api_server":         flags(kubeadm.APIServer),
					"controller_manager": flags(kubeadm.ControllerManager),
					"scheduler":          flags(kubeadm.Scheduler),
				},
			},
		},
	}
}
