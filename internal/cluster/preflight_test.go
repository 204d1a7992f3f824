package cluster_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var installH6 = lines{
	stage(node.StepClaim, "h6"),
	stage(node.StepConfigure, "h6"),
	stage(node.StepStartServices, "h6"),
	stage(node.StepStartKubelet, "h6"),
}

// newWorker adds h6, a bare host with the recorded facts but for the edit.
func newWorker(edit func(*host.Facts)) func(*scene) {
	return func(s *scene) { s.addWorker(); s.editFacts("h6", edit) }
}

func network(name, prefix string) func(*host.Facts) {
	return func(f *host.Facts) {
		f.Addresses = append(f.Addresses, host.Address{Interface: name, Prefix: netip.MustParsePrefix(prefix)})
	}
}

func TestPreflightRefuses(t *testing.T) {
	checkPool(t, []example{
		{
			name:     "swap that is on",
			change:   newWorker(func(f *host.Facts) { f.Swap = lines{"/dev/sda2"} }),
			refusals: lines{"h6: swap is on (/dev/sda2); want it off"},
		},
		{
			name: "swap in fstab", change: newWorker(func(f *host.Facts) { f.FstabSwap = lines{"/swapfile"} }),
			refusals: lines{"h6: /etc/fstab turns swap on at the next boot (/swapfile); want it off"},
		},
		{
			name:     "a clock a minute from the others",
			change:   newWorker(func(f *host.Facts) { f.ClockOffset -= time.Minute }),
			refusals: lines{"h6: its clock is about 1m* from the other hosts'; at most 30s is allowed"},
		},
		{
			name: "a first worker whose clock is a minute from the control plane's",
			change: func(s *scene) {
				newWorker(func(f *host.Facts) { f.ClockOffset += time.Minute })(s)
				s.workers.Name, s.workers.ID, s.workers.Hosts, s.workers.Stored = "edge", "new", specs("h6"), nil
			},
			refusals: lines{"h6: its clock is about 1m* from the other hosts'*"},
		},
		{
			name: "another cluster's files, all in one line",
			change: func(s *scene) {
				s.addWorker()
				put(s.host("h6"), host.File{Path: cluster.KubeletKubeconfigPath})
				s.host("h6").Dirs[cluster.ManifestDir] = host.Dir{Entries: lines{"etcd.yaml"}}
				s.host("h6").Dirs[cluster.CNIConfigDir] = host.Dir{
					Entries: lines{"05-cilium.conflist", "87-podman.conflist"},
				}
			},
			refusals: lines{
				"h6: holds another cluster's files: /etc/kubernetes/kubelet.conf, /etc/kubernetes/manifests, " +
					"/etc/cni/net.d/05-cilium.conflist",
			},
		},
		{
			name: "a port in use, with its process",
			change: newWorker(
				func(f *host.Facts) { f.Listeners = []host.Listener{{Port: 179, PID: 7, Process: "bird"}} },
			),
			refusals: lines{"h6: port 179 is in use by bird (process 7)"},
		},
		{
			name: "a network inside the pods' range", change: newWorker(network("docker0", "10.244.7.1/24")),
			refusals: lines{"h6: its network 10.244.7.0/24 on docker0 overlaps pod_cidr 10.244.0.0/16"},
		},
		{
			name: "a network around the Services' range", change: newWorker(network("tun0", "10.100.0.1/12")),
			refusals: lines{"h6: its network 10.96.0.0/12 on tun0 overlaps service_cidr 10.96.0.0/16"},
		},
		{
			name:     "a name server on the loopback, with no upstream to be found",
			change:   newWorker(func(f *host.Facts) { f.Nameservers, f.Resolved = lines{"127.0.0.1"}, false }),
			refusals: lines{"h6: /etc/resolv.conf names a server on the loopback, which pods cannot use"},
		},
		{
			name: "one machine under two addresses",
			change: func(s *scene) {
				s.addWorker()
				s.editFacts("h4", network("eth1", route("h6")+"/24"))
				s.editFacts("h6", func(f *host.Facts) {
					*f = s.host("h4").Facts
					f.Listeners, f.Addresses = nil, slices.Clone(f.Addresses)
				})
				s.plane.Cluster.PodCIDR = netip.Prefix{} // Or h4's bridge would be a second cause.
			},
			refusals: lines{"h6: 10.77.0.16 is the same machine as h4 at 10.77.0.14"},
		},
		{
			name: "the name of someone else's node",
			change: func(s *scene) {
				s.addWorker()
				foreign := s.node("h4").DeepCopy()
				foreign.Name, foreign.Annotations = "h6", nil
				s.Nodes = append(s.Nodes, *foreign)
			},
			refusals: lines{"h6: the cluster already has another node of this name"},
		},
		{
			name: "cgroup v1, from the version that does",
			change: func(s *scene) {
				newWorker(func(f *host.Facts) { f.CgroupV2 = false })(s)
				s.workers.Name, s.workers.ID, s.workers.Hosts, s.workers.Stored = "edge", "new", specs("h6"), nil
				s.pool.Version = compat.MustParse("1.35.0")
				s.setAPIServers("1.35.0")
			},
			refusals: lines{"h6: has cgroup v1, which Kubernetes 1.35.0 refuses"},
		},
		{
			name: "with every cause at once",
			change: newWorker(func(f *host.Facts) {
				f.Systemd, f.Machine, f.Memory, f.OS, f.OSVersion = false, "riscv64", 256*host.MiB, "alpine", "3.20"
				f.Commands = lines{"ip", "ss", "flock"}
			}),
			refusals: lines{
				"h6: does not run systemd",
				"h6: has 256 MiB of memory, and needs *",
				"h6: has the architecture riscv64",
				"h6: runs alpine 3.20, which has none of apt, dnf and yum",
			},
		},
	})
}

