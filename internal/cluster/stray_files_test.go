package cluster_test

import (
	"path"
	"strings"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const flannelConfig = `{"name": "cbr0", "plugins": [{"type": "flannel"}, {"type": "portmap"}]}`

func assertImpact(t *testing.T, plan converge.Plan, want ...string) {
	t.Helper()
	assertMatch(t, "impact", converge.ImpactLines(plan.Impacts()), want)
}

func (s *scene) addFile(name, dir, file, content string) {
	put(s.host(name), host.File{Path: path.Join(dir, file), Content: content})
	s.editDir(name, dir, func(d *host.Dir) { d.Entries = append(d.Entries, file) })
}

func (s *scene) setAnswer(name, question, output string) {
	snapshot := s.host(name)
	if snapshot.Answers == nil {
		snapshot.Answers = map[string]host.Answer{}
	}
	snapshot.Answers[question] = host.Answer{Output: output, OK: true}
	s.Hosts[route(name)] = snapshot
}

func (s *scene) setPlugins(name, plugins string) {
	s.setAnswer(name, node.PluginsAnswer, strings.ReplaceAll(plugins, " ", "\n")+"\n")
}

func TestStrayCNIConfigurations(t *testing.T) {
	const plugins = "bridge host-local loopback portmap"
	add := func(file, content string) func(*scene) {
		return func(s *scene) { s.addFile("h4", cluster.CNIConfigDir, file, content); s.setPlugins("h4", plugins) }
	}
	flannel, multus := add("10-flannel.conflist", flannelConfig), add("00-multus.conf", `{"type": "multus-shim"}`)
	moved := lines{stage(node.StepMoveStrayFiles, "h4")}
	checkPool(t, []example{
		{
			name: "one that sorts before ours is moved", change: flannel, steps: moved,
			drift: lines{"h4: /etc/cni/net.d/10-flannel.conflist takes the place of 10-kuberouter.conflist; *"},
		},
		{name: "a hidden one too", change: add(".old.json", "{"), drift: lines{"h4: */.old.json *"}, steps: moved},
		{name: "one that sorts after ours stays", change: add("87-podman.conflist", flannelConfig)},
		{name: "one that containerd does not read stays", change: add("05-cilium.conflist.bak", flannelConfig)},
		{name: "Multus stays", change: func(s *scene) { multus(s); s.setPlugins("h4", plugins+" multus-shim") }},
		{name: "what Multus has left is moved", change: multus, drift: lines{"h4: */00-multus.conf *"}, steps: moved},
		{name: "none is moved when the CNI is the user's", change: func(s *scene) {
			flannel(s)
			s.setPlugins("h4", plugins+" flannel")
			s.plane.Cluster.CNI = addon.NoCNI
		}},
		{
			name:    "but its missing plugins are named",
			change:  func(s *scene) { flannel(s); s.setPlugins("h4", "bridge"); s.plane.Cluster.CNI = addon.NoCNI },
			lasting: lines{"h4: */10-flannel.conflist needs CNI plugins that * lacks: flannel, loopback, portmap"},
		},
		{name: "unless the plugins could not be listed", change: func(s *scene) {
			s.addFile("h4", cluster.CNIConfigDir, "10-flannel.conflist", flannelConfig)
			s.plane.Cluster.CNI = addon.NoCNI
		}},
		{
			name: "a missing plugin that was added to ours has it written again",
			change: func(s *scene) {
				s.editFile("h4", networkPath, `"plugins":[`, `"plugins":[{"type":"istio-cni"},`)
				s.setPlugins("h4", plugins)
			},
			drift: lines{"h4: " + networkPath + " needs CNI plugins that /opt/cni/bin lacks: istio-cni"},
			steps: lines{stage(node.StepMakeReady, "h4")},
		},
		{
			name: "a missing plugin of ours is one line, and restarts nothing",
			change: func(s *scene) {
				delete(s.host("h4").Programs, "/opt/cni/bin/portmap")
				s.setPlugins("h4", "bridge host-local loopback")
			},
			drift: lines{"h4: /opt/cni/bin/portmap is missing; *"}, steps: lines{configureH4},
		},
	})
	t.Run("pods that it has given addresses are part of the impact, and no second line", func(t *testing.T) {
		s := recorded(t)
		flannel(s)
		s.runPodAt("h4", "10.88.0.2")
		plan := s.comparePool()
		assertMatch(t, "drift", plan.Lines(), lines{"h4: */10-flannel.conflist *"})
		assertImpact(t, plan, "move /etc/cni/net.d/10-flannel.conflist on h4", "restart pods on h4; *")
	})
}

func TestCopiesOfManifests(t *testing.T) {
	add := func(s *scene, name, file string, c kubeadm.Component) {
		s.addFile(name, cluster.ManifestDir, file, s.host("h1").Files[c.ManifestPath()].Content)
	}
	checkPlane(t, []example{
		{
			name: "each is named, and their pod is restarted",
			change: func(s *scene) {
				add(s, "h2", "kube-scheduler.yaml.bak", kubeadm.Scheduler)
				s.addFile("h2", cluster.ManifestDir, "a", `{"kind": "Pod", "spec": {"containers": [{}]},
"metadata": {"name": "kube-scheduler", "namespace": "kube-system"}}`)
			},
			drift: lines{
				"h2: /etc/kubernetes/manifests/a also defines the pod kube-scheduler, *",
				"h2: /etc/kubernetes/manifests/kube-scheduler.yaml.bak also defines the pod kube-scheduler, *",
			},
			steps: lines{stage(restartScheduler, "h2")},
		},
		{
			name: "API servers take turns",
			change: func(s *scene) {
				s.everyServer(func(name string) { add(s, name, "kube-apiserver.yaml~", kubeadm.APIServer) })
			},
			drift: lines{"h1: *.yaml~ *", "h2: *.yaml~ *", "h3: *.yaml~ *"},
			steps: lines{stage(restartAPIServer, "h1")},
		},
		{name: "others' own static pods stay, and so do their notes", change: func(s *scene) {
			add(s, "h2", "second.yaml", kubeadm.Scheduler)
			s.editFile("h2", cluster.ManifestDir+"/second.yaml", "name: kube-scheduler", "name: batch-scheduler")
			s.addFile("h2", cluster.ManifestDir, "README", "See kube-scheduler.yaml.")
		}},
	})
	checkPool(t, []example{{
		name:   "a worker has no static pod of ours",
		change: func(s *scene) { add(s, "h4", "scheduler.yaml", kubeadm.Scheduler) },
	}})
}
