package node

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// Nodes let in all traffic from each other and from pods. Each resource lists its own hosts, and the control
// plane's hosts keep every list. Lists are read only from there: a worker, or its Node, is not trusted with them.

// serversList is the name of the control plane's firewall.List.
const serversList = "control-plane"

func poolList(id string) string { return "pool-" + id }

// FirewallObservation is what the firewalls need besides the answers of the resource's own hosts and the servers.
type FirewallObservation struct {
	// HostKeys holds the keys of the resource's hosts, by route, for the other resources that log in to them.
	HostKeys map[string]string
	// Others holds the other pools' hosts that have a firewall, if this apply has to tell them of a change.
	Others host.Snapshots
}

// FirewallReader reads the other pools' hosts, and only while the resource's own hosts change.
// It remembers that from one observation to the next, since the servers have the new list before those hosts do.
type FirewallReader struct{ listChanges bool }

// Read gives the group's FirewallObservation.
func (r *FirewallReader) Read(ctx context.Context, g *Group) FirewallObservation {
	o := FirewallObservation{HostKeys: g.Connector.Keys(g.Inventory.Hosts)}
	if g.Spec.UnmanagedFirewall || g.Untouchable() {
		return o
	}
	update := g.firewallUpdate()
	r.listChanges = r.listChanges || g.hostsChange() ||
		!slices.Equal(update.Own.Sources, update.Known[update.Name].Sources)
	if r.listChanges {
		var probes host.ProbeSet
		for _, site := range g.otherSites(update) {
			probes.Add([]host.Spec{site.Spec}, firewall.StateProbe()+host.ProbeFiles(host.RoleKubelet.MarkerPath()))
		}
		o.Others, _ = g.Connector.Observe(ctx, probes) // The caller sees that ctx has ended.
	}
	return o
}

// AdviseOnFirewalls says what the operator must open for new hosts. It needs no cluster, so a first plan shows it.
func AdviseOnFirewalls(g *Group) (plan converge.Plan) {
	if !g.Spec.UnmanagedFirewall {
		g.warnOfClosedAPI(&plan)
	} else if len(g.Joining()) > 0 {
		plan = g.firewallUpdate().Advise(slices.Concat(g.ownSites(), g.serverSites()))
	}
	return converge.WithKind(firewall.FindingRules, plan)
}

// UpdateFirewalls opens the nodes' firewalls to the cluster, and the cluster's to the nodes.
// The resource's own hosts come first, so that another apply which waits for them can go on.
func UpdateFirewalls(g *Group) converge.Plan {
	update := g.firewallUpdate()
	own, servers := g.ownSites(), g.serverSites()
	if g.Spec.UnmanagedFirewall || !hasFirewall(update, slices.Concat(own, servers)) {
		return converge.Plan{} // RecordHosts keeps the lists.
	}
	var others []firewall.Site
	if g.Firewalls.Others != nil {
		others = g.otherSites(update)
	}
	plan := update.Plan(own, servers, others)
	if g.hostsChange() {
		warnOfMissedHosts(&plan, slices.Concat(servers, others))
		g.warnOfUnlistedNodes(&plan, update.Known)
	}
	return converge.WithKind(firewall.FindingRules, plan)
}

// RecordHosts gives the servers the lists where UpdateFirewalls does not, for the day that a firewall is turned on.
func RecordHosts(ctx context.Context, g *Group) {
	if !g.Untouchable() {
		g.firewallUpdate().Record(ctx, slices.Concat(g.ownSites(), g.serverSites()))
	}
}

// HostsToAdmit returns the declared hosts, and those that leave and are not cleaned yet.
func (g *Group) HostsToAdmit() (specs []host.Spec) {
	for _, n := range g.Members {
		if !n.Leaving || n.Usable {
			specs = append(specs, n.Spec)
		}
	}
	return specs
}

func (g *Group) hostsChange() bool { return len(g.Joining())+len(g.Leaving()) > 0 }

// keepsLists reports whether the group's own hosts are the servers.
func (g *Group) keepsLists() bool { return g.Spec.StaticPods != nil }

func (g *Group) firewallUpdate() firewall.Update {
	update := firewall.Update{
		Connector: g.Connector, Role: host.RoleKubelet, Unmanaged: g.Spec.UnmanagedFirewall,
		Name: poolList(g.ID), Known: g.knownLists(),
	}
	own := firewall.List{ID: g.ID, Sources: g.sourcesOf(g.HostsToAdmit())}
	if g.keepsLists() {
		update.Name = serversList
		own = g.serversList(g.HostsToAdmit())
	}
	update.Complete = g.NodesKnown() && len(g.unlistedNodes(update.Known)) == 0
	own.Firewalled = g.firewalledHosts(update.Known[update.Name])
	update.Own = update.Known.Next(update.Name, own, g.Serial)
	return update
}

func (g *Group) serversList(servers []host.Spec) firewall.List {
	list := firewall.List{Sources: g.sourcesOf(servers)}
	if g.Spec.Cluster.PodCIDR.IsValid() {
		list.Sources = append(list.Sources, g.Spec.Cluster.PodRanges()...)
	}
	return list
}

func (g *Group) sourcesOf(specs []host.Spec) []netip.Prefix {
	if g.Spec.Cluster.DualStack() {
		return slices.Concat(firewall.SourcesOf(specs), firewall.IPv6SourcesOf(specs))
	}
	return firewall.SourcesOf(specs)
}

