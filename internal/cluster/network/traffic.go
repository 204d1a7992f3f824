package network

import (
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
)

var (
	//go:embed scripts/enter.sh
	enterLibrary host.Script
	//go:embed scripts/traffic.sh
	trafficLibrary host.Script
)

const (
	// answerLimit lets the kernel send a connection's first packet twice.
	answerLimit = 1500 * time.Millisecond
	// runLimit ends a test on a host that hangs.
	runLimit = 30 * time.Second
	// smallPacket is a size that every network carries.
	smallPacket = 576
	// closedPort is one on which a probe does not listen, so that its kernel answers for it.
	closedPort = ":9"

	podWayOut, hostWayOut = "pod-way-out", "host-way-out"
)

// Traffic is what has got through from a node's probe, in any of the tries of one observation.
// One success shows that a path works, so a lost packet is no fault.
type Traffic struct {
	// Running is set once the probe's process has been found on the host. Age is that process's.
	Running bool
	Age     time.Duration `json:"-"`
	Service bool
	// DNS is through the pods' resolver, and DirectDNS straight to one of CoreDNS's pods.
	DNS, DirectDNS bool
	Egress         Egress
	// HostNameServer is Egress.NameServer for the host itself.
	HostNameServer bool
	// MTU is the size of the pod's largest packet.
	MTU int
	// Paths are filed by the peer's node.
	Paths map[string]Path
	// These two are for a dual-stack cluster.
	ServiceV6 bool            `json:",omitempty"`
	PathsV6   map[string]Path `json:",omitempty"`
}

// Path is what has got through to a peer.
type Path struct {
	// Reached is for a TCP connection, Small for a small UDP packet, and FullSize for one of the pod's MTU.
	Reached, Small, FullSize bool
	// HostAnswers is set when the peer's host has answered this one's.
	HostAnswers bool
}

// dropsLargePackets needs the answer to a small packet, since a network may drop the ICMP answers of any size.
func (p Path) dropsLargePackets() bool { return p.Small && !p.FullSize }

// attempt is one try of a node's traffic.
type attempt struct {
	scope      Scope
	pod        types.UID
	peers, dns []Peer
	serviceV6  bool
	// egress is false where the node is known to have none.
	egress bool
	// thorough also tries what tells causes apart. It tries each Service several times, since one endpoint may be dead.
	thorough bool
}

// run sends the traffic, and adds what has got through.
func (a attempt) run(ctx context.Context, h host.Host, traffic *Traffic) error {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	query, err := a.query()
	if err != nil {
		return err
	}
	output, err := h.Run(ctx, a.script(query))
	if err == nil {
		a.parse(output, traffic)
	}
	return err
}

