package network

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
)

var exampleCluster = cluster.Ref{
	CNI: addon.KubeRouter, DNSDomain: "cluster.local",
	PodCIDR: netip.MustParsePrefix("10.244.0.0/16"), ServiceCIDR: netip.MustParsePrefix("10.96.0.0/12"),
}

// simulation is a simulated cluster whose nodes all test each other. CoreDNS runs on h1.
type simulation struct {
	servers, workers []string
	results          map[string]*Result
}

func peerNamed(name string) Peer {
	return Peer{Node: name, Address: "10.244." + name[1:] + ".2", HostAddress: "10.77.0.1" + name[1:]}
}

func simulate(servers, workers string) *simulation {
	s := &simulation{servers: strings.Fields(servers), workers: strings.Fields(workers), results: map[string]*Result{}}
	all := slices.Concat(s.servers, s.workers)
	for _, name := range all {
		egress := Egress{NameServer: true, DefaultRoute: true}
		r := &Result{
			HadEgress: &egress, PodAddress: peerNamed(name).Address, HostAddress: peerNamed(name).HostAddress,
			Traffic: Traffic{
				Running: true, Age: time.Hour, Service: true, DNS: true, DirectDNS: true, Egress: egress,
				HostNameServer: true, MTU: 1500, Paths: map[string]Path{},
			},
			Diagnosis: &Diagnosis{
				Routes:          []string{"10.77.0.0/24 dev eth0 proto kernel"},
				Links:           map[string]Link{"eth0": {MTU: 1500, Up: true}, "kube-bridge": {MTU: 1500, Up: true}},
				HasServiceRules: true, Masquerades: true,
			},
		}
		for _, other := range all {
			if other == name {
				continue
			}
			peer := peerNamed(other)
			peer.Resource = fmt.Sprint("servers ", slices.Contains(s.servers, other))
			peer.Alone = slices.Equal(s.servers, []string{other}) || slices.Equal(s.workers, []string{other})
			r.Peers = append(r.Peers, peer)
			r.Traffic.Paths[other] = Path{Reached: true, Small: true, FullSize: true, HostAnswers: true}
			route := fmt.Sprintf("10.244.%s.0/24 via %s dev eth0 proto 17", other[1:], peer.HostAddress)
			r.Diagnosis.Routes = append(r.Diagnosis.Routes, route)
		}
		s.results[name] = r
	}
	return s
}

// cut ends all pod traffic between two nodes.
func (s *simulation) cut(a, b string) {
	for from, to := range map[string]string{a: b, b: a} {
		traffic := &s.results[from].Traffic
		traffic.Paths[to] = Path{HostAnswers: true}
		if to == "h1" {
			traffic.DNS, traffic.DirectDNS = false, false
		}
	}
}

func (s *simulation) isolate(name string) {
	for _, peer := range s.results[name].Peers {
		s.cut(name, peer.Node)
	}
}

func (s *simulation) dropForwarded(name string) {
	s.isolate(name)
	r := s.results[name]
	r.Traffic.Service, r.Traffic.Egress.NameServer = slices.Contains(s.servers, name), false
	r.Diagnosis.Drops = firewall.Drops{{Table: "table fw", Chain: "f", Rule: "policy drop", Hook: "forward"}}
}

func (s *simulation) powerOff(name string) {
	s.isolate(name)
	delete(s.results, name)
	for _, r := range s.results {
		r.Traffic.Paths[name] = Path{}
	}
}

func (s *simulation) shrinkMTU(name string) {
	s.results[name].Diagnosis.Links["eth0"] = Link{MTU: 1300, Up: true}
	for _, peer := range s.results[name].Peers {
		s.results[peer.Node].Traffic.Paths[name] = Path{Reached: true, Small: true}
	}
}

// faults are those that the control plane and the pool report, each from its own tests alone.
func (s *simulation) faults() (faults []Fault) {
	for i, names := range [][]string{s.servers, s.workers} {
		o := Observation{Results: map[string]Result{}, DNSNodes: []string{"h1"}, Servers: map[string]*Diagnosis{}}
		for name, r := range s.results {
			if slices.Contains(names, name) {
				o.Results[name] = *r
			} else if i == 1 {
				o.Servers[name] = r.Diagnosis
			}
		}
		faults = append(faults, Judge(Scope{Cluster: exampleCluster, ControlPlane: i == 0}, o)...)
	}
	return faults
}

