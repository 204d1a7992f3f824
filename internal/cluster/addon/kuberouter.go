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
	Interfaces:    []string{"kube-*", "veth*", "tun-*"},
	Links:         []string{"kube-bridge"},
	RouteProtocol: 17,
	RuleWords:     []string{"kube-router", "kube-bridge"},
}

func kubeRouter(ref cluster.Ref) CNI {
	const bgpPort = 179
	image := ref.KubeRouterRepository + "/kube-router:" + ref.Components.KubeRouter.Tag()
	apiHost, apiPort, _ := net.SplitHostPort(ref.NodeEndpoint())
	values := struct{ Image, ServiceCIDR, APIService, APIHost, APIPort, ConfPath string }{
		Image: image, ServiceCIDR: ref.ServiceCIDR.String(), APIService: ref.APIServiceAddress(),
		APIHost: apiHost, APIPort: apiPort, ConfPath: kubeRouterFootprint.ConfigPath,
	}
	return CNI{
		Name:        KubeRouter,
		Images:      []string{image},
		Ports:       []int{bgpPort},
		PodSelector: "k8s-app=kube-router",
		Footprint:   kubeRouterFootprint,
		addons: []Addon{{
			Name:  KubeRouter,
			Stage: NetworkStage,
			// The cluster's version is an input because a newer API server fills in more defaults.
			inputs:   ref.Version.String() + " " + image,
			manifest: host.Render(templates, "kube-router.yaml", values),
			objects: objects("ServiceAccount kube-router", "ClusterRole slipway:kube-router",
				"ClusterRoleBinding slipway:kube-router", "DaemonSet kube-router"),
		}},
	}
}
