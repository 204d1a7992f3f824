package cluster_test

import (
	"errors"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func (s *scene) failRead(read node.Read) {
	s.RecordFailure(read, errors.New("etcdserver: leader changed"))
	if read == node.ReadNodes {
		s.Nodes = nil
	}
}

func TestRule12AFailedReadHoldsTheApplyBack(t *testing.T) {
	changes := map[string]func(*scene){
		"nothing": func(*scene) {},
		"a kubelet setting": func(s *scene) {
			s.plane.Kubelet.MaxPods, s.servers.HostConfigChanged = 50, true
			s.pool.Kubelet.MaxPods, s.workers.HostConfigChanged = 50, true
		},
		"an upgrade": func(s *scene) { s.upgradePool(); s.upgradePlane("1.35.0") },
		"a removal":  func(s *scene) { s.servers.Hosts, s.workers.Hosts = specs("h1", "h2"), specs("h4") },
	}
	for name, change := range changes {
		for _, read := range []node.Read{node.ReadNodes, node.ReadVolumes, node.ReadAddons} {
			t.Run(name+" without the "+string(read), func(t *testing.T) {
				s := recorded(t)
				change(s)
				s.failRead(read)
				for _, plan := range []converge.Plan{s.comparePlane(), s.comparePool()} {
					assertMatch(t, "steps", stagesOf(plan), nil)
					expectWait(t, plan, "*: the API does not give the "+string(read)+": etcdserver: leader changed")
				}
			})
		}
	}
}

func expectWait(t *testing.T, plan converge.Plan, line string) {
	t.Helper()
	assertMatch(t, "refusals", linesOf(plan, converge.Refusal), lines{line})
	for _, refusal := range plan.WithSeverity(converge.Refusal) {
		assert.Check(t, refusal.Transient, "the apply would not wait for this: %s", refusal.Line())
	}
}

func TestRule12NoKubeletRestartsWithoutTheAPI(t *testing.T) {
	s := recorded(t)
	s.plane.Kubelet.MaxPods, s.servers.HostConfigChanged = 50, true
	s.API.Problem, s.Nodes = "no API server is ready", nil
	plan := s.comparePlane()
	assertMatch(t, "steps", stagesOf(plan), nil)
	expectWait(t, plan, "prod: no node is restarted while no API server is ready")
}

func TestAFailedReadDoesNotKeepAnAPIServerFromItsRepair(t *testing.T) {
	checkPlane(t, []example{{
		name:    "whose settings may be the cause",
		change:  func(s *scene) { s.failRead(node.ReadNodes); s.editAPIServer("h1"); s.editAPIServer("h2") },
		drift:   lines{editedAPIServer("h1"), editedAPIServer("h2")},
		lasting: lines{"prod: the API does not give the Nodes: *"},
		steps:   lines{stage(restartAPIServer, "h1")},
	}})
}
