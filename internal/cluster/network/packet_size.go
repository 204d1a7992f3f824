package network

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// lostLargePackets finds the nodes to which, or from which, only small packets get through.
// It is mostly the receiver's fault: a sender whose own interface is too small is told so, and sends smaller packets.
func (j judge) lostLargePackets() (faults []Fault) {
	blamed := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(j.Results)) {
		r := j.Results[name]
		lossy := slices.DeleteFunc(slices.Clone(r.Peers),
			func(p Peer) bool { return !r.Traffic.Paths[p.Node].dropsLargePackets() })
		if len(lossy) > 1 && len(lossy) == len(r.Peers) {
			blamed[name] = true
			faults = append(faults, j.sizeFault(name, r.Traffic.MTU, lossy[0]))
			continue
		}
		for _, peer := range lossy {
			// Another resource's node is left to its own neighbours, if it has any.
			if _, ours := j.Results[peer.Node]; (ours || peer.Alone) && !blamed[peer.Node] {
				blamed[peer.Node] = true
				sender := Peer{Node: name, Address: r.PodAddress, HostAddress: r.HostAddress}
				faults = append(faults, j.sizeFault(peer.Node, r.Traffic.MTU, sender))
			}
		}
	}
	// A node that fails as a sender may have been blamed as a receiver before.
	slices.SortStableFunc(faults, func(a, b Fault) int { return slices.Compare(a.Nodes, b.Nodes) })
	return slices.CompactFunc(faults, func(a, b Fault) bool { return slices.Equal(a.Nodes, b.Nodes) })
}

func (j judge) sizeFault(name string, size int, other Peer) Fault {
	fault := Fault{
		Kind: LostLargePackets, Nodes: []string{name}, Severity: converge.Unrepairable,
		Text: fmt.Sprintf("pod traffic is broken: packets of %d bytes are lost, and small ones get through", size),
		Next: "give the hosts' interfaces, and the network between them, the same MTU",
	}
	r := j.Results[name]
	if cause := mtuCause(r, other, size); cause != "" {
		fault.Text, fault.HasCause = fault.Text+"; "+cause, true
	} else if c := j.findCauses(r, symptoms{peers: []Peer{other}}); len(c.foreign) > 0 {
		fault.Text, fault.Next, fault.HasCause = fault.Text+"; "+c.foreign[0], c.next, true
	}
	return fault
}
