package node

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/network"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// CheckEgressRecords brings a pool into the apply that gives its cluster the probes.
// Only an apply of the pool can note how its pods get out of the cluster, and later plans compare with that.
func CheckEgressRecords(g *Group) (plan converge.Plan) {
	if !g.Network.Traffic.NoProbes {
		return plan
	}
	var names []string
	var steps []converge.Step
	for _, n := range g.Where(func(n *Node) bool { return n.Active() && n.lacksEgressRecord() }) {
		names = append(names, n.Name)
		steps = append(steps, n.Step(StepProve, "test and record the pods' way out", n.runProofPod))
	}
	if len(names) > 0 {
		plan.Drift(converge.ListNames(names), "the pods' way out of the cluster is not recorded; want it tested")
	}
	plan.Then(steps...)
	return converge.WithKind(FindingTraffic, plan)
}

func (n *Node) lacksEgressRecord() bool {
	return n.Verified() && n.Object != nil && kube.NotReady(*n.Object) == "" && n.member().HadEgress == nil
}

// recordMissingEgress is for a node that was proved before it had a probe.
// A node whose traffic fails gets no record, and its fault is left to the plan.
func (n *Node) recordMissingEgress(ctx context.Context) error {
	result, tested := n.group.Network.Traffic.Results[n.Name]
	if !n.lacksEgressRecord() || !tested {
		return nil
	}
	traffic := result.Traffic
	egress := traffic.Egress
	works := traffic.Service && (egress.NameServer || !traffic.HostNameServer)
	if !traffic.Running && result.PodIsNew {
		// This apply has made the probe.
		tester, proof := n.newProof(time.Minute)
		var failure error
		egress, failure = tester.Prove(ctx, proof)
		works = failure == nil
	}
	if !works {
		return nil
	}
	return n.recordEgress(ctx, egress)
}

// recordEgress notes on the Node how its pods get out of the cluster, unless that has been noted before.
func (n *Node) recordEgress(ctx context.Context, egress network.Egress) error {
	return n.client().EditNode(ctx, n.Name, func(object *corev1.Node) {
		if network.RecordedEgress(object.Annotations) == nil {
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, network.EgressAnnotation, egress.String())
		}
	})
}
