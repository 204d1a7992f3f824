package hub

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// checkPreflight finds, before a create or an edit has made anything, what would stop a later phase.
func checkPreflight(in input) converge.Plan {
	h := in.hub
	if !h.scope.Intent.IsChange() {
		return converge.Plan{}
	}
	plan := in.oldData.Plan()
	if in.crdsErr != nil {
		const next = "check crds_source and crds_sha256: they should name the release's crds.tar.gz"
		plan.Report(h.subject.Blocking(FindingBadCRDs, in.crdsErr.Error(), next))
	}
	if in.pullSecretsErr != nil {
		const next = "make it first, with slipway_manifests or kubectl create secret docker-registry"
		plan.Report(h.subject.Blocking(FindingPullSecret, in.pullSecretsErr.Error(), next))
	}
	if text := untestedKubernetes(h.spec.Version, in.Catalog.Version()); text != "" {
		plan.Report(h.subject.Warning(app.FindingUntestedVersion, text, ""))
	}
	if node := nodeAt(in.nodes, h.spec.Address); node != "" && h.spec.Replicas > 1 && len(in.nodes) > 1 &&
		h.spec.AgentAddresses(h.scope.Ref) == nil {
		text := "members' agents lose Karmada while the node " + node + " is down, since address is that node's"
		const next = "set fallback_addresses, or make address that of a load balancer"
		plan.Report(h.subject.Warning(FindingOneAddress, text, next))
	}
	if count := h.spec.etcdNodes(in.nodes); h.spec.Replicas > 1 && count < 3 {
		const text = "has several replicas, but would not outlive the loss of a node: its etcd can be on only %d"
		const next = "that takes three etcd members, on three local_nodes or on three nodes without a taint"
		plan.Report(h.subject.Warning(FindingFewNodes, fmt.Sprintf(text, count), next))
	}
	plan.Report(h.spec.Storage.Check(h.subject, in.nodes, in.secrets.annotation(etcdchart.LayoutAnnotation))...)
	return plan
}

// untestedKubernetes is empty for a pair that upstream tests. Each Karmada has ten minors, and 1.18 starts at 1.26.
func untestedKubernetes(karmada, kubernetes compat.Version) string {
	first := karmada.Minor + 8
	last := first + 9
	if kubernetes.AtLeast(1, first) && !kubernetes.AtLeast(1, last+1) {
		return ""
	}
	const text = "Karmada %s is tested on Kubernetes 1.%d to 1.%d, and this cluster is %s"
	return fmt.Sprintf(text, karmada.Series(), first, last, kubernetes.Tag())
}

// etcdNodes counts the nodes over which etcd's members can spread.
func (s Spec) etcdNodes(nodes []corev1.Node) int {
	usable := len(s.Storage.Nodes)
	if usable == 0 {
		repels := func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
		for _, node := range nodes {
			if !slices.ContainsFunc(node.Spec.Taints, repels) {
				usable++
			}
		}
	}
	return min(usable, s.Storage.Members)
}

// nodeAt names the node that has the address, or is empty.
func nodeAt(nodes []corev1.Node, address string) string {
	for _, node := range nodes {
		if slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == address }) {
			return node.Name
		}
	}
	return ""
}
