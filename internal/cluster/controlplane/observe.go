package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
	"github.com/slipway/terraform-provider-slipway/internal/host/renewal"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

// Observation is what is seen of a control plane at one time.
type Observation struct {
	node.Observation
	Store store.View
	// Processes are filed by route, and Addons by name.
	Processes map[string]staticpod.Processes
	Addons    map[string]addon.State
	// DroppedAPIs names the APIs in use that a planned upgrade takes away.
	DroppedAPIs   []string
	ClusterHealth ClusterHealth
	// Dependents is read only in the phase switch of a rotation.
	Dependents Dependents `json:",omitzero"`
}

// Observe implements converge.System.
func (p *ControlPlane) Observe(ctx context.Context) (Observation, error) {
	var probes host.ProbeSet
	flagChecks := p.spec.StaticPods().FlagChecks(kubeadm.Components)
	p.spec.Nodes().AddProbes(&probes, p.declared, p.spec.Tools().Probe()+staticpod.Probe(), flagChecks...)
	probes.Add(p.declared.AllHosts(), renewal.Timer{Name: kubeadm.RenewalTimer}.Probe()+p.spec.Files.Probe())
	probes.Add(p.declared.AllHosts(), p.spec.virtualIP().Probe(p.spec.NewVirtualIP))
	probes.Add(p.spec.Etcd.Members, p.spec.Etcd.Probe()+firewall.StateProbe())
	snapshots, err := p.connector.Observe(ctx, probes)
	if err != nil {
		return Observation{}, err
	}
	o := Observation{Observation: node.Observation{At: time.Now(), Hosts: snapshots}}
	o.Store = p.spec.Etcd.Read(ctx, p.connector, snapshots)
	// Those that stay come first, so that the client does not talk through a host that is on its way out.
	answering := slices.DeleteFunc(p.declared.AllHosts(), func(s host.Spec) bool { return snapshots.Of(s).Down != nil })
	o.API = p.connect(ctx, o.Store, answering)

	var processes map[string]staticpod.Processes
	var group sync.WaitGroup
	group.Go(func() { processes = p.readProcesses(ctx, snapshots, o.API.Servers, answering) })
	if o.API.Up() {
		o.ListNodes(ctx, p.declared)
	}
	g := p.Group(o)
	o.WithNetworkTests(ctx, g, func() {
		o.Firewalls = p.firewalls.Read(ctx, g)
		if o.API.Up() {
			p.readAPI(ctx, &o)
		}
	})
	group.Wait()
	o.Processes = processes
	return o, context.Cause(ctx)
}

// connect uses the CA in etcd, which is the truth even when every node has lost its copy.
func (p *ControlPlane) connect(ctx context.Context, view store.View, answering []host.Spec) cluster.Connection {
	const noKeys = "the cluster has no keys yet"
	shared := keysIn(view)
	ca := shared.trusted("ca.crt")
	if p.declared.Deleting() {
		return cluster.Connection{Problem: noKeys, CA: ca} // A destroy drains nothing, so it needs no API.
	}
	if inUse(view.Record) && view.Secrets != nil {
		connection := cluster.Connection{CA: ca, CAKey: view.Secrets["ca.key"], Chain: shared[chainName]}
		connection.Open(ctx, p.connector, slices.DeleteFunc(slices.Clone(answering), p.isReplaced))
		return connection
	}
	// There is no API to ask yet, but a dial shows whether sshd would forward to it.
	connection := cluster.Connection{Problem: noKeys, Servers: map[string]cluster.Server{}}
	for _, spec := range answering {
		conn, err := p.connector.Host(spec).Dial(ctx, "tcp", fmt.Sprint("127.0.0.1:", cluster.APIPort))
		if err == nil {
			_ = conn.Close() // Only the attempt mattered.
		}
		forbidden := errors.Is(err, remote.ErrForwardingDisabled)
		connection.Servers[spec.Name] = cluster.Server{Unready: noKeys, NoForwarding: forbidden}
	}
	return connection
}

// isReplaced reports whether the host leaves, and a new one takes its name. The name then stands for the new host.
func (p *ControlPlane) isReplaced(spec host.Spec) bool {
	leaves := len(host.Without([]host.Spec{spec}, p.declared.Leaving())) == 0
	sameName := func(other host.Spec) bool { return other.Name == spec.Name }
	return leaves && slices.ContainsFunc(p.declared.Hosts, sameName)
}

func (p *ControlPlane) readProcesses(
	ctx context.Context, snapshots host.Snapshots, servers map[string]cluster.Server, answering []host.Spec,
) map[string]staticpod.Processes {
	observed := make([]staticpod.Processes, len(answering))
	converge.ForEach(p.connector.Parallel, answering, func(i int, spec host.Spec) {
		observed[i] = staticpod.ObserveProcesses(ctx, p.connector.Host(spec), snapshots.Of(spec), servers[spec.Name])
	})
	byRoute := map[string]staticpod.Processes{}
	for i, spec := range answering {
		byRoute[spec.Route()] = observed[i]
	}
	return byRoute
}

func (p *ControlPlane) readAPI(ctx context.Context, o *Observation) {
	addons := addon.All(p.specFor(*o, p.readEncryption(*o)).Kubeadm())
	if !p.spec.Cluster.HasKubeProxy() {
		addons = append(addons, addon.Proxy(p.spec.Kubeadm())) // An earlier attempt may have installed it.
	}
	states, failures := make([]addon.State, len(addons)), make([]error, len(addons))
	var group sync.WaitGroup
	client := o.API.Client()
	for i, a := range addons {
		group.Go(func() { states[i], failures[i] = a.Read(ctx, client) })
	}
	group.Go(func() { o.ClusterHealth = p.readClusterHealth(ctx, o) })
	if o.Store.Record.Rotation.Phase == rotation.Switch {
		_, old := keysIn(o.Store).split()
		group.Go(func() { o.Dependents = readDependents(ctx, client, old) })
	}
	o.ReadHealth(ctx, p.spec.Nodes(), p.declared)
	group.Wait()
	o.Addons = map[string]addon.State{}
	for i, a := range addons {
		o.Addons[a.Name] = states[i]
		o.RecordFailure(node.ReadAddons, failures[i])
	}
	p.pods.ListOnce(ctx, &o.Observation, p.spec.Nodes(), p.declared)
	if o.Store.Record.Version.Minor < p.spec.Cluster.Version.Minor {
		for name := range o.API.Servers {
			metrics, _ := o.API.ClientOf(name).Raw(ctx, "/metrics") // Only a warning is lost with them.
			o.DroppedAPIs = append(o.DroppedAPIs, kube.DroppedAPIs(metrics, p.spec.Cluster.Version)...)
		}
	}
}
