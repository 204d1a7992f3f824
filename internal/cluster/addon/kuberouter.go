package addon

import (
	"net"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// DefaultKubeRouterRepository is upstream's.
const DefaultKubeRouterRepository = "docker.io/cloudnativelabs"

var kubeRouterFootprint = Footprint{
	ConfigPath:    cluster.CNIConfigDir + "/10-kuberouter.conflist",
	Container:     "kube-router",
	Interfaces:    []string{"kube-*", "veth*", TunnelPrefix + "*"},
	Links:         []string{"kube-bridge"},
	RouteProtocol: 17,
	TunnelPort:    TunnelPort,
	RouteTable:    77,
	RuleWords:     []string{"kube-router", "kube-bridge", "allow outbound node port traffic"},
}

// TunnelPrefix starts the name of each of kube-router's tunnels.
const TunnelPrefix = "tun-"

func kubeRouter(ref cluster.Ref) CNI {
	const bgpPort, healthPort, bgpAdminPort = 179, 20244, 50051
	return CNI{
		Name:        KubeRouter,
		Images:      []string{routerImage(ref)},
		Ports:       []int{bgpPort},
		LocalPorts:  []int{healthPort, bgpAdminPort},
		Modules:     []string{"veth", "ip_set", "ip_set_hash_ip", "ip_set_hash_net", "xt_set", "xt_physdev"},
		PodSelector: routerPods,
		Footprint:   kubeRouterFootprint,
		addons:      []Addon{Router(ref)},
	}
}

const routerPods = "k8s-app=kube-router"

func routerImage(ref cluster.Ref) string {
	return ref.KubeRouterRepository + "/kube-router:" + ref.Components.KubeRouter.Tag()
}

// Router is the add-on kube-router.
func Router(ref cluster.Ref) Addon {
	// The cluster's version is an input because a newer API server fills in more defaults.
	inputs := ref.Version.String() + " " + routerImage(ref)
	if ref.Encapsulation != "" {
		inputs += " " + ref.Encapsulation
	}
	return Addon{
		Name:     KubeRouter,
		Stage:    NetworkStage,
		inputs:   inputs,
		manifest: func(state State) string { return routerManifest(ref, state) },
		tunnels:  func(state State) Tunnels { return state.tunnelsFor(ref.Encapsulation) },
		objects: objects("ServiceAccount kube-router", "ClusterRole slipway:kube-router",
			"ClusterRoleBinding slipway:kube-router", "DaemonSet kube-router"),
	}
}

func routerManifest(ref cluster.Ref, state State) string {
	apiHost, apiPort, _ := net.SplitHostPort(ref.NodeEndpoint())
	values := struct {
		Image, APIService, APIHost, APIPort, ConfPath string
		ServiceRanges                                 cluster.Ranges
		DualStack                                     bool
		TunnelFlags                                   []string
	}{
		Image: routerImage(ref), APIService: ref.APIServiceAddress(),
		ServiceRanges: ref.ServiceRanges(), DualStack: ref.DualStack(),
		APIHost: apiHost, APIPort: apiPort, ConfPath: kubeRouterFootprint.ConfigPath,
	}
	if ref.Encapsulation != "" || !state.lacksTunnelFlags() {
		values.TunnelFlags = state.tunnelsFor(ref.Encapsulation).flags()
	}
	return host.Render(templates, "kube-router.yaml", values)
}
