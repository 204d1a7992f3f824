package node

import (
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// Needs is what a resource asks of its new hosts, besides what every node needs.
type Needs struct {
	Memory int64
	Ports  []int
	// Peers are other hosts of the cluster, whose clocks must agree with theirs.
	Peers []host.Spec
}

// Preflight checks that each new host can become a node, and that each node's kubelet could start again.
func Preflight(g *Group, needs Needs) (plan converge.Plan) {
	hosts := slices.Clone(g.HostStates)
	for _, peer := range needs.Peers {
		if !slices.ContainsFunc(hosts, func(h inventory.HostState) bool { return h.Route() == peer.Route() }) {
			hosts = append(hosts, inventory.HostState{Spec: peer, Snapshot: g.Hosts.Of(peer)})
		}
	}
	plan.Report(inventory.CheckDuplicatesAndClocks(hosts)...)
	for _, n := range g.Staying() {
		if n.Owned {
			n.checkKernel(&plan, g.BlockingSeverity())
		} else {
			n.checkNewHost(&plan, g.requirements(needs))
		}
	}
	return converge.WithKind(FindingPreflight, plan)
}

func (g *Group) requirements(needs Needs) inventory.Requirements {
	ports := append(slices.Clone(needs.Ports), cluster.KubeletHealthPort, cluster.KubeletPort)
	if g.Spec.Cluster.Endpoint == "" {
		ports = append(ports, cluster.BalancerPort)
	}
	return inventory.Requirements{
		Memory:   needs.Memory,
		Ports:    append(ports, g.CNI.Ports...),
		Disk:     map[string]int64{cluster.KubeletDir: 2 * host.GiB, cluster.ContainerdDir: 5 * host.GiB},
		Programs: []string{"/opt/cni/bin"},
		Networks: []string{g.Spec.Cluster.PodCIDR.String()},
	}
}

func (n *Node) checkNewHost(plan *converge.Plan, requirements inventory.Requirements) {
	n.checkKernel(plan, converge.Refusal)
	plan.Report(n.Preflight(requirements)...)
	n.checkOtherClustersFiles(plan)
	n.checkNetwork(plan)
	n.checkOffline(plan)
	if n.Facts.Docker {
		plan.Note(n.Name, converge.Warning, "", "Docker is on it, and will run on Slipway's containerd")
	}
	if !n.Joining {
		plan.Drift(n.Name, "has no Kubernetes on it; want it installed")
	}
	spec := n.group.Spec
	registries := host.Service{Files: spec.Sources.RegistryFiles()}
	services := []host.Service{registries, spec.containerd(n.Spec, n.Facts), spec.kubelet(n.Spec, n.Snapshot)}
	for _, service := range services {
		plan.Report(n.WarnOfReplacedFiles(service.Foreign(n.Snapshot))...)
	}
}

// checkKernel finds what keeps a kubelet from starting. A running one would fail at its next restart.
func (n *Node) checkKernel(plan *converge.Plan, severity converge.Severity) {
	const swapOff = "run swapoff -a and take swap out of /etc/fstab, " +
		"or set failSwapOn to false in the kubelet's extra_config"
	spec, facts := n.group.Spec, n.Facts
	switch {
	case spec.Kubelet.turnsOff("failSwapOn"):
	case len(facts.Swap) > 0:
		plan.Note(n.Name, severity, swapOff, "swap is on (%s); want it off", strings.Join(facts.Swap, ", "))
	case len(facts.FstabSwap) > 0:
		plan.Note(n.Name, severity, swapOff,
			"/etc/fstab turns swap on at the next boot (%s); want it off", strings.Join(facts.FstabSwap, ", "))
	}
	containerd := spec.Components.Containerd
	if facts.KernelBefore(4, 18) && !compat.RunsOnOldKernels(spec.Version, containerd) {
		const next = "use a newer system; or Kubernetes up to 1.31, with containerd 1.7 in component_versions"
		plan.Note(n.Name, severity, next,
			"its kernel %s is too old for Kubernetes %s with containerd %s", facts.Kernel, spec.Version, containerd)
	}
	if compat.NeedsCgroupV2(spec.Version) && !facts.CgroupV2 && !spec.Kubelet.turnsOff("failCgroupV1") {
		plan.Note(n.Name, severity, "boot it with systemd.unified_cgroup_hierarchy=1",
			"has cgroup v1, which Kubernetes %s refuses", spec.Version)
	}
}

func (n *Node) checkOtherClustersFiles(plan *converge.Plan) {
	var paths []string
	for _, file := range []string{cluster.KubeletKubeconfigPath, kubeadm.AdminKubeconfigPath} {
		if _, exists := n.Files[file]; exists {
			paths = append(paths, file)
		}
	}
	for _, dir := range []string{cluster.ManifestDir, cluster.PKIDir} {
		if slices.ContainsFunc(n.Dirs[dir].Entries, func(name string) bool { return !strings.HasPrefix(name, ".") }) {
			paths = append(paths, dir)
		}
	}
	cni := n.group.CNI
	for _, name := range n.Dirs[cluster.CNIConfigDir].Entries {
		// containerd uses the configuration whose name sorts first.
		isConfig := slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name))
		if cni.Managed() && isConfig && name < path.Base(cni.Footprint.ConfigPath) {
			paths = append(paths, path.Join(cluster.CNIConfigDir, name))
		}
	}
	if len(paths) > 0 {
		plan.Report(n.Refuse("take the host out of that cluster and move these away, or use another host",
			"holds another cluster's files: %s", strings.Join(paths, ", ")))
	}
}

func (n *Node) checkNetwork(plan *converge.Plan) {
	spec := n.group.Spec
	ranges := map[string]netip.Prefix{"pod_cidr": spec.Cluster.PodCIDR, "service_cidr": spec.Cluster.ServiceCIDR}
	for _, address := range n.Facts.Addresses {
		for name, prefix := range ranges {
			if prefix.Overlaps(address.Prefix) {
				plan.Report(n.Refuse("choose another range, or remove that interface",
					"its network %s on %s overlaps %s %s", address.Prefix.Masked(), address.Interface, name, prefix))
			}
		}
	}
	_, overridden := spec.Kubelet.ExtraConfig["resolvConf"]
	if !overridden && !n.Facts.Resolved && slices.ContainsFunc(n.Facts.Nameservers, isLoopback) {
		const next = "name real servers there, or in a file given as resolvConf in the kubelet's extra_config"
		plan.Report(n.Refuse(next, "/etc/resolv.conf names a server on the loopback, which pods cannot use"))
	}
}