func TestPreflightAccepts(t *testing.T) {
	checkPool(t, []example{
		{name: "a bare host, and leaves the other nodes alone", change: (*scene).addWorker, steps: installH6},
		{name: "arm64", change: newWorker(func(f *host.Facts) { f.Machine = "aarch64" }), steps: installH6},
		{
			name:   "a clock a few seconds off",
			change: newWorker(func(f *host.Facts) { f.ClockOffset += 10 * time.Second }),
			steps:  installH6,
		},
		{
			name: "the stub of systemd-resolved", steps: installH6,
			change: newWorker(func(f *host.Facts) { f.Nameservers, f.Resolved = lines{"127.0.0.53"}, true }),
		},
		{
			name: "swap, when the kubelet is told to", steps: installH6,
			change: func(s *scene) {
				newWorker(func(f *host.Facts) { f.Swap = lines{"/swapfile"} })(s)
				s.workers.Name, s.workers.ID, s.workers.Hosts, s.workers.Stored = "edge", "new", specs("h6"), nil
				s.pool.Kubelet.ExtraConfig = map[string]json.RawMessage{"failSwapOn": json.RawMessage("false")}
			},
		},
		{
			name: "a running containerd of another installer's, and names what it replaces", steps: installH6,
			change: func(s *scene) {
				s.addWorker()
				put(s.host("h6"), host.File{Path: containerdConfigPath, Content: `disabled_plugins = ["cri"]`})
				s.host("h6").Units[cluster.ContainerdUnit] = host.Unit{Active: "active", PID: 9}
			},
			warnings: lines{"h6: Slipway replaces /etc/containerd/config.toml, and keeps a copy *"},
		},
	})
}

func TestPackagesHaveTheNamesOfTheHostsFamily(t *testing.T) {
	for manager, want := range map[string]string{
		"apt-get": "iptables, conntrack, haproxy",
		"dnf":     "iptables, conntrack-tools, haproxy",
		"yum":     "iptables, conntrack-tools, haproxy",
	} {
		t.Run("a host with "+manager+" gets "+strings.ReplaceAll(want, ",", ""), func(t *testing.T) {
			s := recorded(t)
			s.editFacts("h4", func(f *host.Facts) { f.Commands = lines{manager} })
			plan := s.comparePool()
			drift := lines{"h4: lacks the packages " + want + "; want them installed"}
			if manager == "yum" { // Its HAProxy is too old for the recorded file.
				drift = append(lines{"h4: /etc/slipway/haproxy.cfg: *nbthread is set, want it unset*"}, drift...)
			}
			assertMatch(t, "drift", plan.Lines(), drift)
			assertMatch(t, "steps", stagesOf(plan), lines{stage(node.StepInstallPackages, "h4")})
		})
	}
}