func TestOneCauseGivesOneLineInAClusterOfAnyShape(t *testing.T) {
	shapes := [][2]string{{"h1 h2 h3", "h4 h5"}, {"h1", "h4 h5"}, {"h1 h2 h3", "h4"}, {"h1", "h4"}, {"h1 h2", ""}}
	for _, shape := range shapes {
		assert.Check(t, simulate(shape[0], shape[1]).faults() == nil, "%s is healthy", shape)
		for _, name := range strings.Fields(shape[0] + " " + shape[1]) {
			t.Run(fmt.Sprint(shape, " ", name), func(t *testing.T) {
				s := simulate(shape[0], shape[1])
				s.dropForwarded(name)
				expectOne(t, s, name, converge.Unrepairable, "table fw, chain f (policy drop)")

				s = simulate(shape[0], shape[1])
				s.shrinkMTU(name)
				expectOne(t, s, name, converge.Unrepairable, "packets of 1500 bytes are lost")

				s = simulate(shape[0], shape[1])
				s.powerOff(name)
				assert.Check(t, s.faults() == nil, "a host that is off has its own line: %v", s.faults())
			})
		}
	}
}

func expectOne(t *testing.T, s *simulation, nodes string, severity converge.Severity, text string) {
	t.Helper()
	faults := s.faults()
	assert.Equal(t, len(faults), 1, "%v", faults)
	assert.Equal(t, strings.Join(faults[0].Nodes, " "), nodes)
	assert.Equal(t, faults[0].Severity, severity, faults[0].Text)
	assert.Check(t, strings.Contains(faults[0].Text, text), faults[0].Text)
}

func TestCauses(t *testing.T) {
	const operators, ours = converge.Unrepairable, converge.Repairable
	for _, c := range []struct {
		name, nodes string
		severity    converge.Severity
		text        string
		// do is given h5's result.
		do func(*simulation, *Result)
	}{
		{"the same firewall on two nodes", "h4 h5", operators, "table fw", func(s *simulation, _ *Result) {
			s.dropForwarded("h4")
			s.dropForwarded("h5")
		}},
		{"a route on a worker", "h5", operators, `pods on h2; it has the route "blackhole 10.244.2.0/25"`,
			func(s *simulation, r *Result) {
				s.cut("h5", "h2")
				r.Diagnosis.Routes = append(r.Diagnosis.Routes, "blackhole 10.244.2.0/25")
			}},
		{"a route on a server", "h2", operators, `"10.244.5.2 via 10.77.0.1 dev eth0"`, func(s *simulation, _ *Result) {
			s.cut("h5", "h2")
			d := s.results["h2"].Diagnosis
			d.Routes = append(d.Routes, "10.244.5.2 via 10.77.0.1 dev eth0")
		}},
		{"one pair, with no cause", "h4", ours, "reach pods on h5", func(s *simulation, _ *Result) {
			s.cut("h4", "h5")
		}},
		{"kube-proxy's rules", "h5", ours, "kube-proxy's rules are missing", func(_ *simulation, r *Result) {
			r.Traffic.Service, r.Traffic.DNS, r.Diagnosis.HasServiceRules = false, false, false
		}},
		{"the masquerade rule", "h5", ours, "leave the cluster; the rule that masq", func(_ *simulation, r *Result) {
			r.Traffic.Egress.NameServer, r.Diagnosis.Masquerades = false, false
		}},
		{"the resolver", "h5", operators, "names no server", func(_ *simulation, r *Result) {
			r.Traffic.Egress.NameServer, r.Traffic.HostNameServer = false, false
		}},
		{"a way out that was never recorded", "h5", converge.Warning, "the host can", func(_ *simulation, r *Result) {
			r.HadEgress, r.Traffic.Egress.NameServer = nil, false
		}},
		{"CoreDNS", "", operators, "give no right answer", func(s *simulation, _ *Result) {
			for _, r := range s.results {
				r.Traffic.DNS, r.Traffic.DirectDNS = false, false
			}
		}},
		{"a probe without a sandbox", "h5", operators, "says: no IP addresses", func(s *simulation, r *Result) {
			s.isolate("h5")
			r.Traffic, r.PodIsNew, r.Diagnosis.ProbeError = Traffic{}, true, "no IP addresses"
		}},
		{"a test that cannot be run", "h5", operators, "cannot be tested: lost", func(_ *simulation, r *Result) {
			r.Traffic, r.Error = Traffic{}, "lost"
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := simulate("h1 h2 h3", "h4 h5")
			c.do(s, s.results["h5"])
			expectOne(t, s, c.nodes, c.severity, c.text)
		})
	}
}

func TestBrokenWorkersAreNotPutDownToTheOnlyServer(t *testing.T) {
	s := simulate("h1", "h4 h5")
	s.dropForwarded("h4")
	s.dropForwarded("h5")
	expectOne(t, s, "h4 h5", converge.Unrepairable, "table fw")
}

