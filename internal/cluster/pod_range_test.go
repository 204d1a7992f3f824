package cluster_test

import (
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const otherRange = "10.244.99.0/24"

func (s *scene) runPodAt(name, address string) {
	s.setAnswer(name, node.SandboxesAnswer, `/var/lib/cni/results/pods-0a-eth0:"address":"`+address+"/\n")
}

// runPodInRange gives the host a pod with an address of its Node's range.
func (s *scene) runPodInRange(name string) {
	s.runPodAt(name, netip.MustParsePrefix(s.node(name).Spec.PodCIDR).Addr().Next().Next().String())
}

func (s *scene) removeNodeObject(name string) {
	s.Nodes = slices.DeleteFunc(s.Nodes, func(object corev1.Node) bool { return object.Name == name })
}

func TestThePodNetworkFollowsTheNodesRange(t *testing.T) {
	reset := lines{stage(node.StepResetPodNetwork, "h4")}
	const bridge = "h4: its Node has the pod range " + otherRange + ", but kube-bridge has 10.244.*"
	checkPool(t, []example{
		{name: "pods within the range are no finding", change: func(s *scene) { s.runPodInRange("h4") }},
		{name: "nor is a Node that waits for its range", change: func(s *scene) { s.node("h4").Spec.PodCIDR = "" }},
		{
			name:   "a Node that has come back with another range is one line",
			change: func(s *scene) { s.runPodInRange("h4"); s.node("h4").Spec.PodCIDR = otherRange },
			drift:  lines{bridge}, steps: reset,
		},
		{
			name: "also once the CNI has restarted",
			change: func(s *scene) {
				s.editFile("h4", networkPath, s.node("h4").Spec.PodCIDR, otherRange)
				s.node("h4").Spec.PodCIDR = otherRange
			},
			drift: lines{bridge}, steps: reset,
		},
		{
			name:   "a stopped kubelet does not hide it, and is started first",
			change: func(s *scene) { s.node("h4").Spec.PodCIDR = otherRange; s.stop("h4", cluster.KubeletUnit) },
			drift:  lines{bridge, "h4: kubelet is not running*"}, steps: lines{stage(node.StepStartKubelet, "h4")},
		},
		{
			name:   "an edited range in the CNI's file",
			change: func(s *scene) { s.editFile("h4", networkPath, s.node("h4").Spec.PodCIDR, otherRange) },
			drift:  lines{"h4: its Node has *, but " + networkPath + " has " + otherRange + "; *"}, steps: reset,
		},
		{
			name:   "pods that an interrupted repair has left in the old range",
			change: func(s *scene) { s.runPodAt("h4", "10.244.99.2") },
			drift:  lines{"h4: has pods with addresses outside its pod range *"}, steps: reset,
		},
		{name: "the user's CNI may have ranges of its own", change: func(s *scene) {
			s.node("h4").Spec.PodCIDR = otherRange
			s.plane.Cluster.CNI = addon.NoCNI
		}},
	})
}

func TestADeletedNodeKeepsItsRangeIfThatIsFree(t *testing.T) {
	kept := lines{"restart kubelet on h4", "create Node h4"}
	lost := lines{"restart kube-router on h4*", "restart kubelet on h4", "restart pods on h4*", "create Node h4"}
	lostToH6 := slices.Insert(slices.Clone(lost), len(lost)-1, "start * on h6", "start * on h6", "start * on h6")
	for name, c := range map[string]struct {
		change func(s *scene, old string)
		impact lines
	}{
		"it is free":                {func(*scene, string) {}, kept},
		"another Node has it":       {func(s *scene, old string) { s.node("h1").Spec.PodCIDR = old }, lost},
		"another Node may get it":   {func(s *scene, _ string) { s.node("h1").Spec.PodCIDR = "" }, lost},
		"a joining host may get it": {func(s *scene, _ string) { s.addWorker() }, lostToH6},
		"it is not the cluster's": {func(s *scene, old string) {
			s.editFile("h4", networkPath, old, "10.88.0.0/24")
			s.editFacts("h4", func(f *host.Facts) { f.Addresses = f.Addresses[:2] })
		}, lost},
	} {
		t.Run(name, func(t *testing.T) {
			s := recorded(t)
			old := s.node("h4").Spec.PodCIDR
			s.runPodInRange("h4")
			s.removeNodeObject("h4")
			c.change(s, old)
			plan := s.comparePool()
			assertMatch(t, "drift", plan.Lines(), lines{"h4: its Node is deleted; want it registered"})
			assertImpact(t, plan, c.impact...)
		})
	}
}

func TestATaintThatEvictsIsPartOfTheImpact(t *testing.T) {
	s := recorded(t)
	s.pool.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoExecute}}
	s.node("h5").Spec.Taints = s.pool.Taints
	assertImpact(t, s.comparePool(), "drain h4; the taint gpu:NoExecute evicts the pods that do not tolerate it")
}
