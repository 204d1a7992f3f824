// Package controlplane manages a cluster's API servers, and what they share: keys, the record in etcd, and add-ons.
// Its procedure is in phases.go.
package controlplane

import (
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// Kind is the resource's type, as markers record it.
const Kind = "slipway_control_plane"

// ControlPlane is the converge.System of one cluster's control plane.
type ControlPlane struct {
	connector *host.Connector
	declared  inventory.Inventory
	spec      Spec
	pods      node.PodLister
	firewalls node.FirewallReader
}

// New touches no host. With an etcd cluster that has no ID yet, only the hosts themselves are judged.
func New(connector *host.Connector, declared inventory.Inventory, spec Spec) *ControlPlane {
	declared.Role = host.RoleKubelet
	declared.Kind = Kind
	declared.Parent = spec.Etcd.ID
	connector = connector.WithPeers(declared.CopyPeers(cluster.KubeletPort))
	return &ControlPlane{connector: connector, declared: declared, spec: spec}
}

// inventory takes the ID of a restored snapshot, which brings its cluster's identity to hosts that have never seen it.
func (p *ControlPlane) inventory(o Observation) inventory.Inventory {
	declared, record := p.declared, o.Store.Record
	if declared.Creating() && inUse(record) && record.Name == declared.Name && record.Restore != p.spec.Etcd.Restore {
		declared.ID = record.ID
	}
	return declared
}

// ID is the cluster's, which differs from the declared one when a create resumes, adopts or restores.
func (p *ControlPlane) ID(o Observation) string { return p.inventory(o).Resolve(o.Hosts).ID }

// Group is the control plane's nodes in an observation.
func (p *ControlPlane) Group(o Observation) *node.Group {
	return node.NewGroup(p.connector, p.inventory(o), p.spec.Nodes(), o.Observation)
}

// specFor adds to the declared settings what the components need for the keys and the files that the cluster has.
func (p *ControlPlane) specFor(o Observation, e encryptionState) Spec {
	spec, record := p.spec, o.Store.Record
	spec.hasTwoCAs = inUse(record) && record.Rotation.HasTwoKeys()
	spec.encryptionFile = e.file()
	var servers []host.Snapshot
	for _, server := range p.declared.Stored {
		servers = append(servers, o.Hosts.Of(server))
	}
	spec.Files = spec.Files.AsDeployed(servers)
	for _, server := range p.declared.Joining() {
		servers = append(servers, o.Hosts.Of(server))
	}
	spec.Files = spec.Files.FromServerPaths(servers)
	return spec
}

// input is what every phase is given. Nothing changes it after newInput.
type input struct {
	*node.Group
	spec          Spec
	store         store.View
	keys          keys
	encryption    encryptionState
	dependents    Dependents
	processes     map[string]staticpod.Processes
	addons        map[string]addon.State
	droppedAPIs   []string
	clusterHealth ClusterHealth
	// extras holds what each active node lacks of the control plane's tools, keys and certificates.
	extras map[*node.Node]node.Extra
	// staticPods has an entry for each active node that is ours.
	staticPods []staticpod.Difference
}

func (p *ControlPlane) newInput(o Observation) *input {
	e := p.readEncryption(o)
	in := &input{
		Group: p.Group(o), spec: p.specFor(o, e), store: o.Store,
		keys: keysIn(o.Store), encryption: e, dependents: o.Dependents,
		processes: o.Processes, addons: o.Addons, droppedAPIs: o.DroppedAPIs, clusterHealth: o.ClusterHealth,
		extras: map[*node.Node]node.Extra{},
	}
	if !hasRecord(in) || reports(checkRecord)(in) {
		return in // etcd has none of our keys to compare the hosts with.
	}
	for _, n := range in.Active() {
		in.extras[n] = in.compareExtras(n)
		repairsKeys := in.extras[n].Repair.Needed() || n.Diff.Basics.Needed()
		if n.Owned {
			diff := staticpod.Diff(in.spec.StaticPods(), n, o.Processes[n.Route()], repairsKeys)
			in.staticPods = append(in.staticPods, diff)
		}
	}
	return in
}

func (in *input) serverHealth(n *node.Node) converge.Health {
	return in.processes[n.Route()][kubeadm.APIServer].Health()
}

// serversHealth has an entry for each host that can be worked on, whether it stays or leaves.
func (in *input) serversHealth() []converge.Health {
	var servers []converge.Health
	for _, n := range in.Where(func(n *node.Node) bool { return n.Usable && !n.WaitsForName }) {
		servers = append(servers, in.serverHealth(n))
	}
	return servers
}

// leader is the first active node with a healthy API server, or nil.
func (in *input) leader() *node.Node {
	for _, n := range in.Active() {
		if in.serverHealth(n) == converge.Healthy {
			return n
		}
	}
	return nil
}
