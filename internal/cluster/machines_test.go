package cluster_test

import (
	"slices"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/nodepool"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestKernelModulesAreProbedFirst(t *testing.T) {
	newWorkerWith := func(answer string) func(*scene) {
		return func(s *scene) { s.addWorker(); s.setAnswer("h6", "modules", answer) }
	}
	installWithPackages := slices.Insert(slices.Clone(installH6), 1, stage(node.StepInstallPackages, "h6"))
	checkPool(t, []example{
		{
			name:   "the running kernel's package is installed before its modules are loaded",
			change: newWorkerWith("absent br_netfilter\npackage kernel-modules-extra-6.12.0-55.el10.x86_64\n"),
			steps:  installWithPackages,
		},
		{
			name:     "without such a package, the host is refused",
			change:   newWorkerWith("absent br_netfilter\nabsent xt_set\n"),
			refusals: lines{"h6: its running kernel * lacks the modules br_netfilter, xt_set, and no package *"},
		},
		{
			name:     "a module that hardening has turned off is named",
			change:   newWorkerWith("blocked overlay\n"),
			refusals: lines{"h6: its modprobe is told not to load the kernel modules overlay"},
		},
		{name: "under auto, a tunnel's module is not needed", change: newWorkerWith("absent fou\n"), steps: installH6},
		{
			name: "under udp, it is",
			change: func(s *scene) {
				newWorkerWith("absent fou\n")(s)
				s.plane.Cluster.Encapsulation = addon.UDPEncapsulation
			},
			refusals: lines{"h6: * lacks the modules fou, *"},
		},
		{
			name:    "on a node, a missing module stops no apply",
			change:  func(s *scene) { s.setAnswer("h4", "modules", "absent xt_set\n") },
			lasting: lines{"h4: * lacks the modules xt_set, *"},
		},
		{
			name: "nor a change of a setting that does not need it",
			change: func(s *scene) {
				s.setAnswer("h4", "modules", "absent xt_set\n")
				s.workers.ClusterConfigChanged = true
			},
			lasting: lines{"h4: * lacks the modules xt_set, *"},
		},
		{
			name: "a worker's missing module stops a change of kube-proxy's mode",
			change: func(s *scene) {
				s.setAnswer("h4", "modules", "absent ip_vs\n")
				stored := node.Spec{Cluster: s.plane.Cluster}
				s.plane.Cluster.ProxyMode = "ipvs"
				change := nodepool.Classify(stored, node.Spec{Cluster: s.plane.Cluster})
				s.workers.ClusterConfigChanged = change.ClusterConfigChanged
			},
			refusals: lines{"h4: * lacks the modules ip_vs, *"},
		},
	})
}

func TestMachinesAreRefusedOnlyForWhatCannotWork(t *testing.T) {
	newWorkerWithDisk := func(sizeMiB, freeMiB int64) func(*scene) {
		return func(s *scene) {
			s.addWorker()
			for _, dir := range []string{cluster.KubeletDir, cluster.ContainerdDir} {
				s.editDir("h6", dir, func(d *host.Dir) { d.Size, d.Free = sizeMiB*host.MiB, freeMiB*host.MiB })
			}
		}
	}
	listener := func(port int) func(*scene) {
		return newWorker(func(f *host.Facts) { f.Listeners = []host.Listener{{Port: port, PID: 7, Process: "grpcd"}} })
	}
	checkPool(t, []example{
		{name: "EC2's default disk is enough", change: newWorkerWithDisk(6900, 5017), steps: installH6},
		{
			name:     "a disk on which the kubelet would evict every pod is not",
			change:   newWorkerWithDisk(60000, 8000),
			refusals: lines{"h6: has less than 10024 MiB free for /var/lib/containerd"},
		},
		{
			name: "unless the user has lowered its threshold",
			change: func(s *scene) {
				newWorkerWithDisk(60000, 8000)(s)
				s.workers.Name, s.workers.ID, s.workers.Hosts, s.workers.Stored = "edge", "new", specs("h6"), nil
				s.pool.Kubelet.EvictionHard = map[string]string{"imagefs.available": "2Gi"}
			},
			steps: installH6,
		},
		{
			name:     "swap that systemd turns on by itself",
			change:   newWorker(func(f *host.Facts) { f.SwapUnits = lines{"dev-zram0.swap"} }),
			refusals: lines{"h6: systemd turns swap on at the next boot (dev-zram0.swap); want it off"},
		},
		{
			name:     "kube-router's health port",
			change:   listener(20244),
			refusals: lines{"h6: port 20244 is in use by grpcd*"},
		},
		{name: "its BGP server's port", change: listener(50051), refusals: lines{"h6: port 50051 is in use by grpcd*"}},
	})
}
