package cluster_test

import (
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func (s *scene) everyServer(do func(name string)) {
	for _, server := range exampleServers {
		do(server.Name)
	}
}

func TestStaticPodsRestartTogetherOnlyWhenStoppedAndUnchanged(t *testing.T) {
	failOneCheck := func(s *scene) func(string) {
		return func(name string) {
			s.Processes[route(name)][kubeadm.APIServer] = staticpod.Process{
				Running:   true,
				Unhealthy: "no answer in time",
			}
		}
	}
	edited := lines{editedAPIServer("h1"), editedAPIServer("h2"), editedAPIServer("h3")}
	checkPlane(t, []example{
		{
			name:   "servers that have stopped are started together",
			change: func(s *scene) { s.everyServer(s.crashAPIServer) },
			drift:  lines{"h1: kube-apiserver is not running*", "h2: *", "h3: *"},
			steps:  lines{stage(restartAPIServer, "h1", "h2", "h3")},
		},
		{
			name:   "servers that have stopped get a change one at a time",
			change: func(s *scene) { s.everyServer(s.crashAPIServer); s.everyServer(s.editAPIServer) },
			drift:  edited, steps: lines{stage(restartAPIServer, "h1")},
		},
		{
			name:   "one failed check of every server does not restart them together",
			change: func(s *scene) { s.everyServer(failOneCheck(s)); s.everyServer(s.editAPIServer) },
			drift:  edited, steps: lines{stage(restartAPIServer, "h1")},
		},
		{
			name:   "a healthy server waits for one whose health is in doubt",
			change: func(s *scene) { failOneCheck(s)("h3"); s.everyServer(s.editAPIServer) },
			drift:  edited, steps: lines{stage(restartAPIServer, "h3")},
		},
		{
			name: "a change that a kill left unproved is proved before the next host gets it",
			change: func(s *scene) {
				put(s.host("h3"),
					host.File{Path: staticpod.LastGoodManifestPath(kubeadm.APIServer), Content: "kind: Pod"})
				s.editAPIServer("h1")
			},
			drift: lines{
				editedAPIServer("h1"),
				"h3: an interrupted apply has changed its static pods; want them proved",
			},
			steps: lines{stage(staticpod.StepProve, "h3")},
		},
		{
			name:     "a new minor does not begin while no server is ready",
			change:   func(s *scene) { s.everyServer(s.crashAPIServer); s.upgradePlane("1.35.0") },
			refusals: lines{"prod: no kube-apiserver is ready, so the upgrade to v1.35.0 cannot begin"},
		},
	})
}

func TestARepairedKeyRestartsWhatReadsIt(t *testing.T) {
	checkPlane(t, []example{
		{
			name: "the mark alone, as after a kill, is enough",
			change: func(s *scene) {
				put(s.host("h2"), host.File{Path: kubeadm.APIServer.RepairNotePath(), Content: "20260102T030405Z"})
			},
			drift: lines{"h2: kube-apiserver was started with other certificates; want it restarted"},
			steps: lines{stage(restartAPIServer, "h2")},
		},
	})
}

func (s *scene) crashLoop(name string, c kubeadm.Component, exits int, cause string) {
	s.Processes[route(name)][c] = staticpod.Process{Exited: true, Exits: exits, TerminationMessage: cause}
}

func TestACrashLoopHasALineOfItsOwn(t *testing.T) {
	const loop = "h2: kube-apiserver is crash-looping (bad flag); want it running"
	restartH2 := lines{stage(restartAPIServer, "h2")}
	checkPlane(t, []example{
		{
			name: "beside the line that its healthy peers have too",
			change: func(s *scene) {
				s.everyServer(func(name string) { put(s.host(name), host.File{Path: cluster.FilesDir + "/old"}) })
				s.crashLoop("h2", kubeadm.APIServer, 1, "bad flag")
			},
			drift: lines{"h1: */old is not declared*", "h2: */old is not declared*", loop, "h3: */old *"},
			steps: restartH2,
		},
		{
			name:   "beside an edit, once it lasts",
			change: func(s *scene) { s.editAPIServer("h2"); s.crashLoop("h2", kubeadm.APIServer, 3, "bad flag") },
			drift:  lines{editedAPIServer("h2"), loop}, steps: restartH2,
		},
		{
			name:   "but not just after that edit",
			change: func(s *scene) { s.editAPIServer("h2"); s.crashLoop("h2", kubeadm.APIServer, 1, "bad flag") },
			drift:  lines{editedAPIServer("h2")}, steps: restartH2,
		},
		{
			name: "beside a repair that has nothing to do with it",
			change: func(s *scene) {
				s.editFile("h2", sysctlPath("net.ipv4.ip_forward"), "1", "0")
				s.crashLoop("h2", kubeadm.APIServer, 1, "bad flag")
			},
			drift: lines{loop, "h2: sysctl *"}, steps: lines{stage(node.StepConfigure, "h2")},
		},
		{
			name: "but not beside the missing key that causes it",
			change: func(s *scene) {
				delete(s.host("h2").Files, cluster.CAKeyPath)
				s.crashLoop("h2", kubeadm.ControllerManager, 5, "open "+cluster.CAKeyPath+": no such file")
			},
			drift: lines{"h2: /etc/kubernetes/pki/ca.key is missing"}, steps: lines{stage(node.StepConfigure, "h2")},
		},
		{
			name: "which names the program that has its port, and holds no other repair back",
			change: func(s *scene) {
				s.editFacts("h2", takePort(cluster.ControllerManagerPort, "sshd"))
				s.crashLoop("h2", kubeadm.ControllerManager, 5, "no bind")
				s.node("h3").Spec.Taints = nil
			},
			lasting: lines{"h2: kube-controller-manager is crash-looping (no bind; port 10257 is in use by sshd); *"},
			drift:   lines{"h3: taint *"}, steps: lines{stage(node.StepLabel, "h3")},
		},
		{
			name: "a long name is not taken for another program's",
			change: func(s *scene) {
				s.Processes[route("h2")][kubeadm.ControllerManager] = staticpod.Process{Running: true, Unhealthy: "500"}
			},
			drift: lines{"h2: kube-controller-manager is not ready (500); want it ready"},
			steps: lines{stage(of(staticpod.StepRestart, kubeadm.ControllerManager), "h2")},
		},
	})
}
