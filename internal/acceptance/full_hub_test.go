//go:build acceptance && full

package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestFullHubOutlivesAnyNode(t *testing.T) {
	const workloads = "allow_workloads = true"
	three := hosts("h5 h6 h7")
	s := karmadaScene{hubHost: "h5", modes: map[string]string{"tunnel": "h8", "push": "h9"}}
	s.fleet = newFleetOf(t, layout{members: three, servers: three, plane: workloads},
		layout{members: hosts("h8"), servers: hosts("h8"), plane: workloads},
		layout{members: hosts("h9"), servers: hosts("h9"), plane: workloads})
	hub := func(settings string) hcl {
		// Each address is in the certificate, so that the test can ask whichever node is up.
		const names = `extra_certificate_names = ["10.77.0.16", "10.77.0.17"]`
		return s.config(hubAt("h5 h6 h7", "local.h5", names+"\nbackup {}\n"+settings))
	}
	s.hub = newWorkspace(t, s.config())
	step(t, "three nodes give two replicas of each program, apart, with a budget", func(t *testing.T) {
		t.Log(finished(s.hub.change(t, hub(""))))
		expectSpread(t)
	})
	s.takeHub(t)
	s.members = newWorkspace(t, s.config())
	step(t, "a member with several servers has no default endpoint", func(t *testing.T) {
		s.members.write(t, s.config(s.karmada, karmadaMember("own", "h5", "own", "push", "")))
		s.members.expectRefusal(t, "api_endpoint has no default here", "own has 3 control-plane hosts")
	})
	step(t, "members join", func(t *testing.T) {
		s.members.change(t, s.joined("push", "tunnel"))
		s.helloWorkspace(t, "push", "tunnel").apply(t)
	})
	for i, lost := range three {
		step(t, "without "+lost+", objects are propagated and the tunnel works", func(t *testing.T) {
			lab(t, "stop", lost)
			began := time.Now()
			s.expectToWork(t, three[(i+1)%len(three)], lost)
			t.Logf("it works again %s after the power cut", time.Since(began).Round(time.Second))
			s.members.expectEmptyPlan(t)
			lab(t, "start", lost)
			until(t, lost, "kubectl wait --for=condition=Ready node --all && "+
				"kubectl -n karmada-system wait --for=condition=Ready pods -l '!slipway/backup'")
			s.hub.apply(t)
		})
	}
	step(t, "all three members of its etcd are restored, and the fleet follows", func(t *testing.T) {
		s.api.kubectl(t, "-n hello annotate deployment hello --overwrite mark=saved")
		snapshot := backUpByHand(t, "h5", "karmada-system", "karmada-etcd-backup-1")
		s.expectToWork(t, "h5", "later")
		t.Log(finished(s.hub.change(t, hub(restoreFrom("first", snapshot, "karmada-etcd-backup-1")))))
		for _, host := range s.modes {
			awaitMark(t, host, "saved")
		}
		expectSpread(t)
		s.members.apply(t)
		s.expectToWork(t, "h5", "restored")
	})
}

func expectSpread(t *testing.T) {
	t.Helper()
	const kubectl = "kubectl -n karmada-system "
	deployments := strings.Fields(on(t, "h5", kubectl+"get deployments -o jsonpath='{.items[*].metadata.name}'"))
	assert.Equal(t, len(deployments), 7, deployments)
	for _, name := range deployments {
		nodes := strings.Fields(
			on(t, "h5", kubectl+"get pods -o jsonpath='{..nodeName}' -l app.kubernetes.io/name="+name),
		)
		slices.Sort(nodes)
		assert.Check(t, len(nodes) == 2 && nodes[0] != nodes[1], "%s runs on %v", name, nodes)
		assert.Equal(t, on(t, "h5", kubectl+"get poddisruptionbudget -o jsonpath='{..maxUnavailable}' "+name), "1")
	}
}

// expectToWork marks hello in Karmada, by way of a node, and waits for the mark in each member.
// It then wants a run of answers through the tunnel, since each request goes to a random replica.
func (s karmadaScene) expectToWork(t *testing.T, node, mark string) {
	t.Helper()
	server := fmt.Sprintf("--request-timeout=5s --server https://%s:32443 ", address(node))
	s.api.await(t, server+"-n hello annotate deployment hello --overwrite -o name mark="+mark, "deployment.apps/hello")
	for _, host := range s.modes {
		awaitMark(t, host, mark)
	}
	const requests = 20
	ask := "--request-timeout=5s " + through(node, "tunnel") + "get nodes -o name"
	s.api.await(t, ask+strings.Repeat(" >/dev/null; kubectl "+ask, requests-1), "node/"+s.modes["tunnel"])
}

func awaitMark(t *testing.T, host, mark string) {
	t.Helper()
	untilWithin(t, 5*time.Minute, host,
		"kubectl -n hello get deployment hello -o jsonpath='{.metadata.annotations.mark}' | grep -qx "+mark)
}
