package network

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// FaultKind says what has failed.
type FaultKind int

// The kinds of fault.
const (
	// BrokenTraffic is for pods that cannot reach each other, a Service, DNS or the outside.
	BrokenTraffic FaultKind = iota
	// LostLargePackets is for a path that carries only small packets.
	LostLargePackets
	// BrokenDNS is for a CoreDNS that answers nobody. It is the cluster's fault, and has no nodes.
	BrokenDNS
	// NoProbe is for a node whose probe does not run, or could not be used.
	NoProbe
)

// Fault is one cause, and the nodes that have it.
type Fault struct {
	Kind       FaultKind
	Nodes      []string
	Text, Next string
	// Severity is Repairable where a restart of kube-proxy and the CNI on the nodes may help.
	Severity converge.Severity
	// HasCause is set when Text names more than the symptom.
	HasCause bool
	// Unsure is set when that cause may be harmless, so that the fault may yet pass by itself.
	Unsure bool
}

// Judge returns the faults of the scope's own nodes. It is pure.
//
// A broken node also fails the tests of its peers, which may belong to another control plane or pool.
// So each failed path is put down to one of its ends, and only that end's resource reports it.
func Judge(s Scope, o Observation) []Fault {
	j := judge{s, o}
	var faults []Fault
	for _, name := range slices.Sorted(maps.Keys(o.Results)) {
		if !o.Results[name].Traffic.Running {
			faults = append(faults, j.missingProbe(name)...)
			continue
		}
		broken := j.brokenTraffic(name)
		if len(broken) == 0 {
			broken = j.brokenIPv6(name)
		}
		faults = append(faults, broken...)
		faults = append(faults, j.unrecordedEgress(name)...)
	}
	faults = slices.Concat(faults, j.splits(faults), j.lostLargePackets(), j.brokenDNS())
	return j.merge(faults)
}

type judge struct {
	Scope
	Observation
}

// merge gives one fault for the nodes that have the same one.
func (j judge) merge(faults []Fault) (merged []Fault) {
	for _, fault := range faults {
		if i := slices.IndexFunc(merged, func(f Fault) bool { return f.Text == fault.Text }); i >= 0 {
			merged[i].Nodes = append(merged[i].Nodes, fault.Nodes...)
		} else {
			merged = append(merged, fault)
		}
	}
	for i, fault := range merged {
		// What every node suffers from, with nothing wrong on any, lies between the hosts.
		if fault.Severity == converge.Repairable && !fault.HasCause && len(fault.Nodes) > 1 &&
			len(fault.Nodes) == len(j.Results) {
			merged[i].Severity = converge.Unrepairable
			merged[i].Next = fmt.Sprintf("check that the network between the hosts carries packets from and to %s",
				j.Cluster.PodRanges())
			if j.managesCNI() {
				merged[i].Next += ", or set the control plane's pod_network.encapsulation to a tunnel that it carries"
			}
		}
	}
	return merged
}

func (j judge) missingProbe(name string) []Fault {
	const untested = "pod traffic cannot be tested: "
	r := j.Results[name]
	fault := Fault{
		Kind: NoProbe, Nodes: []string{name}, Severity: converge.Unrepairable,
		Next: "see kubectl -n kube-system describe pods -l k8s-app=slipway-probe, and the kubelet's journal",
	}
	switch {
	case r.Error != "":
		fault.Text, fault.Next = untested+r.Error, "check that the host has bash and nsenter"
	case r.PodProblem == noPod:
		fault.Text = untested + "no pod of the DaemonSet slipway-probe has been made"
		fault.Next = "see kubectl -n kube-system describe daemonset slipway-probe"
	case r.PodProblem == corev1.PodReasonUnschedulable:
		fault.Text, fault.Severity = untested+"the node has no room for the pod slipway-probe", converge.Warning
		fault.Next = "raise max_pods, or move a pod away"
	case r.Diagnosis != nil && r.Diagnosis.ProbeError != "":
		fault.Text = "the pod slipway-probe does not start; the kubelet says: " + r.Diagnosis.ProbeError
	case r.PodIsNew:
		return nil
	default:
		fault.Text = "the pod slipway-probe does not run (" + cmp.Or(r.PodProblem, "it has no process") + ")"
	}
	return []Fault{fault}
}

