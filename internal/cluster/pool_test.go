package cluster_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/nodepool"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	containerdConfigPath = "/etc/containerd/config.toml"
	balancerConfigPath   = "/etc/slipway/haproxy.cfg"
)

var configureH4 = stage(node.StepConfigure, "h4")

var gpuTaint = corev1.Taint{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}

func TestPoolRepairsDriftOnAHost(t *testing.T) {
	checkPool(t, []example{
		{
			name:   "a stopped kubelet is one line, though its node is NotReady too",
			change: func(s *scene) { s.stop("h4", cluster.KubeletUnit); setReady(s.node("h4"), false) },
			drift: lines{
				"h4: kubelet is not running; want it running",
			},
			steps: lines{stage(node.StepStartKubelet, "h4")},
		},
		{
			name:   "a stopped containerd is started, and the kubelet is left running",
			change: func(s *scene) { s.stop("h4", cluster.ContainerdUnit); setReady(s.node("h4"), false) },
			drift:  lines{"h4: containerd is not running; want it running"},
			steps:  lines{stage(node.StepStartServices, "h4")},
		},
		{
			name:   "a stopped HAProxy is started",
			change: func(s *scene) { s.stop("h4", cluster.BalancerUnit) },
			drift:  lines{"h4: slipway-haproxy is not running; want it running"},
			steps:  lines{stage(node.StepStartServices, "h4")},
		},
		{
			name: "a disabled kubelet is enabled without a restart",
			change: func(s *scene) {
				s.editUnit("h4", cluster.KubeletUnit, func(u *host.Unit) { u.FileState = "disabled" })
			},
			drift: lines{"h4: kubelet is disabled; want it enabled"},
			steps: lines{configureH4},
		},
		{
			name: "a disabled containerd is enabled without a restart",
			change: func(s *scene) {
				s.editUnit("h4", cluster.ContainerdUnit, func(u *host.Unit) { u.FileState = "disabled" })
			},
			drift: lines{"h4: containerd is disabled; want it enabled"},
			steps: lines{configureH4},
		},
		{
			name:   "an edit that the kubelet has not loaded costs no restart",
			change: func(s *scene) { s.editFile("h4", cluster.KubeletConfigPath, "systemd", "cgroupfs") },
			drift:  lines{"h4: /var/lib/kubelet/config.yaml: cgroupDriver is cgroupfs, want systemd"},
			steps:  lines{configureH4},
		},
		{
			name: "an edit that the kubelet has loaded restarts it",
			change: func(s *scene) {
				s.editFile("h4", cluster.KubeletConfigPath, "systemd", "cgroupfs")
				s.reload("h4", cluster.KubeletUnit)
			},
			drift: lines{"h4: /var/lib/kubelet/config.yaml: cgroupDriver is cgroupfs, want systemd"},
			steps: lines{stage(restartKubelet, "h4")},
		},
		{
			name: "a kill between the write and the restart is noticed",
			change: func(s *scene) {
				s.host("h4").Units[cluster.KubeletUnit].Loaded[cluster.KubeletConfigPath] = checksum("older")
			},
			drift: lines{"h4: kubelet runs with other settings than those on disk; want it restarted"},
			steps: lines{stage(restartKubelet, "h4")},
		},
		{
			name: "a drop-in is named and taken away",
			change: func(s *scene) {
				put(s.host("h4"), host.File{
					Path:    "/etc/systemd/system/kubelet.service.d/10-mine.conf",
					Content: "[Service]\nNice=5\n",
				})
			},
			drift: lines{"h4: */10-mine.conf overrides the kubelet unit; want no drop-in"}, steps: lines{configureH4},
		},
		{
			name: "a reconfigured containerd alone is restarted",
			change: func(s *scene) {
				s.editFile("h4", containerdConfigPath, "SystemdCgroup = true", "SystemdCgroup = false")
				s.reload("h4", cluster.ContainerdUnit)
			},
			drift: lines{"h4: /etc/containerd/config.toml: SystemdCgroup is false, want true"},
			steps: lines{stage(of(node.StepRestart, cluster.ContainerdUnit), "h4")},
		},
		{
			name:   "a containerd of another version is replaced",
			change: func(s *scene) { s.setProgram("h4", cluster.ContainerdUnit, "1.7.0") },
			drift: lines{
				"h4: containerd is v1.7.0; want v2.*",
			},
			steps: lines{stage(of(node.StepRestart, cluster.ContainerdUnit), "h4")},
		},
		{
			name: "a stale HAProxy alone is restarted",
			change: func(s *scene) {
				s.editFile("h4", balancerConfigPath, route("h3"), route("h9"))
				s.reload("h4", cluster.BalancerUnit)
			},
			drift: lines{
				"h4: /etc/slipway/haproxy.cfg: server is *h3 10.77.0.19:6443, want *h3 10.77.0.13:6443; the fallback *",
			},
			steps: lines{stage(of(node.StepRestart, cluster.BalancerUnit), "h4")},
		},
		{
			name:   "forwarding is turned on without a restart",
			change: func(s *scene) { s.editFile("h4", sysctlPath("net.ipv4.ip_forward"), "1", "0") },
			drift:  lines{"h4: sysctl net.ipv4.ip_forward is 0, want 1"}, steps: lines{configureH4},
		},
		{
			name:   "a missing CA is put back without a restart",
			change: func(s *scene) { delete(s.host("h4").Files, cluster.CAPath) },
			drift:  lines{"h4: /etc/kubernetes/pki/ca.crt is missing"}, steps: lines{configureH4},
		},
		{
			name: "another node's certificate is replaced",
			change: func(s *scene) {
				s.host("h4").Files[cluster.KubeletCertPath] = s.host("h5").Files[cluster.KubeletCertPath]
			},
			drift: lines{"h4: *.pem is for CN=system:node:h5, want CN=system:node:h4"},
			steps: lines{stage(restartKubelet, "h4")},
		},
		{
			name:   "a deleted marker is written again",
			change: func(s *scene) { delete(s.host("h4").Files, host.RoleKubelet.MarkerPath()) },
			drift:  lines{"h4: /var/lib/slipway/kubelet.json is missing"}, steps: lines{stage(node.StepClaim, "h4")},
		},
		{
			name:   "a rebuilt host is one line, and is installed again",
			change: func(s *scene) { s.unpack(route("h4")); setReady(s.node("h4"), false) },
			drift:  lines{"h4: has no Kubernetes on it; want it installed"},
			steps: lines{
				stage(node.StepClaim, "h4"),
				configureH4,
				stage(node.StepStartServices, "h4"),
				stage(node.StepStartKubelet, "h4"),
			},
		},
	})
}

