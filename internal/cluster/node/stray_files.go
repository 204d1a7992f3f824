package node

import (
	"maps"
	"path"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// MoveStrayFiles moves aside the files that take the place of Slipway's own.
//
// Copies of a static pod's manifest are only named here. To move one ends its pod,
// so they go when that pod has its turn to restart.
func MoveStrayFiles(g *Group) (plan converge.Plan) {
	var steps []converge.Step
	for _, n := range g.Where(func(n *Node) bool { return n.Active() && n.Owned }) {
		if configs := n.strayCNIConfigs(); len(configs) > 0 {
			script := host.Call(append([]string{"move_aside"}, configs...)...)
			step := n.ScriptStep(StepMoveStrayFiles, "move stray CNI configurations aside", script)
			for _, file := range configs {
				plan.Drift(n.Name, "%s takes the place of %s; want it moved aside",
					file, path.Base(g.CNI.Footprint.ConfigPath))
				step = step.WithImpact(n.moveImpact(file))
			}
			steps = append(steps, step)
		}
		if g.Spec.StaticPods != nil {
			n.reportManifestCopies(&plan)
		}
	}
	plan.Then(steps...)
	return converge.WithKind(FindingStrayFile, plan)
}

func (n *Node) reportManifestCopies(plan *converge.Plan) {
	for _, c := range kubeadm.Components {
		for _, file := range ManifestCopies(c, n.Snapshot) {
			plan.Drift(n.Name, "%s also defines the pod %s, and the kubelet may run it; want it moved aside", file, c)
			plan.Expect(n.moveImpact(file))
		}
	}
}

func (n *Node) moveImpact(file string) converge.Impact {
	return converge.Impact{Kind: converge.Move, Object: file, Host: n.Name}
}

// ManifestCopies lists the other files that define the component's pod.
// The kubelet reads every file in its folder whose name does not start with a dot, and knows a pod by its name.
func ManifestCopies(c kubeadm.Component, snapshot host.Snapshot) (copies []string) {
	for _, file := range slices.Sorted(maps.Keys(snapshot.Files)) {
		isOurs := func(own kubeadm.Component) bool { return own.ManifestPath() == file }
		if path.Dir(file) != cluster.ManifestDir || slices.ContainsFunc(kubeadm.Components, isOurs) {
			continue
		}
		pod, ok := kubeadm.ParsePod(snapshot.Files[file].Content)
		if ok && pod.Name == string(c) && pod.Namespace == kube.System {
			copies = append(copies, file)
		}
	}
	return copies
}

// strayCNIConfigs lists the configurations that containerd would use in place of ours.
func (n *Node) strayCNIConfigs() []string {
	return slices.DeleteFunc(n.cniConfigsBeforeOurs(), n.isInstalledMultus)
}
