package network

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// link is the paths from the scope's own nodes to those of one other control plane or pool.
type link struct {
	// from names the own nodes, and to holds the peers whose hosts answer.
	from []string
	to   []Peer
	// reached is set when any of the paths works.
	reached bool
}

// splits finds the other resources of which no node can be reached, while the own nodes have no other fault.
// No single node is then to blame, as when a security group between two subnets is closed.
func (j judge) splits(found []Fault) (faults []Fault) {
	links := j.links(found)
	for _, resource := range slices.Sorted(maps.Keys(links)) {
		l := links[resource]
		if l.reached || len(l.to) == 0 {
			continue
		}
		symptom := symptoms{peers: l.to}
		here := j.findCauses(j.Results[l.from[0]], symptom)
		if !j.reportsSplit(l, len(here.foreign) > 0) {
			continue
		}
		fault := Fault{
			Kind: BrokenTraffic, Nodes: l.from, Severity: converge.Unrepairable,
			Text: "pod traffic is broken: " + symptom.String() + ", though the hosts reach each other",
			Next: fmt.Sprintf("check that the network between the hosts carries packets from and to %s, "+
				"and see the logs of the CNI on both sides", j.Cluster.PodCIDR),
		}
		if len(here.foreign) > 0 {
			fault.Text += "; on " + l.from[0] + ", " + here.foreign[0]
			fault.Next, fault.HasCause, fault.Unsure = here.next, true, here.unsure
		}
		faults = append(faults, fault)
	}
	return faults
}

// links are filed by the other resource. They leave out the own nodes that have a fault or another finding.
func (j judge) links(found []Fault) map[string]link {
	links := map[string]link{}
	for _, name := range slices.Sorted(maps.Keys(j.Results)) {
		r := j.Results[name]
		hasFault := func(f Fault) bool { return f.Severity != converge.Warning && slices.Contains(f.Nodes, name) }
		if !r.Traffic.Running || r.Explained || slices.ContainsFunc(found, hasFault) {
			continue
		}
		for _, peer := range slices.DeleteFunc(slices.Clone(r.Peers), j.isOurs) {
			l, path := links[peer.Resource], r.Traffic.Paths[peer.Node]
			l.reached = l.reached || path.Reached
			if !slices.Contains(l.from, name) {
				l.from = append(l.from, name)
			}
			if path.HostAnswers && !slices.Contains(l.to, peer) {
				l.to = append(l.to, peer)
			}
			links[peer.Resource] = l
		}
	}
	return links
}

// reportsSplit chooses the side that reports: the control plane if its own hosts show a cause, and otherwise the pool.
func (j judge) reportsSplit(l link, causeHere bool) bool {
	if j.ControlPlane {
		return causeHere
	}
	r := j.Results[l.from[0]]
	own := symptoms{peers: []Peer{{Node: l.from[0], Address: r.PodAddress, HostAddress: r.HostAddress}}}
	for _, peer := range l.to {
		diagnosis, isServer := j.Servers[peer.Node]
		if !isServer {
			return len(l.to) > 1 // One node of another pool may be broken as a whole, which that pool reports.
		}
		if len(j.findCauses(Result{Diagnosis: diagnosis}, own).all()) == 0 {
			return true
		}
	}
	return false
}
