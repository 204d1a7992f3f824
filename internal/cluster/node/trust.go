package node

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// trustAnnotation holds the pki.BundleDigest of the CAs that a kubelet runs with, while there are two.
// By it a control plane sees whether the pools have followed a phase of its rotation.
const trustAnnotation = "slipway/trusts"

// HasLoadedCA reports whether the kubelet runs with the cluster's CAs, and with certificates from the one that signs.
func (n *Node) HasLoadedCA() bool {
	return n.Active() && n.Files[cluster.CAPath].Content == n.CA && !n.Diff.Kubelet.Restart && !n.Diff.Kubelet.Start
}

// NoteTrust keeps that annotation.
func NoteTrust(g *Group) (plan converge.Plan) {
	var steps []converge.Step
	digest := pki.BundleDigest(g.API.CA)
	annotate := func(object *corev1.Node) {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, trustAnnotation, digest)
		if digest == "" {
			delete(object.Annotations, trustAnnotation)
		}
	}
	for _, n := range g.Where((*Node).HasLoadedCA) {
		if n.ownsObject() && n.Object.Annotations[trustAnnotation] != digest {
			plan.Drift(n.Name, "its Node does not say which CAs it trusts")
			do := func(ctx context.Context) error { return n.client().EditNode(ctx, n.Name, annotate) }
			steps = append(steps, n.Step(StepNoteTrust, "note its CAs on the Node", do))
		}
	}
	plan.Then(steps...)
	return converge.WithKind(FindingTrust, plan)
}

// CheckOthersFollow is for a control plane that is about to change its keys.
// MayHaveOldOnly is set when a node that has not followed the last phase at all is ready for the next too.
func CheckOthersFollow(g *Group, mayHaveOldOnly bool) (plan converge.Plan) {
	var lagging []string
	for _, object := range slices.DeleteFunc(slices.Clone(g.Nodes), g.isAnnotatedAsOurs) {
		trusts := object.Annotations[trustAnnotation]
		switch {
		case slices.Contains(host.Names(g.AllHosts()), object.Name):
		case object.Annotations[ResourceAnnotation] == "":
			plan.Note(object.Name, converge.Warning, "give its kubelet the CAs and a certificate in each phase",
				"is in no pool, so Slipway does not change its keys")
		case mayHaveOldOnly && trusts == "":
		case g.isOutOfService(object):
			plan.Note(object.Name, g.BlockingSeverity(), "bring it back, or remove it first",
				"is down, and would miss the change of the keys")
		case trusts != pki.BundleDigest(g.API.CA):
			lagging = append(lagging, object.Name)
		}
	}
	if lagging != nil {
		plan.Note(g.Name, g.BlockingSeverity(), "apply their pools with that phase first",
			"these nodes have not followed the last phase: %s", converge.ListNames(lagging))
	}
	return converge.WithKind(FindingTrust, plan)
}

// ForgetTrust is for a step back, after which the CAs are the same as they once were.
// A pool that had begun to leave that phase must then not count as being in it.
func ForgetTrust(ctx context.Context, g *Group) error {
	forget := func(object *corev1.Node) { delete(object.Annotations, trustAnnotation) }
	return converge.Each(g.Connector.Parallel, g.Nodes, func(_ int, object corev1.Node) error {
		return g.API.Client().EditNode(ctx, object.Name, forget)
	})
}

// AwaitCARenewal has a pool applied after its control plane, in the apply that renews the cluster's CA.
func AwaitCARenewal(g *Group) (plan converge.Plan) {
	if end, isEnding := pki.IsDueForRenewal(g.API.CA, g.At); isEnding && len(g.Members) > 0 {
		plan.Drift(g.Name, "the cluster's CA ends on %s; want the renewed one on its nodes", end)
		plan.Expect(g.Spec.NewCAImpact(g.Inventory.Hosts)...)
	}
	return converge.WithKind(FindingTrust, plan)
}

// NewCAImpact is that of any change of the cluster's CAs.
func (s Spec) NewCAImpact(hosts []host.Spec) (impacts []converge.Impact) {
	for _, h := range hosts {
		impacts = append(impacts, s.rollImpact(h.Name, []string{cluster.KubeletUnit}, false)...)
	}
	return impacts
}
