package cluster

import (
	"maps"
	"reflect"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/etcd"
)

// Change says what an edit of the configuration asks of an apply.
type Change struct {
	// Reconfiguring and Editing are as in host.Roster. Upgrading is set for a new minor version.
	Reconfiguring, Editing, Upgrading bool
}

// ClassifyPool compares a pool's stored settings with the wanted ones.
func ClassifyPool(stored, wanted NodeSpec) Change {
	return Change{
		Reconfiguring: stored.Version != wanted.Version || stored.Components != wanted.Components ||
			!reflect.DeepEqual(stored.Kubelet, wanted.Kubelet),
		Editing:   !maps.Equal(stored.Labels, wanted.Labels) || !slices.Equal(stored.Taints, wanted.Taints),
		Upgrading: stored.Version.Minor < wanted.Version.Minor,
	}
}

// ClassifyControlPlane compares a control plane's stored settings with the wanted ones.
func ClassifyControlPlane(stored, wanted ControlPlaneSpec) Change {
	return Change{
		Reconfiguring: !reflect.DeepEqual(stored.onHosts(), wanted.onHosts()),
		Editing: stored.Cluster.AdminGroup != wanted.Cluster.AdminGroup || stored.AllowWorkloads != wanted.AllowWorkloads ||
			stored.ProxyMode != wanted.ProxyMode ||
			stored.Cluster.KubeRouterRepository != wanted.Cluster.KubeRouterRepository,
		Upgrading: stored.Cluster.Version.Minor < wanted.Cluster.Version.Minor,
	}
}

// onHosts keeps the settings that every host must take now.
// Routes are not among them: a host that is down follows those when it returns.
func (s ControlPlaneSpec) onHosts() ControlPlaneSpec {
	s.Etcd, s.Drain, s.RenewBefore = etcd.Ref{}, Drain{}, 0
	s.AllowWorkloads, s.Upgrading, s.ProxyMode = false, false, ""
	s.Cluster = Ref{
		Version:         s.Cluster.Version,
		Components:      s.Cluster.Components,
		ImageRepository: s.Cluster.ImageRepository,
	}
	return s
}
