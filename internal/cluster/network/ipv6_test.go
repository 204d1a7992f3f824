package network

import (
	"maps"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func simulateDualStack() *simulation {
	s := simulate("h1 h2 h3", "h4 h5")
	for _, r := range s.results {
		for i, peer := range r.Peers {
			r.Peers[i].AddressV6 = "fd00:10:244:" + peer.Node[1:] + "::2"
		}
		r.TriesServiceV6, r.Traffic.ServiceV6 = true, true
		r.Traffic.PathsV6 = maps.Clone(r.Traffic.Paths)
	}
	return s
}

func (s *simulation) cutIPv6(a, b string) {
	for from, to := range map[string]string{a: b, b: a} {
		traffic := &s.results[from].Traffic
		traffic.PathsV6[to] = Path{}
		traffic.ServiceV6 = traffic.ServiceV6 && to != "h1"
	}
}

func TestAFaultOfIPv6AloneHasOneLine(t *testing.T) {
	assert.Check(t, simulateDualStack().faults() == nil)
	for _, name := range []string{"h1", "h2", "h4"} {
		s := simulateDualStack()
		for _, peer := range s.results[name].Peers {
			s.cutIPv6(name, peer.Node)
		}
		expectOne(t, s, name, converge.Repairable, "over IPv6, pods cannot reach pods on other nodes")
		assert.ErrorContains(t, s.results[name].lacks(Proof{}), "over IPv6")
	}

	s := simulateDualStack()
	s.cutIPv6("h4", "h5")
	expectOne(t, s, "h4", converge.Repairable, "over IPv6, pods cannot reach pods on h5")
	assert.NilError(t, s.results["h4"].lacks(Proof{}))
	assert.ErrorContains(t, s.results["h4"].lacks(Proof{EveryPeer: true}), "pods on h5")

	s = simulateDualStack()
	s.results["h5"].Traffic.ServiceV6 = false
	expectOne(t, s, "h5", converge.Repairable, "over IPv6, pods cannot reach a Service")
}

func TestAFaultOfBothFamiliesHasOneLine(t *testing.T) {
	s := simulateDualStack()
	s.dropForwarded("h4")
	for _, peer := range s.results["h4"].Peers {
		s.cutIPv6("h4", peer.Node)
	}
	expectOne(t, s, "h4", converge.Unrepairable, "policy drop")
}
