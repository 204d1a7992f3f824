package cluster

import (
	"strings"
	"testing"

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
			s.Processes[route(name)][APIServer] = Process{Running: true, Unhealthy: "no answer in time"}
		}
	}
	edited := lines{editedAPIServer("h1"), editedAPIServer("h2"), editedAPIServer("h3")}
	checkPlane(t, []example{
		{
			name:   "servers that have stopped are started together",
			change: func(s *scene) { s.everyServer(s.crashAPIServer) },
			drift:  lines{"h1: kube-apiserver is not running*", "h2: *", "h3: *"},
			steps:  lines{"h1: restart kube-apiserver; h2: restart kube-apiserver; h3: restart kube-apiserver"},
		},
		{
			name:   "servers that have stopped get a change one at a time",
			change: func(s *scene) { s.everyServer(s.crashAPIServer); s.everyServer(s.editAPIServer) },
			drift:  edited, steps: lines{"h1: restart kube-apiserver"},
		},
		{
			name:   "one failed check of every server does not restart them together",
			change: func(s *scene) { s.everyServer(failOneCheck(s)); s.everyServer(s.editAPIServer) },
			drift:  edited, steps: lines{"h1: restart kube-apiserver"},
		},
		{
			name:   "a healthy server waits for one whose health is in doubt",
			change: func(s *scene) { failOneCheck(s)("h3"); s.everyServer(s.editAPIServer) },
			drift:  edited, steps: lines{"h3: restart kube-apiserver"},
		},
		{
			name: "a change that a kill left unproved is proved before the next host gets it",
			change: func(s *scene) {
				put(s.host("h3"), host.File{Path: APIServer.lastGoodManifestPath(), Content: "kind: Pod"})
				s.editAPIServer("h1")
			},
			drift: lines{
				editedAPIServer("h1"),
				"h3: an interrupted apply has changed its static pods; want them proved",
			},
			steps: lines{"h3: prove the last change"},
		},
		{
			name:     "a new minor does not begin while no server is ready",
			change:   func(s *scene) { s.everyServer(s.crashAPIServer); s.upgradePlane("1.35.0") },
			refusals: lines{"prod: no kube-apiserver is ready, so the upgrade to v1.35.0 cannot begin"},
		},
	})
}

func TestAChangeIsTakenBack(t *testing.T) {
	takeBack := func(t *testing.T, edit func(s *scene)) ([]Component, string) {
		s := recorded(t)
		for _, c := range []Component{APIServer, Scheduler} {
			put(
				s.host("h1"),
				host.File{Path: c.lastGoodManifestPath(), Content: s.host("h1").Files[c.manifestPath()].Content},
			)
		}
		edit(s)
		review := NewControlPlane(noFleet, s.servers, s.plane).review(s.Observed)
		restored, script := review.lastGoodScript(s.host("h1"), Components, "again")
		return restored, string(script)
	}
	t.Run("with the files that the server had, and only where there is a copy", func(t *testing.T) {
		restored, script := takeBack(t, func(s *scene) {
			s.editAPIServer("h1")
			put(s.host("h1"), host.File{Path: lastGoodFilesDir + "/audit.yaml", Content: "good"})
			put(s.host("h1"), host.File{Path: FilesDir + "/audit.yaml", Content: "bad"})
			put(s.host("h1"), host.File{Path: FilesDir + "/new.yaml", Content: "bad"})
		})
		if len(restored) != 2 {
			t.Errorf("restored %v, want the API server and the scheduler", restored)
		}
		for _, want := range []string{"Node,RBAC", "put " + FilesDir + "/audit.yaml 600 good", "rm -f " + FilesDir + "/new.yaml"} {
			if !strings.Contains(script, want) {
				t.Errorf("the script lacks %q:\n%s", want, script)
			}
		}
	})
	t.Run("but an API server's minor is never lowered", func(t *testing.T) {
		restored, _ := takeBack(
			t,
			func(s *scene) { s.editFile("h1", APIServer.manifestPath(), ":v1.34.3", ":v1.35.0") },
		)
		if len(restored) != 1 || restored[0] != Scheduler {
			t.Errorf("restored %v, want only the scheduler", restored)
		}
	})
}

func TestARepairedKeyRestartsWhatReadsIt(t *testing.T) {
	snapshot := recorded(t).host("h1")
	for file, readers := range map[string]lines{
		pkiDir + "/sa.pub":             {"kube-apiserver"},
		pkiDir + "/sa.key":             {"kube-apiserver", "kube-controller-manager"},
		pkiDir + "/front-proxy-ca.key": nil,
		etcdCAPath:                     {"kube-apiserver"},
		caKeyPath:                      {"kube-controller-manager"},
		caPath:                         {"kube-apiserver", "kube-controller-manager", "kubelet"},
	} {
		var marked lines
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"} {
			if strings.Contains(string(markReaders(snapshot, file)), program) {
				marked = append(marked, program)
			}
		}
		expect(t, "what a repair of "+file+" marks", marked, readers)
	}
	checkPlane(t, []example{
		{
			name: "the mark alone, as after a kill, is enough",
			change: func(s *scene) {
				put(s.host("h2"), host.File{Path: APIServer.repairNotePath(), Content: "20260102T030405Z"})
			},
			drift: lines{
				"h2: kube-apiserver was started with other certificates; want it restarted",
			},
			steps: lines{"h2: restart kube-apiserver"},
		},
	})
}
