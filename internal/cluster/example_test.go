package cluster_test

import (
	"net/netip"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// These restate examples/ha-cluster, from which the observations in testdata were recorded.

var (
	exampleServers = host.NewSpecs(map[string]host.Entry{
		"h1": {"address": "10.77.0.11"}, "h2": {"address": "10.77.0.12"}, "h3": {"address": "10.77.0.13"},
	})
	exampleWorkers = host.NewSpecs(
		map[string]host.Entry{"h4": {"address": "10.77.0.14"}, "h5": {"address": "10.77.0.15"}},
	)
)

func examplePlane(etcdID, id string) controlplane.Spec {
	version := compat.MustParse("1.34.3")
	return controlplane.Spec{
		Cluster: cluster.Ref{
			ID:                   id,
			Name:                 "prod",
			Version:              version,
			Servers:              exampleServers,
			DNSDomain:            "cluster.local",
			CNI:                  addon.KubeRouter,
			PodCIDR:              netip.MustParsePrefix("10.244.0.0/16"),
			ServiceCIDR:          netip.MustParsePrefix("10.96.0.0/16"),
			ImageRepository:      cluster.DefaultImageRepository,
			KubeRouterRepository: "docker.io/cloudnativelabs",
			AdminGroup:           "slipway:admins",
			ProxyMode:            "iptables",
			Components:           compat.DefaultComponents(version),
		},
		Etcd: store.Ref{
			ID:         etcdID,
			Name:       "prod",
			Version:    compat.MustParse("3.6.17"),
			Members:    exampleServers,
			ClientPort: 2379,
		},
		RenewBefore: 720 * time.Hour,
		Drain:       node.Drain{Timeout: 5 * time.Minute, MaxUnavailable: 1},
		ExtraArgs: map[kubeadm.Component]map[string]string{
			kubeadm.APIServer:         nil,
			kubeadm.ControllerManager: nil,
			kubeadm.Scheduler:         nil,
		},
	}
}

func exampleNodes(ref cluster.Ref) node.Spec {
	return node.Spec{
		Cluster:    ref,
		Version:    ref.Version,
		Components: ref.Components,
		Drain:      node.Drain{Timeout: 5 * time.Minute, MaxUnavailable: 1},
	}
}

// inventoryOf is that of a plan with no change, for the resource that the marker names.
func inventoryOf(marker *inventory.Marker, hosts []host.Spec) inventory.Inventory {
	return inventory.Inventory{
		Name: marker.Name, ID: marker.ID, Owner: marker.Owner, Hosts: hosts, Stored: hosts,
		Declared: func(string) inventory.Declaration { return marker.Declared },
	}
}
