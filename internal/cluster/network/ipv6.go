package network

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// In a dual-stack cluster, IPv6 is judged only on the paths where IPv4 works. A fault of both has one line.

const overIPv6 = "over IPv6, "

// ipv6Peers lists the peers that have an IPv6 address, and are reached over IPv4.
func (r Result) ipv6Peers() []Peer {
	return slices.DeleteFunc(slices.Clone(r.Peers), func(p Peer) bool {
		return p.AddressV6 == "" || !r.Traffic.Paths[p.Node].Reached
	})
}

func (r Result) unreachedOverIPv6() []Peer {
	return slices.DeleteFunc(r.ipv6Peers(), func(p Peer) bool { return r.Traffic.PathsV6[p.Node].Reached })
}

func (r Result) isolatedOverIPv6() bool {
	unreached := len(r.unreachedOverIPv6())
	return unreached > 0 && unreached == len(r.ipv6Peers())
}

// lacksIPv6Service needs an answer over IPv4, since the Service's pods are CoreDNS's.
func (r Result) lacksIPv6Service() bool {
	return r.TriesServiceV6 && r.Traffic.DNS && !r.Traffic.ServiceV6
}

func (r Result) lossyOverIPv6() []Peer {
	return slices.DeleteFunc(r.ipv6Peers(), func(p Peer) bool {
		return !r.Traffic.PathsV6[p.Node].dropsLargePackets() || !r.Traffic.Paths[p.Node].FullSize
	})
}

func (r Result) passedIPv6() bool {
	failedPath := slices.ContainsFunc(r.ipv6Peers(), func(p Peer) bool { return !r.Traffic.PathsV6[p.Node].FullSize })
	return !failedPath && !r.lacksIPv6Service()
}

// lacksOverIPv6 says what a proof still lacks.
func (r Result) lacksOverIPv6(proof Proof) error {
	found := symptoms{service: r.lacksIPv6Service() && !proof.WithoutDNS, isolated: r.isolatedOverIPv6()}
	if found.isolated || proof.EveryPeer {
		found.peers = r.unreachedOverIPv6()
	}
	switch lossy := r.lossyOverIPv6(); {
	case found.any():
		return errors.New(overIPv6 + found.String())
	case len(lossy) > 0 && len(lossy) == len(r.ipv6Peers()):
		return fmt.Errorf(overIPv6+"packets of %d bytes do not reach pods on other nodes, and small ones do",
			r.Traffic.MTU)
	}
	return nil
}

// brokenIPv6 gives a node's fault. A node that reaches no peer explains why its peers do not reach it.
func (j judge) brokenIPv6(name string) []Fault {
	r := j.Results[name]
	if r.Explained || !r.Traffic.Service {
		return nil
	}
	found := symptoms{isolated: r.isolatedOverIPv6()}
	for _, peer := range r.unreachedOverIPv6() {
		if found.isolated || j.isToBlameOverIPv6(name, peer) {
			found.peers = append(found.peers, peer)
		}
	}
	missesDNSNode := slices.ContainsFunc(r.unreachedOverIPv6(),
		func(p Peer) bool { return slices.Contains(j.DNSNodes, p.Node) })
	found.service = r.lacksIPv6Service() && (found.isolated || !missesDNSNode)
	fault := Fault{
		Kind: BrokenTraffic, Nodes: []string{name}, Severity: converge.Unrepairable,
		Next: "check the host's IPv6 routes and ip6tables rules, and the logs of the CNI and of kube-proxy",
	}
	switch lossy := r.lossyOverIPv6(); {
	case found.any():
		fault.Text = "pod traffic is broken: " + overIPv6 + found.String()
		if j.managesCNI() {
			fault.Severity = converge.Repairable
		}
	case len(lossy) > 0:
		fault.Kind = LostLargePackets
		fault.Text = fmt.Sprintf("pod traffic is broken: "+overIPv6+"packets of %d bytes to %s are lost",
			r.Traffic.MTU, converge.ListNames(nodesOf(lossy)))
		fault.Next = "let ICMPv6 pass between the hosts, and give their interfaces the same MTU"
	default:
		return nil
	}
	return []Fault{fault}
}

// isToBlameOverIPv6 is for a node that reaches other peers. It reports a path that fails alone, once.
func (j judge) isToBlameOverIPv6(name string, peer Peer) bool {
	if other, ours := j.Results[peer.Node]; ours {
		works := other.Traffic.Running && !other.isolatedOverIPv6() && !other.Explained
		return works && (name < peer.Node || other.Traffic.PathsV6[name].Reached)
	}
	for _, other := range j.Results {
		if other.Traffic.PathsV6[peer.Node].Reached {
			return true
		}
	}
	return false
}