// knownLists returns the newest lists on the servers. Until the control plane has written its own, its ref stands in.
func (g *Group) knownLists() firewall.Lists {
	var snapshots []host.Snapshot
	for _, n := range g.Members {
		if g.keepsLists() && n.Marker != nil {
			snapshots = append(snapshots, n.Snapshot)
		}
	}
	for _, site := range g.serverSites() {
		marker, _ := inventory.ReadMarker(site.Snapshot, host.RoleKubelet)
		if marker != nil && marker.ID == site.Owner {
			snapshots = append(snapshots, site.Snapshot)
		}
	}
	known := firewall.Newest(host.RoleKubelet, snapshots...)
	if g.keepsLists() {
		return known
	}
	return known.Merge(firewall.Lists{serversList: g.serversList(g.Spec.Cluster.Servers)})
}

// firewalledHosts goes by the former list for a host that was not seen.
func (g *Group) firewalledHosts(former firewall.List) map[string]host.Entry {
	entries := map[string]host.Entry{}
	for _, n := range g.Members {
		_, hadOne := former.Firewalled[n.Name]
		hasOne := firewall.Running(n.Snapshot) != "" || n.Down != nil && hadOne
		if n.Leaving || !hasOne || g.Spec.UnmanagedFirewall {
			continue
		}
		entries[n.Name] = maps.Clone(n.Entry)
		if key := g.Firewalls.HostKeys[n.Route()]; key != "" {
			entries[n.Name]["host_key"] = key
		}
	}
	return entries
}

func hasFirewall(update firewall.Update, sites []firewall.Site) bool {
	isOn := func(site firewall.Site) bool { return firewall.Running(site.Snapshot) != "" }
	listsOne := func(list firewall.List) bool { return len(list.Firewalled) > 0 }
	return slices.ContainsFunc(sites, isOn) || slices.ContainsFunc(slices.Collect(maps.Values(update.Known)), listsOne)
}

func (n *Node) site() firewall.Site {
	return firewall.Site{Spec: n.Spec, Snapshot: n.Snapshot, KeepsLists: n.group.keepsLists(), Joining: n.Joining}
}

func (g *Group) ownSites() (sites []firewall.Site) {
	for _, n := range g.Members {
		site := n.site()
		switch {
		case n.Active():
			sites = append(sites, site)
		case n.Leaving && n.Usable && !g.Deleting():
			// Its pods serve the new nodes until its drain ends. The marker shows whether it has been cleaned since.
			site.Owner = g.ID
			sites = append(sites, site)
		}
	}
	return sites
}

// serverSites returns the control plane's hosts, for a pool.
func (g *Group) serverSites() (sites []firewall.Site) {
	if g.keepsLists() {
		return nil
	}
	for _, server := range g.Spec.Cluster.Servers {
		sites = append(sites,
			firewall.Site{Spec: server, Snapshot: g.Hosts.Of(server), Owner: g.Spec.Cluster.ID, KeepsLists: true})
	}
	return sites
}

// otherSites returns the other pools' hosts that have a firewall.
func (g *Group) otherSites(update firewall.Update) (sites []firewall.Site) {
	for _, name := range slices.Sorted(maps.Keys(update.Known)) {
		list := update.Known[name]
		if name == update.Name || name == serversList || list.ID == "" {
			continue
		}
		for _, spec := range host.NewSpecs(list.Firewalled) {
			sites = append(sites, firewall.Site{Spec: spec, Snapshot: g.Firewalls.Others.Of(spec), Owner: list.ID})
		}
	}
	return sites
}

func warnOfMissedHosts(plan *converge.Plan, sites []firewall.Site) {
	for _, site := range sites {
		if site.Down != nil {
			plan.Note(site.Name, converge.Warning, "apply its own resource once it is back",
				"%s, so a firewall on it does not follow this change of hosts", site.Down.Text)
		}
	}
}

// unlistedNodes names the other resources' nodes whose pool has no list.
// A kubelet can write what this reads, so it may cause a warning or spare a rule, and never opens anything.
func (g *Group) unlistedNodes(known firewall.Lists) (names []string) {
	for _, object := range g.Nodes {
		id := object.Annotations[ResourceAnnotation]
		if _, listed := known[poolList(id)]; !listed && id != "" && id != g.ID && id != g.Spec.Cluster.ID {
			names = append(names, object.Name)
		}
	}
	return names
}

func (g *Group) warnOfUnlistedNodes(plan *converge.Plan, known firewall.Lists) {
	if names := g.unlistedNodes(known); len(names) > 0 {
		plan.Note(converge.ListNames(names), converge.Warning, "plan and apply that pool",
			"its pool has not listed its hosts yet, so the firewalls between it and %s are not kept in step", g.Name)
	}
}

// warnOfClosedAPI says of each new server that its API is opened to the cluster alone.
func (g *Group) warnOfClosedAPI(plan *converge.Plan) {
	others := "users of a kubeconfig"
	if g.Spec.Cluster.Endpoint != "" {
		others = "the load balancer, without which no node starts,"
	}
	for _, n := range g.Active() {
		if name := firewall.Running(n.Snapshot); name != "" && n.Joining && g.keepsLists() {
			plan.Note(n.Name, converge.Warning, "let "+others+" in: "+firewall.PortAdvice(n.Snapshot, cluster.APIPort),
				"%s is on, and Slipway opens the API's port only to the cluster's own hosts", name)
		}
	}
}
