package cluster_test

import (
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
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