// query asks for the address of the API's Service, in base64.
func (a attempt) query() (string, error) {
	name, err := dnsmessage.NewName("kubernetes.default.svc." + a.scope.Cluster.DNSDomain + ".")
	if err != nil {
		return "", err
	}
	question := dnsmessage.Question{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	message := dnsmessage.Message{Questions: []dnsmessage.Question{question}}
	packed, err := message.Pack()
	return base64.StdEncoding.EncodeToString(packed), err
}

func (a attempt) apiService() string { return a.scope.Cluster.APIServiceAddress() + ":443" }

// peerAddresses lists those of the peers' pods, in both families.
func (a attempt) peerAddresses() (addresses []string) {
	for _, peer := range a.peers {
		addresses = append(addresses, peer.Address)
		if peer.AddressV6 != "" {
			addresses = append(addresses, peer.AddressV6)
		}
	}
	return addresses
}

func kubeletOf(peer Peer) string { return fmt.Sprint(peer.HostAddress, ":", cluster.KubeletPort) }

func inBackground(script host.Script) host.Script { return "{\n" + script + "} &\n" }

func (a attempt) script(query string) host.Script {
	functions := firewall.Library + trafficLibrary
	script := enterLibrary
	if a.thorough {
		script += inBackground(host.Call("bash", "-c", string(functions+a.hostScript(query))))
	}
	cgroup := strings.ReplaceAll(string(a.pod), "-", "[-_]")
	return script + host.Call("in_pod", cgroup, string(functions+a.podScript(query))) + "wait\n"
}

func (a attempt) podScript(query string) (script host.Script) {
	limit, tries := firewall.Seconds(answerLimit), 1
	if a.thorough {
		tries = 4
	}
	targets := slices.Repeat([]string{a.apiService()}, tries)
	for _, address := range a.peerAddresses() {
		targets = append(targets, address+closedPort)
	}
	// TCP goes first and alone, since the ICMP answers to the UDP below would look like a firewall's.
	script += firewall.Connect(answerLimit, targets...)
	for range tries {
		script += inBackground(host.Call("resolve", limit, a.scope.resolver(), query))
		if a.serviceV6 {
			script += inBackground(host.Call("resolve", limit, a.scope.Cluster.ProbeServiceAddressV6(), query))
		}
	}
	if a.egress {
		script += inBackground(host.Call("ask_name_servers", podWayOut, limit, query))
	}
	script += host.Call("show_default_route")
	if len(a.peers) > 0 {
		script += host.Call("read_mtu", a.peers[0].Address)
	}
	for _, address := range a.peerAddresses() {
		deliver := host.Script(strings.TrimSpace(string(host.Call("deliver", limit, address))))
		large := deliver + ` "$mtu"`
		if a.thorough {
			// A peer sends only about one ICMP answer a second, which must not go to the small packet first.
			large += " || " + deliver + host.Script(fmt.Sprint(" ", smallPacket))
		}
		script += inBackground(large + "\n")
	}
	if a.thorough {
		for _, pod := range a.dns {
			script += inBackground(host.Call("resolve", limit, pod.Address, query))
		}
	}
	return script + "wait\n"
}

// hostScript tries the same destinations from the host itself.
func (a attempt) hostScript(query string) (script host.Script) {
	if a.egress {
		script += inBackground(host.Call("ask_name_servers", hostWayOut, firewall.Seconds(answerLimit), query))
	}
	var kubelets []string
	for _, peer := range a.peers {
		kubelets = append(kubelets, kubeletOf(peer))
	}
	return script + firewall.Connect(answerLimit, kubelets...) + "wait\n"
}

func (a attempt) parse(output string, t *Traffic) {
	delivered := map[string]int{}
	for line := range strings.Lines(output) {
		// The padding stands for values that are empty.
		words := append(strings.Fields(line), "", "", "")
		number, _ := strconv.Atoi(words[1])
		switch words[0] {
		case "age":
			t.Running, t.Age = true, time.Duration(number)*time.Second
		case "mtu":
			t.MTU = number
		case "udp":
			delivered[words[1]], _ = strconv.Atoi(words[2])
		case "dns":
			switch {
			case !a.namesAPIService(words[2]):
			case words[1] == a.scope.resolver():
				t.DNS = true
			case a.serviceV6 && words[1] == a.scope.Cluster.ProbeServiceAddressV6():
				t.ServiceV6 = true
			default:
				t.DirectDNS = true
			}
		case podWayOut:
			t.Egress.NameServer = true
		case hostWayOut:
			t.HostNameServer = true
		case defaultRouteWord:
			t.Egress.DefaultRoute = true
		}
	}
	outcomes := firewall.ParseOutcomes(output)
	t.Service = t.Service || outcomes[a.apiService()] == firewall.Open
	addTry := func(path Path, address string) Path {
		size := delivered[address]
		path.Reached = path.Reached || outcomes[address+closedPort].Arrived()
		path.Small = path.Small || path.Reached && size > 0
		path.FullSize = path.FullSize || path.Reached && size > 0 && size == t.MTU
		return path
	}
	paths, pathsV6 := map[string]Path{}, map[string]Path{}
	for _, peer := range a.peers {
		path := addTry(t.Paths[peer.Node], peer.Address)
		path.HostAnswers = path.HostAnswers || outcomes[kubeletOf(peer)].Arrived()
		paths[peer.Node] = path
		if peer.AddressV6 != "" {
			pathsV6[peer.Node] = addTry(t.PathsV6[peer.Node], peer.AddressV6)
		}
	}
	t.Paths = paths
	if len(pathsV6) > 0 {
		t.PathsV6 = pathsV6
	}
}

// namesAPIService reports whether a DNS answer, in base64, has the right address.
func (a attempt) namesAPIService(encoded string) bool {
	var message dnsmessage.Message
	packed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || message.Unpack(packed) != nil {
		return false
	}
	return slices.ContainsFunc(message.Answers, func(answer dnsmessage.Resource) bool {
		record, isAddress := answer.Body.(*dnsmessage.AResource)
		return isAddress && netip.AddrFrom4(record.A).String() == a.scope.Cluster.APIServiceAddress()
	})
}
