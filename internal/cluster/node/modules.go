package node

import (
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// modulesAnswer has a line "absent NAME" or "blocked NAME" for each module that cannot be loaded,
// and "package NAME" if one can be installed that may have them.
const modulesAnswer = "modules"

// proxyModules holds what each mode of kube-proxy needs besides.
var proxyModules = map[string][]string{"ipvs": {"ip_vs", "ip_vs_rr", "dummy", "ip_set"}, "nftables": {"nf_tables"}}

func (s Spec) tunnelModules(setting string) []string {
	modules := map[string][]string{addon.IPIPEncapsulation: {"ipip"}, addon.UDPEncapsulation: {"ipip", "fou"}}
	modulesV6 := map[string][]string{
		addon.IPIPEncapsulation: {"ip6_tunnel"}, addon.UDPEncapsulation: {"ip6_tunnel", "fou6"},
	}
	if s.Cluster.DualStack() {
		return slices.Concat(modules[setting], modulesV6[setting])
	}
	return modules[setting]
}

// neededModules are the kernel modules without which the node cannot work.
func (s Spec) neededModules() []string {
	always := []string{"overlay", "br_netfilter", "nf_conntrack", "xt_comment", "xt_conntrack"}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(always, s.cni().Modules, s.modulesOfSettings()))))
}

// modulesOfSettings are those that only the cluster's kube-proxy mode and tunnels need.
func (s Spec) modulesOfSettings() []string {
	return slices.Concat(proxyModules[s.Cluster.ProxyMode], s.tunnelModules(s.Cluster.Encapsulation))
}

// modulesProbe also asks about those of tunnels, which "auto" may want.
func (s Spec) modulesProbe() host.Probe {
	script := host.Render(templates, "modules.sh", struct{ Needed, Optional []string }{
		Needed: s.neededModules(), Optional: s.tunnelModules(addon.UDPEncapsulation),
	})
	return host.ProbeScript(modulesAnswer, s.exportProxy(host.Spec{}, host.Facts{})+host.Script(script))
}

// answered lists the values of the lines of modulesAnswer that start with the word.
func (o Observed) answered(word string) (values []string) {
	for line := range strings.Lines(o.Answers[modulesAnswer].Output) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), word+" "); found {
			values = append(values, value)
		}
	}
	return values
}

func (o Observed) modulesThatAre(word string, among []string) []string {
	found := o.answered(word)
	return slices.DeleteFunc(slices.Clone(among), func(module string) bool { return !slices.Contains(found, module) })
}

// missingModules lists those of the modules that the host cannot load as it is.
func (o Observed) missingModules(modules []string) []string {
	return slices.Concat(o.modulesThatAre("absent", modules), o.modulesThatAre("blocked", modules))
}

// modulePackages names the running kernel's package of further modules, if the node needs it and can get it.
func (o Observed) modulePackages() []string { return o.answered("package") }

// checkModules finds the modules that Slipway cannot give the node.
func (n *Node) checkModules(plan *converge.Plan) {
	// A node that runs may have got by without, unless its settings change or a new one needs the module.
	severity := converge.Unrepairable
	cannotFollow := n.group.ClusterConfigChanged && len(n.missingModules(n.group.Spec.modulesOfSettings())) > 0
	if !n.Verified() || n.HostConfigChanged || cannotFollow {
		severity = converge.Refusal
	}
	needed := n.group.Spec.neededModules()
	if blocked := n.modulesThatAre("blocked", needed); len(blocked) > 0 {
		plan.Note(n.Name, severity, "remove those install lines from /etc/modprobe.d",
			"its modprobe is told not to load the kernel modules %s", strings.Join(blocked, ", "))
	}
	if absent := n.modulesThatAre("absent", needed); len(absent) > 0 && len(n.modulePackages()) == 0 {
		plan.Note(n.Name, severity, "update the kernel, with its package of extra modules, and reboot",
			"its running kernel %s lacks the modules %s, and no package that it can install has them",
			n.Facts.Kernel, strings.Join(absent, ", "))
	}
}
