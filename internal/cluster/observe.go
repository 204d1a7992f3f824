package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// Observed is one look at a control plane.
type Observed struct {
	Sighting
	Store etcd.View
	// Processes are filed by route, and Addons by name.
	Processes map[string]map[Component]Process
	Addons    map[string]AddonState
	// Dropped names the APIs in use that a planned upgrade takes away.
	Dropped []string
}

// Observe implements converge.System.
func (p *ControlPlane) Observe(ctx context.Context) (Observed, error) {
	var probes host.ProbeSet
	probes.Add(
		p.roster.AllHosts(),
		p.spec.nodes().
			probe(p.spec.Cluster)+
			host.Service{
				Releases: p.spec.tools(),
			}.Probe()+staticPodProbe()+processProbe(
			Components...),
	)
	askAboutSettings(&probes, p.roster, p.spec.Cluster, p.spec.nodes(), p.spec.flagChecks(Components)...)
	probes.Add(p.spec.Etcd.Members, p.spec.Etcd.Probe())
	snapshots, err := p.connector.Observe(ctx, probes)
	if err != nil {
		return Observed{}, err
	}
	o := Observed{Sighting: Sighting{At: time.Now(), Hosts: snapshots}, Store: p.spec.Etcd.View(snapshots)}
	// Those that stay come first, so that the client does not talk through a host that is on its way out.
	answering := slices.DeleteFunc(p.roster.AllHosts(), func(s host.Spec) bool { return snapshots.Of(s).Down != nil })
	p.connect(ctx, &o, answering)

	var group sync.WaitGroup
	group.Go(func() { o.Processes = p.readProcesses(ctx, o.Hosts, o.API.Servers, answering) })
	if o.API.Problem == "" {
		p.readAPI(ctx, &o)
	}
	group.Wait()
	return o, context.Cause(ctx)
}

// connect uses the CA in etcd, which is the truth even when every node has lost its copy.
func (p *ControlPlane) connect(ctx context.Context, o *Observed, answering []host.Spec) {
	o.API.Problem = "the cluster has no keys yet"
	if p.roster.Deleting() {
		o.API.CA = o.Store.Secrets["ca.crt"].Content
		return // A destroy drains nothing, so it needs no API.
	}
	if inUse(o.Store.Record) && o.Store.Secrets != nil {
		o.API = Connection{CA: o.Store.Secrets["ca.crt"].Content, CAKey: o.Store.Secrets["ca.key"]}
		leaving := p.roster.Leaving()
		// A name can be both leaving and joining; it then stands for the new host.
		o.API.open(ctx, p.connector, slices.DeleteFunc(slices.Clone(answering), func(s host.Spec) bool {
			return len(host.Without([]host.Spec{s}, leaving)) == 0 &&
				slices.ContainsFunc(p.roster.Hosts, func(other host.Spec) bool { return other.Name == s.Name })
		}))
		return
	}
	o.API.Servers = map[string]Server{}
	for _, spec := range answering {
		conn, err := p.connector.Host(spec).Dial(ctx, "tcp", fmt.Sprint("127.0.0.1:", apiPort))
		if err == nil {
			_ = conn.Close() // Only the attempt mattered.
		}
		o.API.Servers[spec.Name] = Server{
			Unready:      o.API.Problem,
			NoForwarding: errors.Is(err, remote.ErrForwardingDisabled),
		}
	}
}

func (p *ControlPlane) readProcesses(
	ctx context.Context, snapshots host.Snapshots, servers map[string]Server, answering []host.Spec,
) map[string]map[Component]Process {
	processes := map[string]map[Component]Process{}
	for _, spec := range answering {
		processes[spec.Route()] = map[Component]Process{}
	}
	converge.ForEach(p.connector.Parallel, answering, func(_ int, spec host.Spec) {
		for _, c := range Components {
			process := c.process(snapshots.Of(spec))
			if c == APIServer {
				process.Unhealthy = servers[spec.Name].Unready
			} else if process.Running {
				process.Unhealthy = c.askHealth(ctx, p.connector.Host(spec))
			}
			processes[spec.Route()][c] = process
		}
	})
	return processes
}

func (p *ControlPlane) readAPI(ctx context.Context, o *Observed) {
	addons := p.spec.addons()
	states, failures := make([]AddonState, len(addons)), make([]error, len(addons))
	var group sync.WaitGroup
	client := o.API.client
	for i, a := range addons {
		group.Go(func() { states[i], failures[i] = a.read(ctx, client) })
	}
	o.readNodes(ctx, p.roster)
	group.Wait()
	o.Addons = map[string]AddonState{}
	for i, a := range addons {
		o.Addons[a.name] = states[i]
		o.recordFailure(ReadAddons, failures[i])
	}
	o.readUnmanagedPods(ctx, p.spec.nodes(), len(p.roster.Leaving()) > 0, &p.podsRead)
	if o.Store.Record.Version.Minor < p.spec.Cluster.Version.Minor {
		for _, server := range o.API.direct {
			metrics, _ := server.Raw(ctx, "/metrics") // Only a warning is lost with them.
			o.Dropped = append(o.Dropped, kube.DroppedAPIs(metrics, p.spec.Cluster.Version)...)
		}
	}
}