// unreached lists the peers to which no connection has got through.
func (r Result) unreached() []Peer {
	return slices.DeleteFunc(slices.Clone(r.Peers), func(p Peer) bool { return r.Traffic.Paths[p.Node].Reached })
}

// isolated reports whether the node reaches no peer, and that cannot be just one peer's fault or a power cut there.
func (r Result) isolated() bool {
	unreached := r.unreached()
	if !r.Traffic.Running || len(unreached) == 0 || len(unreached) < len(r.Peers) {
		return false
	}
	alive := slices.DeleteFunc(unreached, func(p Peer) bool { return !r.Traffic.Paths[p.Node].HostAnswers })
	lostWayOut := r.lacksNameServer() && r.Traffic.HostNameServer
	return len(alive) > 1 || !r.Traffic.Service || lostWayOut
}

func (r Result) lacksNameServer() bool {
	return r.HadEgress != nil && r.HadEgress.NameServer && !r.Traffic.Egress.NameServer
}

func (j judge) brokenTraffic(name string) []Fault {
	r := j.Results[name]
	found := symptoms{
		service:      !r.Traffic.Service,
		nameServer:   r.lacksNameServer(),
		defaultRoute: r.HadEgress != nil && r.HadEgress.DefaultRoute && !r.Traffic.Egress.DefaultRoute,
	}
	for _, peer := range r.unreached() {
		if j.isToBlame(name, peer) {
			found.peers = append(found.peers, peer)
		}
	}
	found.isolated = r.isolated() && len(found.peers) > 0
	found.dns = j.lacksDNS(name) && (found.any() || j.isToBlameForDNS(name))
	if !found.any() {
		return nil
	}
	c := j.findCauses(r, found)
	if len(c.foreign) == 0 && r.Explained {
		return nil
	}
	fault := Fault{Kind: BrokenTraffic, Nodes: []string{name}, Next: c.next, Severity: converge.Unrepairable}
	clauses := append([]string{"pod traffic is broken: " + found.String()}, c.all()...)
	if len(c.foreign) == 0 && j.lacksRoutes(r.Diagnosis, found.peers) {
		clauses = append(clauses, "it has no routes to their pod ranges")
	}
	fault.Text, fault.HasCause = strings.Join(clauses, "; "), len(c.all()) > 0
	fault.Unsure = c.unsure
	if len(c.foreign) == 0 {
		fault.Next = "see the logs of the CNI and of kube-proxy on the node"
		if r.Diagnosis != nil && r.Diagnosis.KubeletError != "" {
			fault.Next += "; the kubelet's last error is: " + r.Diagnosis.KubeletError
		}
		if j.managesCNI() || j.Cluster.HasKubeProxy() && len(found.peers) == 0 && !found.leaving() {
			fault.Severity = converge.Repairable
		}
	}
	return []Fault{fault}
}

// hasCauseFor reports whether the operator has done something on a host that can break its path to a peer.
func (j judge) hasCauseFor(r Result, peer Peer) bool {
	return len(j.findCauses(r, symptoms{peers: []Peer{peer}}).foreign) > 0
}

// isToBlame reports whether a failed path from a node to a peer is put down to that node.
func (j judge) isToBlame(name string, peer Peer) bool {
	r := j.Results[name]
	other, ours := j.Results[peer.Node]
	if !ours {
		other = Result{Diagnosis: j.Servers[peer.Node]}
	}
	causeHere := j.hasCauseFor(r, peer)
	causeThere := j.hasCauseFor(other, Peer{Node: name, Address: r.PodAddress, HostAddress: r.HostAddress})
	onlyThisNodeFails := r.isolated() && j.reachedByAnother(name, peer)
	switch {
	case causeThere && !causeHere && !onlyThisNodeFails:
		return false
	case r.isolated():
		return !j.mayBeOnlyTheWorkers(r)
	case ours && (!other.Traffic.Running || other.isolated() || other.Explained && !causeHere):
		return false
	case ours:
		// Both ends have seen the failure. With nothing to choose between them, the first reports it.
		return causeHere && !causeThere || name < peer.Node || other.Traffic.Paths[name].Reached
	case j.reachedByAnother(name, peer) || len(r.Peers) == 1 && r.Traffic.Paths[peer.Node].HostAnswers:
		// Only this pair fails. A pool has looked at both hosts, so it reports what neither explains.
		return causeHere || !j.ControlPlane
	}
	// The peer may be down, or broken as a whole. Only a route of this host's is sure to be about that peer alone.
	var routing causes
	if r.Diagnosis != nil {
		j.findRoutingCauses(&routing, r, symptoms{peers: []Peer{peer}})
	}
	return len(routing.foreign) > 0
}

