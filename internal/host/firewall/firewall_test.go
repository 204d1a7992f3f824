package firewall

import (
	"net"
	"net/netip"
	"os/exec"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func answering(name, output string) host.Snapshot {
	return host.Snapshot{Answers: map[string]host.Answer{name: {Output: output, OK: true}}}
}

func TestConnectTellsAListenerFromAClosedPort(t *testing.T) {
	listening, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	defer listening.Close()
	// The client's end of a connection holds its port, and takes no other.
	client, err := net.Dial("tcp", listening.Addr().String())
	assert.NilError(t, err)
	defer client.Close()
	open, closed := listening.Addr().String(), client.LocalAddr().String()

	output, err := exec.Command("bash", "-c", string(Library+Connect(time.Minute, open, closed))).Output()
	assert.NilError(t, err)
	assert.DeepEqual(t, ParseOutcomes(string(output)), map[string]Outcome{open: Open, closed: Refused})
}

func TestTheBestOfSeveralTriesCounts(t *testing.T) {
	outcomes := ParseOutcomes("tcp a:1 silent\ntcp a:1 open\ntcp a:1 refused\ntcp b:1 rejected\nnoise\n")
	assert.DeepEqual(t, outcomes, map[string]Outcome{"a:1": Open, "b:1": "rejected"})
	assert.Check(t, outcomes["b:1"].Blocked())
	assert.Check(t, !outcomes["never tried"].Blocked())
}

const nftables = `table ip filter {
	chain FORWARD {
		type filter hook forward priority filter; policy drop;
	}
}
table ip kube-proxy {
	chain filter-forward {
		type filter hook forward priority -110; policy accept;
		ip daddr 10.96.0.0/12 drop
	}
}
table ip6 six {
	chain f {
		type filter hook forward priority filter; policy drop;
	}
}
table inet fw {
	set trusted {
		type ipv4_addr
	}
	chain in {
		type filter hook input priority filter; policy accept;
		ct state invalid drop
		tcp dport 22 accept comment "never drop this"
		jump rest
	}
	chain rest {
		reject with icmpx admin-prohibited
		goto rest
	}
	chain unused {
		drop
	}
	chain f {
		type filter hook forward priority filter; policy drop;
	}
}
`

const iptables = `*raw
:PREROUTING ACCEPT [0:0]
-A PREROUTING -p udp -m udp --dport 53 -j DROP
COMMIT
*filter
:OUTPUT DROP [12:345]
:FORWARD ACCEPT [0:0]
:KUBE-FORWARD - [0:0]
:DOCKER-USER - [0:0]
-A FORWARD -j KUBE-FORWARD
-A FORWARD -j DOCKER-USER
-A KUBE-FORWARD -m mark --mark 0x8000 -j DROP
-A DOCKER-USER -s 10.244.0.0/16 -j REJECT
COMMIT
`

func TestDropsAreThoseThatAPacketCanMeet(t *testing.T) {
	nft, saved := DropsOf(answering("nftables", nftables)), DropsOf(answering("iptables", iptables))
	const dns = "iptables table raw, chain PREROUTING (-p udp -m udp --dport 53 -j DROP)"
	assert.Equal(t, nft.On(Forward), "nftables table inet fw, chain f (policy drop)")
	assert.Equal(t, nft.On(Input), "nftables table inet fw, chain rest (reject with icmpx admin-prohibited)")
	assert.Equal(t, nft.On(Output), "")
	assert.Equal(t, saved.On(Forward), dns+"; iptables table filter, chain DOCKER-USER (-s 10.244.0.0/16 -j REJECT)")
	assert.Equal(t, saved.On(Input), dns)
	assert.Equal(t, saved.On(Output), "iptables table filter, chain OUTPUT (policy DROP)")
}

func TestAPortIsClosedOnlyIfNoSourceReachesIt(t *testing.T) {
	spec := func(name, address string) host.Spec { return host.NewSpec(name, host.Entry{"address": address}) }
	sources := []host.Spec{spec("a", "192.0.2.1"), spec("b", "192.0.2.2")}
	target := Target{Spec: spec("c", "192.0.2.3"), Ports: []int{1, 2, 3, 4}}
	answers := host.Snapshots{
		"192.0.2.1": answering("ports", "tcp 192.0.2.3:1 silent\ntcp 192.0.2.3:2 silent\ntcp 192.0.2.3:3 rejected\n"),
		"192.0.2.2": answering("ports", "tcp 192.0.2.3:1 silent\ntcp 192.0.2.3:2 refused\ntcp 192.0.2.3:3 silent\n"),
	}
	closure := closuresOf([]Target{target}, sources, answers)[target.Route()]
	assert.Equal(t, closure.Finding("c", false).Line(), "c: its TCP ports 1, 3 cannot be reached from a or b")
	assert.Equal(t, closure.Finding("c", false).Severity, converge.Refusal)
	assert.Equal(t, closure.Finding("c", true).Severity, converge.Unrepairable)

	down := host.Snapshots{"192.0.2.1": {Down: &host.Outage{}}, "192.0.2.2": {Down: &host.Outage{}}}
	assert.Equal(t, len(closuresOf([]Target{target}, sources, down)), 0, "closures when no source could try")
}

func TestAnInstalledHostIsTriedOnlyWhereItListens(t *testing.T) {
	spec := host.NewSpec("a", host.Entry{"address": "192.0.2.1"})
	facts := host.Facts{
		Addresses: []host.Address{{Prefix: netip.MustParsePrefix("192.0.2.1/24")}},
		Listeners: []host.Listener{{Port: 2}},
	}
	assert.DeepEqual(t, NewTarget(spec, facts, false, []int{1, 2}).Ports, []int{1, 2})
	assert.DeepEqual(t, NewTarget(spec, facts, true, []int{1, 2}).Ports, []int{2})
	facts.Addresses = nil
	assert.Check(t, NewTarget(spec, facts, false, []int{1, 2}).Ports == nil)
}