func TestPoolRepairsDriftInANode(t *testing.T) {
	checkPool(t, []example{
		{
			name: "a deleted Node is registered",
			change: func(s *scene) {
				s.Nodes = slices.DeleteFunc(s.Nodes, func(n corev1.Node) bool { return n.Name == "h4" })
			},
			drift: lines{"h4: its Node is deleted; want it registered"}, steps: lines{stage(node.StepMakeReady, "h4")},
		},
		{
			name:   "a NotReady node gives its reason",
			change: func(s *scene) { setReady(s.node("h4"), false) },
			drift:  lines{"h4: is NotReady (Kubelet stopped posting node status); want it Ready"},
			steps:  lines{stage(node.StepMakeReady, "h4")},
		},
		{
			name:   "the CNI's missing file is named",
			change: func(s *scene) { delete(s.host("h4").Files, networkPath) },
			drift:  lines{"h4: /etc/cni/net.d/10-kuberouter.conflist is missing"},
			steps:  lines{stage(node.StepMakeReady, "h4")},
		},
		{
			name:   "a changed label is set back",
			change: func(s *scene) { s.node("h4").Labels[nodepool.PoolLabel] = "mine" },
			drift:  lines{`h4: label slipway/pool is "mine", want "workers"`},
			steps:  lines{stage(node.StepLabel, "h4")},
		},
		{
			name: "a label that we no longer declare goes",
			change: func(s *scene) {
				s.node("h4").Labels["tier"] = "web"
				s.node("h4").Annotations[node.LabelsAnnotation] = nodepool.PoolLabel + " tier"
			},
			drift: lines{"h4: label tier is set, want it unset"}, steps: lines{stage(node.StepLabel, "h4")},
		},
		{
			name: "a missing taint and a changed one are set on both nodes at once",
			change: func(s *scene) {
				s.pool.Taints = []corev1.Taint{gpuTaint}
				s.node("h5").Spec.Taints = []corev1.Taint{{Key: gpuTaint.Key, Value: "no", Effect: gpuTaint.Effect}}
			},
			drift: lines{
				"h4: taint gpu=yes:NoSchedule is missing, want it set",
				"h5: taint is gpu=no:NoSchedule, want gpu=yes:NoSchedule",
			},
			steps: lines{stage(node.StepLabel, "h4", "h5")},
		},
		{
			name:   "our note on a node that the operator has uncordoned goes without a word",
			change: func(s *scene) { s.node("h4").Annotations[node.CordonAnnotation] = "true" },
			steps:  lines{stage(node.StepLabel, "h4")},
		},
		{
			name:   "a cordon that an interrupted apply left is lifted",
			change: func(s *scene) { cordonAsSlipway(s.node("h4")) },
			drift:  lines{"h4: is still cordoned by an interrupted apply; want it schedulable"},
			steps:  lines{stage(node.StepUncordon, "h4")},
		},
	})
}