// mayBeOnlyTheWorkers reports whether a control plane's only node shows no fault but that it reaches no worker.
// The workers may all be broken, and their pools can tell.
func (j judge) mayBeOnlyTheWorkers(r Result) bool {
	found := symptoms{peers: r.Peers, isolated: true}
	return j.ControlPlane && !slices.ContainsFunc(r.Peers, j.isOurs) && r.Traffic.Service && !r.lacksNameServer() &&
		len(j.findCauses(r, found).all()) == 0
}

func (j judge) isOurs(peer Peer) bool {
	_, ours := j.Results[peer.Node]
	return ours
}

func (j judge) reachedByAnother(name string, peer Peer) bool {
	for other, r := range j.Results {
		if other != name && r.Traffic.Paths[peer.Node].Reached {
			return true
		}
	}
	return false
}

func (j judge) lacksDNS(name string) bool {
	traffic := j.Results[name].Traffic
	return len(j.DNSNodes) > 0 && traffic.Running && !traffic.DNS
}

// reachesDNSNode reports whether a node runs CoreDNS, or reaches one that does and has no broken traffic of its own.
func (j judge) reachesDNSNode(name string) bool {
	return slices.ContainsFunc(j.DNSNodes, func(node string) bool {
		return node == name || j.Results[name].Traffic.Paths[node].Reached
	})
}

// isToBlameForDNS is for a node whose other traffic works.
func (j judge) isToBlameForDNS(name string) bool {
	r := j.Results[name]
	if !j.reachesDNSNode(name) {
		return false
	}
	anotherResolves := slices.ContainsFunc(slices.Collect(maps.Values(j.Results)),
		func(other Result) bool { return other.Traffic.DNS })
	return r.Traffic.DirectDNS || anotherResolves || len(j.findCauses(r, symptoms{dns: true}).foreign) > 0
}

// brokenDNS is the control plane's to report, since CoreDNS is its add-on.
func (j judge) brokenDNS() []Fault {
	unanswered := func(name string) bool {
		r := j.Results[name]
		return j.lacksDNS(name) && j.reachesDNSNode(name) && r.Traffic.Service && !r.Explained &&
			!j.isToBlameForDNS(name)
	}
	if !j.ControlPlane || !slices.ContainsFunc(slices.Collect(maps.Keys(j.Results)), unanswered) {
		return nil
	}
	fault := Fault{
		Kind: BrokenDNS, Severity: converge.Unrepairable,
		Text: "pods cannot resolve a name: CoreDNS's pods are ready, and give no right answer",
		Next: "see kubectl -n kube-system logs -l k8s-app=kube-dns",
	}
	if len(j.DNSPolicies) > 0 {
		fault.Text += "; they are under the NetworkPolicy " + converge.ListNames(j.DNSPolicies)
		fault.Next, fault.HasCause = "let all pods reach CoreDNS's port 53", true
	}
	return []Fault{fault}
}

// unrecordedEgress only warns, since it is not known whether the node ever had a way out.
func (j judge) unrecordedEgress(name string) []Fault {
	r := j.Results[name]
	if r.HadEgress != nil || r.Traffic.Egress.NameServer || !r.Traffic.HostNameServer || !r.Traffic.Service {
		return nil
	}
	return []Fault{{
		Kind: BrokenTraffic, Nodes: []string{name}, Severity: converge.Warning, HasCause: true,
		Text: "pods cannot reach the host's name servers, though the host can",
		Next: "if pods are meant to have no way out of the cluster, " + acceptNoEgress,
	}}
}
