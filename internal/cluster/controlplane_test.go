package cluster_test

import (
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func (s *scene) editAPIServer(name string) {
	s.editFile(name, kubeadm.APIServer.ManifestPath(), "--authorization-mode=Node,RBAC",
		"--authorization-mode=AlwaysAllow")
}

func editedAPIServer(name string) string {
	return name + ": /etc/kubernetes/manifests/kube-apiserver.yaml: --authorization-mode is AlwaysAllow, want Node,RBAC"
}

func TestControlPlaneRepairsStaticPods(t *testing.T) {
	checkPlane(t, []example{
		{name: "the recording needs nothing", change: func(*scene) {}},
		{
			name: "a manifest in another layout is no drift",
			change: func(s *scene) {
				s.editFile("h2", kubeadm.Scheduler.ManifestPath(), "kind: Pod", "# Looked at.\nkind:   \"Pod\"")
			},
		},
		{
			name: "a missing manifest is one line, though its pod is gone too",
			change: func(s *scene) {
				delete(s.host("h2").Files, kubeadm.Scheduler.ManifestPath())
				s.Processes[route("h2")][kubeadm.Scheduler] = staticpod.Process{}
			},
			drift: lines{"h2: /etc/kubernetes/manifests/kube-scheduler.yaml is missing"},
			steps: lines{stage(restartScheduler, "h2")},
		},
		{
			name: "an edited flag is named", change: func(s *scene) { s.editAPIServer("h2") },
			drift: lines{editedAPIServer("h2")}, steps: lines{stage(restartAPIServer, "h2")},
		},
		{
			name: "a manifest that is no pod is named",
			change: func(s *scene) {
				put(s.host("h2"), host.File{Path: kubeadm.Scheduler.ManifestPath(), Content: "{"})
			},
			drift: lines{"h2: /etc/kubernetes/manifests/kube-scheduler.yaml is not a pod"},
			steps: lines{stage(restartScheduler, "h2")},
		},
		{
			name: "a crash loop gives its cause",
			change: func(s *scene) {
				s.Processes[route("h2")][kubeadm.ControllerManager] = staticpod.Process{
					Exits:              5,
					TerminationMessage: "address already in use",
				}
			},
			drift: lines{"h2: kube-controller-manager is crash-looping (address already in use); want it running"},
			steps: lines{stage(of(staticpod.StepRestart, kubeadm.ControllerManager), "h2")},
		},
		{
			name: "an API server that is not ready gives its failing checks",
			change: func(s *scene) {
				s.Processes[route("h2")][kubeadm.APIServer] = staticpod.Process{
					Running:   true,
					Unhealthy: "these checks fail: etcd",
				}
			},
			drift: lines{"h2: kube-apiserver is not ready (these checks fail: etcd); want it ready"},
			steps: lines{stage(restartAPIServer, "h2")},
		},
		{
			name: "a dead API server explains its host's other components",
			change: func(s *scene) {
				s.crashAPIServer("h2")
				s.Processes[route("h2")][kubeadm.Scheduler] = staticpod.Process{}
			},
			drift: lines{"h2: kube-apiserver is not running; want it running"},
			steps: lines{stage(of(staticpod.StepRestart, kubeadm.APIServer, kubeadm.Scheduler), "h2")},
		},
		{
			name: "a stopped kubelet explains all of its components",
			change: func(s *scene) {
				s.stop("h2", cluster.KubeletUnit)
				s.crashAPIServer("h2")
				setReady(s.node("h2"), false)
			},
			drift: lines{
				"h2: kubelet is not running; want it running",
			},
			steps: lines{stage(node.StepStartKubelet, "h2")},
		},
		{
			name:   "a scheduler ahead of the API servers is one line with both versions",
			change: func(s *scene) { s.editFile("h2", kubeadm.Scheduler.ManifestPath(), ":v1.34.3", ":v1.35.0") },
			drift:  lines{"h2: kube-scheduler is v1.35.0, newer than kube-apiserver v1.34.3; want v1.34.3"},
			steps:  lines{stage(restartScheduler, "h2")},
		},
		{
			name:   "lost copies of the manifests are made again, with no restart",
			change: func(s *scene) { delete(s.host("h2").Files, kubeadm.Scheduler.ReferencePath()) },
			drift:  lines{"h2: Slipway's copies of the manifests in * are missing"},
			steps:  lines{stage(staticpod.StepRender, "h2")},
		},
		{
			name:   "a removed taint is set again",
			change: func(s *scene) { s.node("h2").Spec.Taints = nil },
			drift:  lines{"h2: taint node-role.kubernetes.io/control-plane:NoSchedule is missing, want it set"},
			steps:  lines{stage(node.StepLabel, "h2")},
		},
	})
}

func TestControlPlaneRepairsCredentials(t *testing.T) {
	everyone := stage(controlplane.StepIssueCertificates, "h1", "h2", "h3")
	checkPlane(t, []example{
		{
			name:   "a missing certificate is issued",
			change: func(s *scene) { delete(s.host("h2").Files, kubeadm.ServingCert.CertPath) },
			drift:  lines{"h2: /etc/kubernetes/pki/apiserver.crt is missing"},
			steps:  lines{stage(controlplane.StepIssueCertificates, "h2")},
		},
		{
			name: "another host's certificate lacks this one's name",
			change: func(s *scene) {
				for _, path := range []string{kubeadm.ServingCert.CertPath, kubeadm.ServingCert.KeyPath} {
					s.host("h2").Files[path] = s.host("h1").Files[path]
				}
			},
			drift: lines{"h2: /etc/kubernetes/pki/apiserver.crt lacks the names 10.77.0.12, h2"},
			steps: lines{stage(controlplane.StepIssueCertificates, "h2")},
		},
		{
			name:   "a missing admin.conf is issued",
			change: func(s *scene) { delete(s.host("h2").Files, kubeadm.AdminKubeconfigPath) },
			drift:  lines{"h2: /etc/kubernetes/admin.conf is missing"},
			steps:  lines{stage(controlplane.StepIssueCertificates, "h2")},
		},
		{
			name:   "a missing CA key comes back from etcd",
			change: func(s *scene) { delete(s.host("h2").Files, cluster.CAKeyPath) },
			drift:  lines{"h2: /etc/kubernetes/pki/ca.key is missing"},
			steps:  lines{stage(node.StepConfigure, "h2")},
		},
		{
			name: "a key that others can read is closed, with no restart",
			change: func(s *scene) {
				put(s.host("h2"), host.File{
					Path:    kubeadm.ServingCert.KeyPath,
					Content: s.host("h2").Files[kubeadm.ServingCert.KeyPath].Content,
					Mode:    host.Public,
				})
			},
			drift: lines{"h2: /etc/kubernetes/pki/apiserver.key has mode 0644, want 0600"},
			steps: lines{stage(node.StepConfigure, "h2")},
		},
		{
			name: "a kill between a renewal and its restart is noticed",
			change: func(s *scene) {
				s.editFile("h2", kubeadm.KubeconfigPath("scheduler"), "kind: Config", "kind:  Config")
			},
			drift: lines{"h2: kube-scheduler was started with other certificates; want it restarted"},
			steps: lines{stage(restartScheduler, "h2")},
		},
	})

	t.Run("every leaf near its end is named with the day, and renewed", func(t *testing.T) {
		s := recorded(t)
		cert, err := pki.ParseCert(s.host("h1").Files[kubeadm.ServingCert.CertPath].Content)
		assert.NilError(t, err)
		s.At = cert.NotAfter.Add(-s.plane.RenewBefore / 2)
		plan := s.comparePlane()
		const leaves = 7
		assertMatch(t, "drift", plan.Lines(),
			slices.Repeat(lines{"h*: /etc/kubernetes/* expires on *"}, leaves*len(exampleServers)))
		assertMatch(t, "steps", stagesOf(plan), lines{everyone})

		s.At = cert.NotAfter.Add(-s.plane.RenewBefore - 48*time.Hour)
		plan = s.comparePlane()
		assertMatch(t, "drift before renew_before", plan.Lines(), nil)
	})
}

func TestControlPlaneRepairsAddons(t *testing.T) {
	checkPlane(t, []example{
		{
			name:   "a deleted kube-proxy is put back",
			change: func(s *scene) { s.Addons["kube-proxy"].Live["DaemonSet kube-proxy"] = "" },
			drift:  lines{"prod: DaemonSet kube-proxy is missing"},
			steps:  lines{stage(of(controlplane.StepInstallAddon, "kube-proxy"), "prod")},
		},
		{
			name:   "an edited Corefile is named",
			change: func(s *scene) { s.editAddon(addon.CoreDNS, "ConfigMap coredns", "/etc/resolv.conf", "192.0.2.1") },
			drift:  lines{"prod: ConfigMap coredns: data.Corefile has another value than the one wanted"},
			steps:  lines{stage(of(controlplane.StepInstallAddon, addon.CoreDNS), "prod")},
		},
		{
			name: "an edited flag of the CNI is named",
			change: func(s *scene) {
				s.editAddon(addon.KubeRouter, "DaemonSet kube-router", "--run-firewall=true", "--run-firewall=false")
			},
			drift: lines{"prod: DaemonSet kube-router: --run-firewall is false, want true"},
			steps: lines{stage(of(controlplane.StepInstallAddon, addon.KubeRouter), "prod")},
		},
		{
			name:   "CoreDNS scaled to nothing is drift",
			change: func(s *scene) { s.editAddon(addon.CoreDNS, "Deployment coredns", `"replicas":2`, `"replicas":0`) },
			drift:  lines{"prod: Deployment coredns: spec.replicas is 0, want 2"},
			steps:  lines{stage(of(controlplane.StepInstallAddon, addon.CoreDNS), "prod")},
		},
		{
			name:   "CoreDNS scaled up is not",
			change: func(s *scene) { s.editAddon(addon.CoreDNS, "Deployment coredns", `"replicas":2`, `"replicas":5`) },
		},
		{
			name:   "a new proxy mode touches only kube-proxy",
			change: func(s *scene) { s.plane.Cluster.ProxyMode = "ipvs" },
			drift:  lines{"prod: the add-on kube-proxy is not installed with the current settings"},
			steps:  lines{stage(of(controlplane.StepInstallAddon, "kube-proxy"), "prod")},
		},
	})
}

func TestControlPlaneRefusesWhatItCannotRead(t *testing.T) {
	checkPlane(t, []example{
		{
			name:     "a record in a newer format",
			change:   func(s *scene) { s.Store.Record.Format = store.RecordFormat + 1 },
			refusals: lines{"prod: the record * has format *: upgrade the provider"},
		},
		{
			name:     "a record in a newer format, in a destroy too",
			change:   func(s *scene) { s.Store.Record.Format, s.servers.Hosts = store.RecordFormat+1, nil },
			refusals: lines{"prod: the record * has format *: upgrade the provider"},
		},
		{
			name:     "an add-on's copy in a newer format",
			change:   func(s *scene) { s.Addons[addon.CoreDNS] = addon.State{Format: addon.Format + 1} },
			refusals: lines{"prod: ConfigMap slipway-addon-coredns has format *"},
		},
		{
			name:     "a marker in a newer format",
			change:   func(s *scene) { s.editFile("h2", host.RoleKubelet.MarkerPath(), `"format": `, `"format": 9`) },
			refusals: lines{"h2: /var/lib/slipway/kubelet.json has format 9*: upgrade the provider"},
		},
		{
			name:    "an etcd without a quorum, which fails no apply that has no change",
			change:  func(s *scene) { s.Store = store.View{Problem: "etcd has no quorum"}; s.editAPIServer("h2") },
			lasting: lines{"prod: etcd has no quorum"},
		},
		{
			name:     "a host that forbids forwarding",
			change:   func(s *scene) { s.API.Servers["h2"] = cluster.Server{NoForwarding: true} },
			refusals: lines{"h2: sshd forbids TCP forwarding*"},
		},
	})
}

func TestControlPlaneUpgrade(t *testing.T) {
	checkPlane(t, []example{
		{
			name: "a skipped minor is refused with the path", change: func(s *scene) { s.upgradePlane("1.36.0") },
			refusals: lines{"prod: Kubernetes cannot skip a minor version*1.34 -> 1.35 -> 1.36*"},
		},
		{
			name:   "a worker that would be left too far behind is refused",
			change: func(s *scene) { s.upgradePlane("1.35.0"); s.setKubelet("h4", "1.31.0") },
			refusals: lines{
				"h4: after this upgrade, kubelet is v1.31.0, more than * older than kube-apiserver v1.35.0*",
			},
		},
		{
			name:     "a host in maintenance is refused, even with no drain to hold back",
			change:   func(s *scene) { s.upgradePlane("1.35.0"); s.plane.Drain.Skip = true; s.maintain("h3") },
			refusals: lines{"h3: is in maintenance, and its API server would be left behind by the upgrade"},
		},
		{
			name: "a host in maintenance is refused when the upgrade is resumed too",
			change: func(s *scene) {
				s.upgradePlane("1.35.0")
				s.Store.Record.Version, s.plane.Drain.Skip = compat.MustParse("1.35.0"), true
				s.maintain("h3")
			},
			refusals: lines{"h3: is in maintenance, and its API server would be left behind by the upgrade"},
		},
	})

	t.Run(
		"the snapshot and the record come once every host has the version, and each dropped API in use is one warning",
		func(t *testing.T) {
			s := recorded(t)
			s.upgradePlane("1.35.0")
			s.DroppedAPIs = slices.Repeat(lines{"batch/v1beta1 cronjobs"}, len(exampleServers))
			plan := s.comparePlane()
			assertMatch(t, "refusals", linesOf(plan, converge.Refusal), nil)
			assertMatch(t, "warnings", linesOf(plan, converge.Warning),
				lines{"prod: clients use batch/v1beta1 cronjobs, which v1.35.0 no longer serves"})
			assertMatch(t, "steps", stagesOf(plan), lines{
				stage(node.StepConfigure, "h1", "h2", "h3"),
				stage(staticpod.StepRender, "h1", "h2", "h3"),
				stage(controlplane.StepPullImages, "h1", "h2", "h3"),
				stage(controlplane.StepBeginUpgrade, "prod"),
			})
		},
	)
}