func TestPoolFindsNoDrift(t *testing.T) {
	checkPool(t, []example{
		{name: "in the recording", change: func(*scene) {}},
		{name: "in other people's labels, taints and annotations", change: func(s *scene) {
			object := s.node("h4")
			object.Labels["team"], object.Annotations["note"], object.Spec.Taints = "web", "mine", []corev1.Taint{
				gpuTaint,
			}
		}},
		{name: "after a reboot", change: func(s *scene) {
			s.editFacts("h4", func(f *host.Facts) { f.BootID = "another" })
			s.editUnit("h4", cluster.KubeletUnit, func(u *host.Unit) { u.PID++ })
		}},
		{name: "in a drop-in that sets only a proxy", change: func(s *scene) {
			file := host.File{
				Path:    "/etc/systemd/system/containerd.service.d/proxy.conf",
				Content: "[Service]\nEnvironment=HTTPS_PROXY=http://proxy:3128\n",
			}
			put(s.host("h4"), file)
			s.host("h4").Units[cluster.ContainerdUnit].Loaded[file.Path] = checksum(file.Content)
		}},
		{name: "in a control-plane host that is off", change: func(s *scene) { s.switchOff("h1") }},
		{name: "in a node without a network, when the CNI is the user's", change: func(s *scene) {
			s.plane.Cluster.CNI = addon.NoCNI
			delete(s.host("h4").Files, networkPath)
			s.node("h4").Status.Conditions = []corev1.NodeCondition{
				{Type: corev1.NodeReady, Message: "reason:NetworkPluginNotReady"},
			}
		}},
	})
}

func TestPoolReportsWhatItCannotRepair(t *testing.T) {
	checkPool(t, []example{
		{
			name: "an API that is down holds every step back",
			change: func(s *scene) {
				s.API.Problem, s.Nodes = "no API server is ready", nil
				s.stop("h4", cluster.KubeletUnit)
			},
			lasting: lines{"workers: no API server is ready"},
			drift:   lines{"h4: kubelet is not running; want it running"},
		},
		{
			name:    "a Node of ours that is not declared stays",
			change:  func(s *scene) { s.workers.Hosts, s.workers.Stored = specs("h4"), specs("h4") },
			lasting: lines{`h5: is a node of "workers" that is not declared`},
		},
		{
			name:    "swap that has been turned on since is named",
			change:  func(s *scene) { s.editFacts("h4", func(f *host.Facts) { f.Swap = lines{"/swapfile"} }) },
			lasting: lines{"h4: swap is on (/swapfile); want it off"},
		},
	})
}

func TestPoolJudgesSkewByTheLiveAPIServers(t *testing.T) {
	checkPool(t, []example{
		{
			name:   "a newer kubelet is one line with both versions",
			change: func(s *scene) { s.setKubelet("h4", "1.35.0") },
			drift:  lines{"h4: kubelet is v1.35.0, newer than kube-apiserver v1.34.3; want v1.34.3"},
			steps:  lines{stage(restartKubelet, "h4")},
		},
		{
			name:   "a kubelet that is too old says by how much",
			change: func(s *scene) { s.setKubelet("h4", "1.30.0") },
			drift:  lines{"h4: kubelet is v1.30.0, more than * older than kube-apiserver v1.34.3; want v1.34.3"},
			steps:  lines{stage(restartKubelet, "h4")},
		},
		{
			name: "the running kubelet counts, whatever is on disk",
			change: func(s *scene) {
				s.editUnit("h4", cluster.KubeletUnit,
					func(u *host.Unit) { u.Running = new(s.pool.Version); u.Running.Minor++ })
			},
			drift: lines{"h4: kubelet is v1.35.3, newer than kube-apiserver v1.34.3; want v1.34.3"},
			steps: lines{stage(restartKubelet, "h4")},
		},
		{
			name:     "an upgrade waits for the API servers, whatever the ref says",
			change:   func(s *scene) { s.upgradePool(); s.setAPIServers("1.33.4") },
			refusals: lines{"workers: as declared, kubelet is v1.34.3, newer than kube-apiserver v1.33.4"},
		},
	})
}
