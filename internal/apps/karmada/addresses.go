package karmada

import (
	"net/netip"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// AgentAddresses lists the addresses at which members' agents try the hub's NodePorts, the hub's own address first.
// It is nil where they have only that one. Outer is the cluster that the hub runs in, if that is Slipway's.
//
// The default adds the control-plane hosts, since kube-proxy on each leads to whichever replica is up.
func (r Ref) AgentAddresses(outer *cluster.Ref) []string {
	others := r.FallbackAddresses
	if others == nil && outer != nil && r.Replicas > 1 {
		others = r.serverAddresses(outer.Servers)
	}
	var addresses []string
	for _, address := range append([]string{r.Address}, others...) {
		if IsIP(address) && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	if !IsIP(r.Address) || len(addresses) == 1 {
		return nil
	}
	return addresses
}

// serverAddresses are the internal ones if the hub's address is one of those, and otherwise those for SSH.
func (r Ref) serverAddresses(servers []host.Spec) (addresses []string) {
	internal := slices.ContainsFunc(servers, func(server host.Spec) bool { return server.InternalAddress == r.Address })
	for _, server := range servers {
		if internal || !IsIP(server.Address) {
			addresses = append(addresses, server.InternalAddress)
		} else {
			addresses = append(addresses, server.Address)
		}
	}
	return addresses
}

// IsIP reports whether the text is an IP address, and not a name.
func IsIP(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Zone() == ""
}
