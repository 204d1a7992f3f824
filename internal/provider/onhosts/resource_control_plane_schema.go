package onhosts

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

const (
	defaultPodCIDR     = "10.244.0.0/16"
	defaultDNSDomain   = "cluster.local"
	defaultServiceCIDR = "10.96.0.0/16"

	podNetworkKey    = "pod_network"
	sourceDigestsKey = "source_digests"
)

func controlPlaneSchema() schema.Schema {
	flags := func(component kubeadm.Component) schema.MapAttribute {
		return field.MapOf("Flags of "+string(component)+".", check.FlagNameExcept(kubeadm.ManagedFlags), check.Line)
	}
	return withNodeSettings(schema.Schema{
		MarkdownDescription: "The control plane of a Kubernetes cluster, made with kubeadm on containerd, " +
			"over an etcd cluster on the same hosts or on others.",
		Attributes: map[string]schema.Attribute{
			"kubernetes_version": field.RequiredString(
				"The version of Kubernetes, 1.22 or later. Raise it by at most one minor at a time.",
				check.Version(compat.CheckKubernetes)),
			"etcd":                adapter.RefAttribute(adapter.EtcdKind, "The `ref` of a `slipway_etcd_cluster`."),
			"nodes":               adapter.HostsAttribute("The control-plane hosts", 1, 15),
			"deletion_protection": protectionAttribute(),
			"renew_before":        field.RenewBefore(),
			"auto_renew":          autoRenewAttribute(),
			"allow_workloads": field.DefaultBool(false,
				"Let ordinary pods run on these hosts, as a cluster without workers needs."),
			refs.EndpointKey: field.String("`HOST:PORT` of your own load balancer in front of port 6443 of these "+
				"hosts. Without it, every node runs an HAProxy for itself. It cannot change.", check.Endpoint),
			refs.PodCIDRKey: field.DefaultString(defaultPodCIDR,
				"The pods' range, of which each node gets a /24. It cannot change.", check.IPv4Range(8, 24)),
			refs.ServiceCIDRKey: field.DefaultString(defaultServiceCIDR, "The Services' range. It cannot change.",
				check.IPv4Range(12, 28)),
			refs.PodCIDRv6Key: field.String("Makes a new cluster dual-stack: the pods' IPv6 range, of which each node "+
				"gets a /64. Each node then needs an `internal_address_v6`. It cannot change.",
				check.IPv6Range(48, 64)),
			refs.ServiceCIDRv6Key: field.String("The Services' IPv6 range, such as `fd00:10:96::/112`. "+
				"Required with `pod_cidr_v6`. It cannot change.", check.IPv6Range(108, 124)),
			refs.HardenedKey: field.PinnedBool(true, "Pass the automated checks of the CIS Kubernetes Benchmark, "+
				"keep an audit log, and answer anonymous requests only at the health endpoints. "+
				"A change restarts the components and every kubelet, in turn."),
			refs.VerifyKubeletsKey: field.PinnedBool(true, "Give every kubelet a serving certificate from the "+
				"cluster's CA, and have the API servers verify it. A change restarts both, in turn."),
			"expose_metrics": field.Bool("Let other hosts reach the controller manager's port 10257 and the " +
				"scheduler's port 10259, for Prometheus. Their metrics need a token."),
			refs.DNSDomainKey: field.DefaultString(defaultDNSDomain, "The cluster's DNS domain. It cannot change.",
				check.DNSName),
			refs.CNIKey: field.DefaultString(addon.KubeRouter,
				"`kube-router`, or `none` to install a CNI yourself. It cannot change.",
				stringvalidator.OneOf(addon.KubeRouter, addon.NoCNI)),
			refs.ImageRepositoryKey: field.DefaultString(cluster.DefaultImageRepository,
				"Where Kubernetes' own images come from.", check.ImageRepository),
			refs.RouterRepositoryKey: field.DefaultString(addon.DefaultKubeRouterRepository,
				"Where the image `kube-router` comes from.", check.ImageRepository),
			refs.ProxyModeKey: field.DefaultString(refs.DefaultProxyMode,
				"`iptables`, `ipvs` or `nftables`; or, in a new cluster, `none` for a CNI that replaces kube-proxy.",
				stringvalidator.OneOf("iptables", "ipvs", "nftables", cluster.NoProxy)),
			refs.AdminGroupKey: field.DefaultString("slipway:admins",
				"The group that is bound to `cluster-admin`, and that `slipway_kubeconfig` uses by default. "+
					"Changing it revokes every kubeconfig that has the old one.", check.AdminGroup),
			"extra_certificate_names": field.ListOf("More names and addresses for the API servers' certificates.",
				check.CertificateName),
			"component_versions": ComponentsAttribute("Those left out are pinned at create, and stay until set here."),
			"pinned_versions":    field.ComputedMap("The version of each component that is in force."),
			"labels":             labelsAttribute("Labels of every node."),
		},
		Blocks: map[string]schema.Block{
			refs.VirtualIPKey: virtualIPBlock(),
			"dns":             dnsBlock(),
			"kube_proxy":      kubeProxyBlock(),
			"files":           filesBlock(),
			encryptionKey:     encryptionBlock(),
			refs.RotationKey:  rotationBlock("the cluster's CA, the front proxy's, and the key that signs tokens"),
			podNetworkKey: schema.SingleNestedBlock{
				MarkdownDescription: "How kube-router carries pods' packets between nodes.",
				Attributes: map[string]schema.Attribute{
					refs.EncapsulationKey: field.String("`none`, `ipip`, `udp`, or `auto`, which adds tunnels when a "+
						"new node's packets are dropped. New clusters default to `auto`. A change of the tunnels "+
						"interrupts pod traffic between nodes, and is taken back if they do not work.",
						stringvalidator.OneOf(addon.AutoEncapsulation, addon.NoEncapsulation,
							addon.IPIPEncapsulation, addon.UDPEncapsulation)),
				},
			},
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
	})
}
