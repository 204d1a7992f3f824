package network

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
)

// symptoms are what a node's pods cannot do.
type symptoms struct {
	// peers are those that cannot be reached, and isolated is set when that is all of them.
	peers                    []Peer
	isolated                 bool
	service, dns             bool
	nameServer, defaultRoute bool
}

func (s symptoms) any() bool { return len(s.peers) > 0 || s.service || s.dns || s.leaving() }

func (s symptoms) leaving() bool { return s.nameServer || s.defaultRoute }

func (s symptoms) String() string {
	var parts []string
	switch {
	case s.isolated:
		parts = append(parts, "reach pods on other nodes")
	case len(s.peers) > 0:
		parts = append(parts, "reach pods on "+converge.ListNames(nodesOf(s.peers)))
	}
	if s.service {
		parts = append(parts, "reach a Service")
	}
	if s.dns {
		parts = append(parts, "resolve a name")
	}
	if s.leaving() {
		parts = append(parts, "leave the cluster")
	}
	last := len(parts) - 1
	if last > 0 {
		parts = []string{strings.Join(parts[:last], ", "), parts[last]}
	}
	return "pods cannot " + strings.Join(parts, " or ")
}

func nodesOf(peers []Peer) (names []string) {
	for _, peer := range peers {
		names = append(names, peer.Node)
	}
	slices.Sort(names)
	return names
}

// causes are what a diagnosis shows that can explain the symptoms.
type causes struct {
	// foreign ones are the operator's to remove, as next says.
	foreign []string
	next    string
	// unsure is set when the foreign causes are only firewall rules. A working host may have such rules too.
	unsure bool
	// damage is to what kube-proxy and the CNI keep on the host. They make it again when they start.
	damage []string
}

func (c *causes) addForeign(next, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.foreign, text) {
		c.foreign = append(c.foreign, text)
	}
	if c.next == "" {
		c.next = next
	}
}

func (c causes) all() []string { return slices.Concat(c.foreign, c.damage) }

// findCauses looks on one host: at its routes, its resolver, the work of kube-proxy and the CNI, and its firewall.
func (s Scope) findCauses(r Result, found symptoms) (c causes) {
	d := r.Diagnosis
	if d == nil {
		return c
	}
	s.findRoutingCauses(&c, r, found)
	if found.nameServer && !r.Traffic.HostNameServer && len(c.foreign) == 0 {
		next := "repair the host's resolver, or the way to it; if pods are meant to have no way out, " + acceptNoEgress
		if len(d.NameServers) == 0 {
			c.addForeign(next, "its resolv.conf names no server")
		} else {
			c.addForeign(next, "its name servers (%s) do not answer the host either", strings.Join(d.NameServers, ", "))
		}
	}
	if d.ConntrackFull {
		c.addForeign("raise net.netfilter.nf_conntrack_max, or find what opens so many connections",
			"its connection tracking table is full")
	}
	if found.dns && !found.service && r.Traffic.DirectDNS && s.resolver() != s.Cluster.DNSServiceAddress() {
		c.addForeign("start that server, or change clusterDNS",
			"its kubelet gives pods the name server %s, which does not answer", s.resolver())
	}
	if len(c.foreign) == 0 {
		c.damage = s.findDamage(r, found)
	}
	if len(c.damage) == 0 {
		s.findFirewallCauses(&c, r, found)
	}
	return c
}

func (s Scope) findFirewallCauses(c *causes, r Result, found symptoms) {
	sure := len(c.foreign)
	drops := r.Diagnosis.Drops
	inCluster := len(found.peers) > 0 || found.service || found.dns
	if rules := drops.On(firewall.Forward); rules != "" && (inCluster || found.nameServer && r.Traffic.HostNameServer) {
		next := fmt.Sprintf("there, accept forwarded packets from and to %s", s.Cluster.PodCIDR)
		c.addForeign(next, "its firewall drops forwarded packets: %s", rules)
	}
	// Tunnels, BGP, and the API's Service on a control plane's host all begin or end at the host itself.
	if len(c.foreign) == 0 && (len(found.peers) > 0 || found.service) {
		const next = "there, accept packets from and to the cluster's hosts and pods"
		if rules := drops.On(firewall.Input); rules != "" {
			c.addForeign(next, "its firewall drops incoming packets: %s", rules)
		}
		if rules := drops.On(firewall.Output); rules != "" {
			c.addForeign(next, "its firewall drops outgoing packets: %s", rules)
		}
	}
	c.unsure = sure == 0 && len(c.foreign) > 0
}

