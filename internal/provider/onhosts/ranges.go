package onhosts

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

// checkRanges judges the ranges of pods and Services against each other, and against the hosts.
func (m controlPlaneModel) checkRanges(config adapter.Attributes, diags *diag.Diagnostics) {
	if !config.Known(refs.PodCIDRKey, refs.ServiceCIDRKey, refs.PodCIDRv6Key, refs.ServiceCIDRv6Key) {
		return
	}
	if (m.PodCIDRv6 == "") != (m.ServiceCIDRv6 == "") {
		diags.AddAttributeError(path.Root(refs.PodCIDRv6Key), "Half a dual-stack cluster",
			"Set both pod_cidr_v6 and service_cidr_v6, or neither.")
		return
	}
	ref := cluster.Ref{
		PodCIDR:       check.ParsedPrefix(cmp.Or(m.PodCIDR, defaultPodCIDR)),
		ServiceCIDR:   check.ParsedPrefix(cmp.Or(m.ServiceCIDR, defaultServiceCIDR)),
		PodCIDRv6:     check.ParsedPrefix(m.PodCIDRv6),
		ServiceCIDRv6: check.ParsedPrefix(m.ServiceCIDRv6),
	}
	ranges := ref.RangesByAttribute()
	pairs := map[string]string{refs.PodCIDRKey: refs.ServiceCIDRKey, refs.PodCIDRv6Key: refs.ServiceCIDRv6Key}
	for pods, services := range pairs {
		if ranges[pods].Overlaps(ranges[services]) {
			diags.AddAttributeError(path.Root(pods), "Overlapping ranges",
				fmt.Sprintf("%s %s overlaps %s %s.", pods, ranges[pods], services, ranges[services]))
		}
	}
	checkOutsideRanges(path.Root("nodes"), m.Nodes, ref, diags)
	checkOutsideRanges(path.Root("etcd"), m.Etcd.Hosts, ref, diags)
}

func checkOutsideRanges(at path.Path, hosts adapter.HostMap, ref cluster.Ref, diags *diag.Diagnostics) {
	const detail = "The address of %s, %s, lies within %s %s. Choose another range."
	ranges := ref.RangesByAttribute()
	for _, spec := range hosts.Specs() {
		for _, text := range ref.NodeAddresses(spec) {
			address, _ := netip.ParseAddr(text)
			for _, name := range slices.Sorted(maps.Keys(ranges)) {
				if ranges[name].Contains(address) && !check.HasEnoughErrors(diags) {
					diags.AddAttributeError(at, "Overlapping ranges",
						fmt.Sprintf(detail, spec.Name, address, name, ranges[name]))
				}
			}
		}
	}
}

// checkDualStack requires an IPv6 address of each node of a dual-stack cluster, and that it stays the same.
func (m nodesModel) checkDualStack(ref cluster.Ref, before, after []host.Spec, diags *diag.Diagnostics) {
	if !ref.DualStack() {
		return
	}
	for _, name := range node.IPv6Sysctls {
		if _, set := m.Host.Sysctls[name]; set {
			diags.AddAttributeError(path.Root("host").AtName("sysctls"), "This sysctl is managed by Slipway",
				"Each node of a dual-stack cluster needs "+name+" to be 1.")
		}
	}
	had := map[string]string{}
	for _, spec := range host.Staying(after, before) {
		had[spec.Name] = spec.InternalAddressV6
	}
	for _, spec := range after {
		at := path.Root("nodes").AtMapKey(spec.Name)
		switch former := had[spec.Name]; {
		case check.HasEnoughErrors(diags):
		case spec.InternalAddressV6 == "":
			diags.AddAttributeError(at, "This host has no IPv6 address",
				"The cluster is dual-stack, so "+spec.Name+" needs an internal_address_v6.")
		case former != "" && former != spec.InternalAddressV6:
			diags.AddAttributeError(at, "A host cannot change its internal address",
				fmt.Sprintf("%s has %s. Remove it in one apply, and add it again in the next.", spec.Name, former))
		}
	}
}
