package cluster_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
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
				f.Commands = lines{"ip", "ss", "flock", "gzip"}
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

func (s *scene) editDir(name, path string, edit func(*host.Dir)) {
	dir := s.host(name).Dirs[path]
	edit(&dir)
	s.host(name).Dirs[path] = dir
}

// takePort has another program listen in place of the one that did.
func takePort(port int, process string) func(*host.Facts) {
	return func(f *host.Facts) {
		f.Listeners = slices.DeleteFunc(f.Listeners, func(l host.Listener) bool { return l.Port == port })
		f.Listeners = append(f.Listeners, host.Listener{Port: port, PID: 7, Process: process})
	}
}

func TestNodesAreCheckedAfterTheInstallToo(t *testing.T) {
	h4 := func(edit func(*host.Facts)) func(*scene) { return func(s *scene) { s.editFacts("h4", edit) } }
	fill := func(d *host.Dir) { d.Free = 0 }
	checkPool(t, []example{
		{
			name:    "a network inside the pods' range",
			change:  h4(network("docker0", "10.244.7.1/24")),
			lasting: lines{"h4: its network 10.244.7.0/24 on docker0 overlaps pod_cidr 10.244.0.0/16"},
		},
		{name: "a Service's address is the cluster's own", change: h4(network("kube-ipvs0", "10.96.0.10/32"))},
		{
			name: "the user's CNI may have any interface within the pods' range, and none around it",
			change: func(s *scene) {
				s.plane.Cluster.CNI = addon.NoCNI
				s.editFacts("h4", network("flannel.1", "10.244.4.0/32"))
				s.editFacts("h5", network("tun0", "10.240.0.1/12"))
			},
			lasting: lines{"h5: its network 10.240.0.0/12 on tun0 overlaps pod_cidr 10.244.0.0/16"},
		},
		{
			name:    "a name server on the loopback",
			change:  h4(func(f *host.Facts) { f.Nameservers = lines{"127.0.0.1"} }),
			lasting: lines{"h4: /etc/resolv.conf names a server on the loopback, which pods cannot use"},
		},
		{
			name:    "a clock that is off, by the control plane's",
			change:  h4(func(f *host.Facts) { f.ClockOffset = 5 * time.Minute }),
			lasting: lines{"h4: its clock is more than 1m0s from the other hosts'"},
		},
		{
			name:    "a lost address",
			change:  h4(func(f *host.Facts) { f.Addresses = nil }),
			lasting: lines{"h4: has no interface with the address 10.77.0.14"},
		},
		{
			name:    "a port that another program has taken",
			change:  h4(takePort(179, "bird")),
			lasting: lines{"h4: port 179 is in use by bird; want it free for kube-router"},
		},
		{name: "a listener of an unknown program is no finding", change: h4(takePort(179, ""))},
		{name: "a port that is shared, on another address, is not taken", change: h4(func(f *host.Facts) {
			f.Listeners = append(f.Listeners, host.Listener{Port: cluster.BalancerPort, Process: "nginx"})
		})},
		{
			name: "one full disk is one line",
			change: func(s *scene) {
				s.editDir("h4", cluster.KubeletDir, fill)
				s.editDir("h4", cluster.ContainerdDir, fill)
			},
			lasting: lines{"h4: has less than 256 MiB free for /var/lib/containerd, /var/lib/kubelet: *full*"},
		},
		{
			name: "one read-only disk is one line",
			change: func(s *scene) {
				s.editFacts("h4", func(f *host.Facts) { f.Mounts = map[string][]string{"/": {"ro"}} })
				s.editDir("h4", cluster.KubeletDir, func(d *host.Dir) { d.ReadOnly = true })
			},
			lasting: lines{"h4: / is mounted ro, and programs must run from /usr/local/bin, *, /opt/cni/bin"},
		},
		{
			name:    "a disk from which nothing runs",
			change:  h4(func(f *host.Facts) { f.Mounts = map[string][]string{"/opt": {"rw", "noexec"}} }),
			lasting: lines{"h4: /opt is mounted noexec, and programs must run from /opt/cni/bin"},
		},
		{
			name:    "a link to a disk that is gone",
			change:  func(s *scene) { s.editDir("h4", cluster.KubeletDir, func(d *host.Dir) { d.BrokenLink = true }) },
			lasting: lines{"h4: a link leads nowhere at /var/lib/kubelet"},
		},
		{
			name: "such faults hold back neither a repair nor a new host",
			change: func(s *scene) {
				s.addWorker()
				s.editDir("h4", cluster.KubeletDir, fill)
				s.editFacts("h4", func(f *host.Facts) { f.Swap = lines{"/swapfile"} })
				s.stop("h5", cluster.KubeletUnit)
			},
			drift:   lines{"h5: kubelet is not running; want it running"},
			lasting: lines{"h4: has less than 256 MiB free for /var/lib/kubelet*", "h4: swap is on*"},
			steps:   append(slices.Clone(installH6[:3]), stage(node.StepStartKubelet, "h5", "h6")),
		},
		{
			name: "new settings are refused while a kubelet could not start again",
			change: func(s *scene) {
				s.editFacts("h4", func(f *host.Facts) { f.Swap = lines{"/swapfile"} })
				s.workers.HostConfigChanged = true
			},
			refusals: lines{"h4: swap is on*"},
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
			s.editFacts("h4", func(f *host.Facts) { f.Commands = lines{manager, "ip", "ss", "flock", "gzip"} })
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