const acceptNoEgress = "set the Node's annotation " + EgressAnnotation + " to " + noEgressWord

func (s Scope) findRoutingCauses(c *causes, r Result, found symptoms) {
	d := r.Diagnosis
	if found.defaultRoute {
		c.addForeign("put it back; if pods are meant to have no way out, "+acceptNoEgress,
			"it has lost its default route")
	}
	var pods, others []string
	for _, peer := range found.peers {
		pods = append(pods, peer.Address)
		others = append(others, peer.HostAddress)
	}
	if found.isolated || found.service {
		pods = append(pods, r.PodAddress)
	}
	if found.nameServer {
		others = append(others, d.NameServers...)
	}
	for _, address := range slices.Concat(pods, others) {
		route, exists := d.routeTo(address)
		if exists && (route.discards || slices.Contains(pods, address) && s.divertsPods(route)) {
			c.addForeign("delete that route", "it has the route %q", route.line)
		}
		if exists && slices.Contains(d.NotForwarding, route.device) {
			c.addForeign("set that sysctl to 1", "sysctl net.ipv4.conf.%s.forwarding is 0", route.device)
		}
	}
	for _, rule := range d.BlockingRules {
		c.addForeign("delete that rule", "it has the routing rule %q", rule)
	}
}

// divertsPods reports whether someone else than our CNI has made a route into the pod range.
func (s Scope) divertsPods(r route) bool {
	if !s.managesCNI() || r.prefix.Bits() < s.Cluster.PodCIDR.Bits() {
		return false
	}
	footprint := addon.CNIOf(s.Cluster).Footprint
	// "ip route" prints kube-router's protocol number as "zebra" only where that has no other name.
	ours := strings.Contains(r.line+" ", fmt.Sprintf(" proto %d ", footprint.RouteProtocol)) ||
		strings.Contains(r.line, " proto zebra")
	return !ours && !slices.Contains(footprint.Links, r.device)
}

func (s Scope) findDamage(r Result, found symptoms) (damage []string) {
	d := r.Diagnosis
	if (found.service || found.dns) && !d.HasServiceRules && s.Cluster.HasKubeProxy() {
		damage = append(damage, "kube-proxy's rules are missing")
	}
	if !s.managesCNI() {
		return damage
	}
	for _, name := range addon.CNIOf(s.Cluster).Footprint.Links {
		switch link, exists := d.Links[name]; {
		case !exists:
			damage = append(damage, "the interface "+name+" is missing")
		case !link.Up:
			damage = append(damage, "the interface "+name+" is down")
		}
	}
	if found.nameServer && !d.Masquerades {
		damage = append(damage, "the rule that masquerades pods' traffic is missing")
	}
	return damage
}

// lacksRoutes reports whether the host has no route into the pod range for any of the peers.
func (s Scope) lacksRoutes(d *Diagnosis, peers []Peer) bool {
	hasRoute := func(peer Peer) bool {
		route, exists := d.routeTo(peer.Address)
		return exists && route.prefix.Bits() >= s.Cluster.PodCIDR.Bits()
	}
	return d != nil && s.managesCNI() && len(peers) > 0 && !slices.ContainsFunc(peers, hasRoute)
}

// mtuCause names the host's interface toward a peer, if that carries less than the pods send.
func mtuCause(r Result, peer Peer, podMTU int) string {
	if r.Diagnosis == nil {
		return ""
	}
	route, _ := r.Diagnosis.routeTo(peer.HostAddress)
	if link, exists := r.Diagnosis.Links[route.device]; exists && link.MTU < podMTU {
		return fmt.Sprintf("its interface %s has the MTU %d", route.device, link.MTU)
	}
	return ""
}
