package cluster

import (
	"net/netip"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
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

func examplePlane(etcdID, id string) ControlPlaneSpec {
	version := compat.MustParse("1.34.3")
	return ControlPlaneSpec{
		Cluster: Ref{
			ID:                   id,
			Name:                 "prod",
			Version:              version,
			Servers:              exampleServers,
			DNSDomain:            "cluster.local",
			CNI:                  KubeRouter,
			PodCIDR:              netip.MustParsePrefix("10.244.0.0/16"),
			ServiceCIDR:          netip.MustParsePrefix("10.96.0.0/16"),
			ImageRepository:      DefaultImageRepository,
			KubeRouterRepository: "docker.io/cloudnativelabs",
			AdminGroup:           "slipway:admins",
			Components:           compat.DefaultComponents(version),
		},
		Etcd: etcd.Ref{
			ID:         etcdID,
			Name:       "prod",
			Version:    compat.MustParse("3.6.17"),
			Members:    exampleServers,
			ClientPort: 2379,
		},
		ProxyMode:   "iptables",
		RenewBefore: 720 * time.Hour,
		Drain:       Drain{Timeout: 5 * time.Minute, MaxUnavailable: 1},
		ExtraArgs:   map[Component]map[string]string{APIServer: nil, ControllerManager: nil, Scheduler: nil},
	}
}

func exampleNodes(cluster Ref) NodeSpec {
	return NodeSpec{
		Version:    cluster.Version,
		Components: cluster.Components,
		Drain:      Drain{Timeout: 5 * time.Minute, MaxUnavailable: 1},
	}
}

// rosterOf is that of a plan with no change, for the resource that the marker names.
func rosterOf(marker *inventory.Marker, hosts []host.Spec) inventory.Inventory {
	return inventory.Inventory{
		Name: marker.Name, ID: marker.ID, Owner: marker.Owner, Hosts: hosts, Stored: hosts,
		Declared: func(string) inventory.Declaration { return marker.Declared },
	}
}
