package node

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// This file holds what a node of a dual-stack cluster needs of its host.

const (
	// IPv6Answer is the entry of Snapshot.Answers with the output of ipv6.sh.
	IPv6Answer = "IPv6"

	ipv6SysctlsPath = "/etc/sysctl.d/99-zz-slipway-ipv6.conf"
)

// IPv6Sysctls must all be 1 in a dual-stack cluster.
var IPv6Sysctls = []string{"net.ipv6.conf.all.forwarding", "net.bridge.bridge-nf-call-ip6tables"}

func (s Spec) ipv6Probe() host.Probe {
	if !s.Cluster.DualStack() {
		return ""
	}
	return host.ProbeScript(IPv6Answer, host.Script(host.Render(templates, "ipv6.sh", "")))
}

// ipv6Pairs returns the name and the value of each line of IPv6Answer that starts with the word.
func ipv6Pairs(snapshot host.Snapshot, word string) (pairs [][2]string) {
	for line := range strings.Lines(snapshot.Answers[IPv6Answer].Output) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == word {
			pairs = append(pairs, [2]string{words[1], words[2]})
		}
	}
	return pairs
}

// addresses lists the host's, of each family that the cluster has.
func (o Observed) addresses() []host.Address {
	addresses := slices.Clone(o.Facts.Addresses)
	for _, pair := range ipv6Pairs(o.Snapshot, "address") {
		if prefix, err := netip.ParsePrefix(pair[1]); err == nil {
			addresses = append(addresses, host.Address{Interface: pair[0], Prefix: prefix})
		}
	}
	return addresses
}

// checkIPv6Address finds a host that lacks its internal_address_v6.
func (n *Node) checkIPv6Address(plan *converge.Plan, check inventory.Check) {
	holds := func(a host.Address) bool { return a.Prefix.Addr().String() == n.InternalAddressV6 }
	if n.group.Spec.Cluster.DualStack() && !slices.ContainsFunc(n.addresses(), holds) {
		plan.Report(check.Fault("give the host that address, or correct internal_address_v6",
			"has no interface with the address %s", n.InternalAddressV6))
	}
}

// A kernel that forwards IPv6 drops the default route that a router has advertised, unless accept_ra is 2.
// Where networkd or NetworkManager listens to the router instead, accept_ra is 0 and stays so.

// acceptRASysctl has slashes, since an interface's name may have dots.
func acceptRASysctl(name string) string { return "net/ipv6/conf/" + name + "/accept_ra" }

var acceptRALine = regexp.MustCompile(`(?m)^` + acceptRASysctl(`(\S+)`) + ` = 2$`)

// advertisedInterfaces names those on which the kernel takes its default route from a router, or once did.
func advertisedInterfaces(snapshot host.Snapshot) (names []string) {
	for _, pair := range ipv6Pairs(snapshot, "advertised") {
		if pair[1] != "0" {
			names = append(names, pair[0])
		}
	}
	for _, match := range acceptRALine.FindAllStringSubmatch(snapshot.Files[ipv6SysctlsPath].Content, -1) {
		names = append(names, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// compareAcceptRA must come before forwarding is turned on.
func compareAcceptRA(snapshot host.Snapshot, repair *host.Repair) {
	for _, pair := range ipv6Pairs(snapshot, "advertised") {
		if name := acceptRASysctl(pair[0]); pair[1] == "1" {
			repair.Add(fmt.Sprintf("sysctl %s is 1, want 2", name), "echo 2 >"+host.Call("/proc/sys/"+name))
		}
	}
}

func ipv6SysctlsFile(snapshot host.Snapshot) host.File {
	content := cluster.Banner
	for _, name := range advertisedInterfaces(snapshot) {
		content += acceptRASysctl(name) + " = 2\n"
	}
	return host.File{
		Path: ipv6SysctlsPath, Mode: host.Public, Parse: configdiff.Lines,
		Content: content + strings.Join(IPv6Sysctls, " = 1\n") + " = 1\n",
		Shown:   configdiff.Named(IPv6Sysctls...),
	}
}