func TestASplitBetweenServersAndWorkersIsOneLine(t *testing.T) {
	for _, servers := range []string{"h1", "h1 h2 h3"} {
		s := simulate(servers, "h4 h5")
		for _, server := range s.servers {
			s.cut(server, "h4")
			s.cut(server, "h5")
		}
		expectOne(t, s, "h4 h5", converge.Unrepairable, "pods on "+strings.Join(s.servers, ", ")+", though the hosts")
	}
}

func TestAHarmlessFirewallHidesNoOtherFault(t *testing.T) {
	withFirewalls := func(s *simulation, names ...string) {
		for _, name := range names {
			s.results[name].Diagnosis.Drops = firewall.Drops{{Table: "table ufw", Rule: "policy drop", Hook: "forward"}}
		}
	}
	s := simulate("h1 h2 h3", "h4 h5")
	withFirewalls(s, "h1", "h2", "h3", "h4", "h5")
	s.results["h5"].Traffic.Service, s.results["h5"].Diagnosis.HasServiceRules = false, false
	expectOne(t, s, "h5", converge.Repairable, "kube-proxy's rules are missing")

	s = simulate("h1 h2 h3", "h4 h5")
	withFirewalls(s, "h1", "h2", "h3", "h4")
	s.isolate("h5")
	expectOne(t, s, "h5", converge.Repairable, "reach pods on other nodes")

	s = simulate("h1 h2 h3", "h4")
	withFirewalls(s, "h1", "h2", "h3")
	s.isolate("h4")
	expectOne(t, s, "h1 h2 h3", converge.Unrepairable, "reach pods on h4")
}

func TestAResolverOfTheUsersOwnIsNamed(t *testing.T) {
	r := simulate("h1", "h4").results["h4"]
	r.Traffic.DNS = false
	o := Observation{Results: map[string]Result{"h4": *r}, DNSNodes: []string{"h1"}}
	faults := Judge(Scope{Cluster: exampleCluster, Resolver: "169.254.20.10"}, o)
	assert.Equal(t, len(faults), 1)
	assert.Equal(t, faults[0].Severity, converge.Unrepairable)
	assert.Equal(t, faults[0].Text, "pod traffic is broken: pods cannot resolve a name; "+
		"its kubelet gives pods the name server 169.254.20.10, which does not answer")
}

func TestWhatIsNoFault(t *testing.T) {
	for name, do := range map[string]func(*Result){
		"a probe that is starting": func(r *Result) { r.Traffic, r.PodIsNew = Traffic{}, true },
		"no way out, as before":    func(r *Result) { r.HadEgress, r.Traffic.Egress = &Egress{}, Egress{} },
		"a network without ICMP":   func(r *Result) { r.Traffic.Paths["h4"] = Path{Reached: true} },
		"a cause with its own line": func(r *Result) {
			r.Traffic.Service, r.Explained = false, true
		},
		"a firewall that lets pods through": func(r *Result) {
			r.Diagnosis.Drops = firewall.Drops{{Rule: "policy drop", Hook: "forward"}}
		},
	} {
		s := simulate("h1 h2 h3", "h4 h5")
		do(s.results["h5"])
		assert.Check(t, s.faults() == nil, "%s: %v", name, s.faults())
	}
}

func TestAFaultMustLast(t *testing.T) {
	s := simulate("h1", "h4 h5")
	s.dropForwarded("h5")
	waits := func(elapsed time.Duration) bool {
		o := Observation{Results: map[string]Result{"h4": *s.results["h4"], "h5": *s.results["h5"]}}
		return Tester{Scope: Scope{Cluster: exampleCluster}}.mayStillPass(o, elapsed)
	}
	assert.Check(t, waits(shortWait) && !waits(longWait), "with a firewall, which may be harmless")
	s.results["h5"].Diagnosis.NotForwarding = []string{"eth0"}
	assert.Check(t, waits(time.Second) && !waits(shortWait), "with a sure cause")
	s.results["h5"].Diagnosis.Drops, s.results["h5"].Diagnosis.NotForwarding = nil, nil
	assert.Check(t, waits(shortWait) && !waits(longWait), "without one")
	s.results["h5"].addonStarted = time.Now()
	assert.Check(t, waits(longWait) && !waits(bootTime), "on a node whose kube-proxy has just started")
	s.results["h5"].addonStarted = time.Time{}
	s.results["h5"].Traffic.Age = time.Second
	assert.Check(t, waits(longWait) && !waits(bootTime), "on a node that has just started")
}
