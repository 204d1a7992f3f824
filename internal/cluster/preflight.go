package cluster

import (
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// preflight judges the hosts that are not yet ours. Others are hosts of the same cluster, whose clocks must agree with theirs.
func (r *review) preflight(memory int64, ports []int, others []host.Spec) {
	seats := slices.Clone(r.HostStates)
	for _, other := range others {
		if !slices.ContainsFunc(seats, func(s inventory.HostState) bool { return s.Route() == other.Route() }) {
			seats = append(seats, inventory.HostState{Spec: other, Snapshot: r.Hosts.Of(other)})
		}
	}
	r.plan.Report(inventory.CheckDuplicatesAndClocks(seats)...)

	const kubeletHealth, kubelet, bgp = 10248, 10250, 179
	needs := inventory.Requirements{
		Memory: memory, Ports: append(ports, kubeletHealth, kubelet),
		Disk:     map[string]int64{kubeletDir: 2 * host.GiB, containerdDir: 5 * host.GiB},
		Programs: []string{"/opt/cni/bin"}, Networks: []string{r.cluster.PodCIDR.String()},
	}
	if r.cluster.Endpoint == "" {
		needs.Ports = append(needs.Ports, balancerPort)
	}
	if r.cluster.CNI == KubeRouter {
		needs.Ports = append(needs.Ports, bgp)
	}
	obstacle := r.BlockingSeverity()
	for _, n := range r.where((*node).stays) {
		if r.owns(n) {
			r.checkKernel(n, obstacle)
			continue
		}
		r.checkKernel(n, converge.Refusal)
		r.plan.Report(n.Preflight(needs)...)
		r.checkLeftovers(n)
		r.checkNetwork(n)
		r.checkPackages(n)
		r.checkFolder(n)
		if n.Facts.Docker {
			r.plan.Note(n.Name, converge.Warning, "", "Docker is on it, and will run on Slipway's containerd")
		}
		if !n.Joining {
			r.plan.Drift(n.Name, "has no Kubernetes on it; want it installed")
		}
		r.plan.Report(n.WarnOfReplacedFiles(host.Service{Files: r.spec.Reach.registryFiles()}.Foreign(n.Snapshot))...)
		r.plan.Report(n.WarnOfReplacedFiles(r.spec.containerd(r.cluster, n.Spec, n.Facts).Foreign(n.Snapshot))...)
		r.plan.Report(n.WarnOfReplacedFiles(r.spec.kubelet(r.cluster, n.Spec, n.Snapshot).Foreign(n.Snapshot))...)
	}
}

// checkKernel covers what keeps a kubelet from starting, on old nodes too: there it would fail at the next restart.
func (r *review) checkKernel(n *node, kind converge.Severity) {
	if !r.spec.Kubelet.toleratesSwap() {
		const next = "run swapoff -a and take swap out of /etc/fstab, or set failSwapOn to false in the kubelet's extra_config"
		if len(n.Facts.Swap) > 0 {
			r.plan.Note(n.Name, kind, next, "swap is on (%s); want it off", strings.Join(n.Facts.Swap, ", "))
		} else if len(n.Facts.FstabSwap) > 0 {
			r.plan.Note(
				n.Name,
				kind,
				next,
				"/etc/fstab turns swap on at the next boot (%s); want it off",
				strings.Join(n.Facts.FstabSwap, ", "),
			)
		}
	}
	if n.Facts.KernelBefore(4, 18) && !compat.RunsOnOldKernels(r.spec.Version, r.spec.Components.Containerd) {
		r.plan.Note(
			n.Name,
			kind,
			"use a newer system; or Kubernetes up to 1.31, with containerd 1.7 in component_versions",
			"its kernel %s is too old for Kubernetes %s with containerd %s",
			n.Facts.Kernel,
			r.spec.Version,
			r.spec.Components.Containerd,
		)
	}
	if compat.NeedsCgroupV2(r.spec.Version) && !n.Facts.CgroupV2 &&
		string(r.spec.Kubelet.ExtraConfig["failCgroupV1"]) != "false" {
		r.plan.Note(
			n.Name,
			kind,
			"boot it with systemd.unified_cgroup_hierarchy=1",
			"has cgroup v1, which Kubernetes %s refuses",
			r.spec.Version,
		)
	}
}

func (r *review) checkLeftovers(n *node) {
	var found []string
	for _, file := range []string{kubeletKubeconfigPath, adminKubeconfigPath} {
		if _, exists := n.Files[file]; exists {
			found = append(found, file)
		}
	}
	for _, dir := range []string{manifestDir, pkiDir} {
		if slices.ContainsFunc(n.Dirs[dir].Entries, func(name string) bool { return !strings.HasPrefix(name, ".") }) {
			found = append(found, dir)
		}
	}
	for _, name := range n.Dirs[networksDir].Entries {
		// containerd uses the first by name.
		if r.cluster.CNI == KubeRouter && name < path.Base(networkPath) &&
			slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name)) {
			found = append(found, path.Join(networksDir, name))
		}
	}
	if len(found) > 0 {
		r.plan.Report(n.Refuse("take the host out of that cluster and move these away, or use another host",
			"holds another cluster's files: %s", strings.Join(found, ", ")))
	}
}

func (r *review) checkNetwork(n *node) {
	for _, address := range n.Facts.Addresses {
		for name, prefix := range map[string]netip.Prefix{"pod_cidr": r.cluster.PodCIDR, "service_cidr": r.cluster.ServiceCIDR} {
			if prefix.Overlaps(address.Prefix) {
				r.plan.Report(n.Refuse("choose another range, or remove that interface",
					"its network %s on %s overlaps %s %s", address.Prefix.Masked(), address.Interface, name, prefix))
			}
		}
	}
	_, overridden := r.spec.Kubelet.ExtraConfig["resolvConf"]
	if !overridden && !n.Facts.Resolved && slices.ContainsFunc(n.Facts.Nameservers, isLoopback) {
		r.plan.Report(
			n.Refuse("name real servers there, or in a file given as resolvConf in the kubelet's extra_config",
				"/etc/resolv.conf names a server on the loopback, which pods cannot use"),
		)
	}
}
