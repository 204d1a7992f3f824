// Package nodepool manages a group of workers with the same settings. Its procedure is in phases.go.
package nodepool

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// Kind is the resource's type, as markers record it.
const Kind = "slipway_node_pool"

// Pool is the converge.System of one group of workers.
type Pool struct {
	connector *host.Connector
	declared  inventory.Inventory
	spec      node.Spec
	pods      node.PodLister
	firewalls node.FirewallReader
}

// New touches no host. With a cluster that has no ID yet, only the hosts themselves are judged.
func New(connector *host.Connector, declared inventory.Inventory, spec node.Spec) *Pool {
	declared.Role = host.RoleKubelet
	declared.Kind = Kind
	declared.Parent = spec.Cluster.ID
	labels := map[string]string{PoolLabel: declared.Name}
	maps.Copy(labels, spec.Labels)
	spec.Labels = labels
	peers := declared.CopyPeers(cluster.KubeletPort)
	peers.Installed = slices.Concat(spec.Cluster.Servers, peers.Installed)
	connector = connector.WithPeers(peers)
	return &Pool{connector: connector, declared: declared, spec: spec}
}

// longestOverlap is how much older than the workers' answers the Nodes may be.
const longestOverlap = 3 * time.Second

// Observe implements converge.System.
func (p *Pool) Observe(ctx context.Context) (node.Observation, error) {
	// The run has logged in to the servers before. So the API is read while the logins to the workers take their time.
	var workers host.Snapshots
	var group sync.WaitGroup
	group.Go(func() {
		var probes host.ProbeSet
		p.spec.AddProbes(&probes, p.declared, "")
		// A server that is declared as a worker by mistake must give both answers.
		probes.Add(slices.DeleteFunc(p.declared.AllHosts(), p.isNoServer), p.serverProbe())
		workers, _ = p.connector.Observe(ctx, probes) // The end of ctx is seen below.
	})
	o := p.observeCluster(ctx)
	listed := time.Now()
	group.Wait()
	if time.Since(listed) > longestOverlap {
		o = p.observeCluster(ctx)
	}
	if ctx.Err() != nil {
		return node.Observation{}, context.Cause(ctx)
	}
	maps.Copy(o.Hosts, workers)
	o.At = time.Now()
	g := p.Group(o)
	o.WithNetworkTests(ctx, g, func() {
		o.Firewalls = p.firewalls.Read(ctx, g)
		if o.API.Up() {
			o.ReadHealth(ctx, p.spec, p.declared)
			p.pods.ListOnce(ctx, &o, p.spec, p.declared)
		}
	})
	return o, context.Cause(ctx)
}

// observeCluster reads the control plane's hosts, and the Nodes.
func (p *Pool) observeCluster(ctx context.Context) (o node.Observation) {
	var probes host.ProbeSet
	probes.Add(p.spec.Cluster.Servers, p.serverProbe())
	o.Hosts, _ = p.connector.Observe(ctx, probes) // The caller sees that ctx has ended.
	o.API = p.spec.Cluster.ConnectThrough(ctx, p.connector, o.Hosts)
	if o.API.Up() {
		o.ListNodes(ctx, p.declared)
		o.Rereader = node.NewRereader(p.connector, p.spec, o.API.Client())
	}
	return o
}

func (p *Pool) serverProbe() host.Probe {
	probe := cluster.ServerProbe() + firewall.StateProbe()
	if len(p.declared.Joining()) > 0 {
		probe += host.ProbeFacts() // Only a new host is compared with them.
	}
	return probe
}

func (p *Pool) isNoServer(spec host.Spec) bool {
	return !slices.ContainsFunc(p.spec.Cluster.Servers, func(s host.Spec) bool { return s.Route() == spec.Route() })
}

// ID is the pool's, which differs from the declared one when a create resumes or adopts.
func (p *Pool) ID(o node.Observation) string { return p.declared.Resolve(o.Hosts).ID }

// Group is the input of the pool's phases.
func (p *Pool) Group(o node.Observation) *node.Group {
	return node.NewGroup(p.connector, p.declared, p.spec, o)
}

// Prove implements converge.System: the traffic of a pod on each new or changed node gets through.
func (p *Pool) Prove(ctx context.Context, last node.Observation, touched []string) error {
	g := p.Group(last)
	node.RecordHosts(ctx, g)
	if needed, err := g.NeedsProof(touched); !needed {
		return err
	}
	if err := node.Prove(ctx, g, touched); err != nil {
		return err
	}
	return g.MarkVerified(ctx, p.connector)
}
