package controlplane

import (
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func install(in *input) converge.Plan { return node.Install(in.Group, in.extras) }

func startKubelets(in *input) converge.Plan {
	return node.StartKubelets(in.Group, in.spec.StaticPods().StartStep)
}

func rollStaticPods(in *input) converge.Plan {
	return staticpod.Roll(in.spec.StaticPods(), in.Group, in.staticPods, in.serversHealth())
}

// compareExtras compares a node's tools, shared keys, certificates and kubeadm's manifests with what is wanted.
func (in *input) compareExtras(n *node.Node) node.Extra {
	extra := node.Extra{Repair: in.spec.Tools().Compare(n.Snapshot)}
	for _, file := range SharedFiles(in.store) {
		node.CompareKeyFile(n.Snapshot, file, &extra.Repair)
	}
	due := in.compareCredentials(n, &extra.Repair)
	for _, problem := range due.problems {
		extra.Repair.Add(problem, "")
	}
	if len(due.problems) > 0 {
		extra.Steps = append(extra.Steps, in.renewStep(n, due))
	}
	pods := in.spec.StaticPods()
	if problem := pods.RenderProblem(n); problem != "" {
		// With an API server of another version, the finding about that version says enough.
		if version := kubeadm.APIServer.Version(n.Snapshot); version.IsZero() || version == in.spec.Cluster.Version {
			extra.Repair.Add(problem, "")
		}
		extra.Steps = append(extra.Steps, pods.RenderStep(n))
	}
	return extra
}
