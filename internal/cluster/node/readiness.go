package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// notReady is kube.NotReady, but a node need not have a network that Slipway does not install.
func (g *Group) notReady(object corev1.Node) string {
	if reason := kube.NotReady(object); reason != kube.NoNetwork || g.CNI.Managed() {
		return reason
	}
	return ""
}

// RecoverNotReady repairs, all at once, the nodes that are down with nothing wrong in their services,
// and those whose pod network does not fit their Node.
func RecoverNotReady(g *Group) (plan converge.Plan) {
	if !g.NodesKnown() {
		return plan
	}
	var steps []converge.Step
	for _, n := range g.Where(func(n *Node) bool { return n.Active() && n.Owned }) {
		// A stopped kubelet, say, explains a NotReady node; that is one fault, and one line.
		explained := slices.ContainsFunc(n.Diff.services(), func(r host.Repair) bool { return r.Start || r.Restart })
		repairs := []converge.Plan{n.repairCNIConfig(), n.repairPodRange(), n.freeLeakedAddresses()}
		if !explained {
			repairs = slices.Insert(repairs, 0, n.repairNode())
		}
		var due []converge.Step
		for _, repair := range repairs {
			plan.Report(repair.Findings...)
			plan.Expect(repair.Impacts()...)
			due = append(due, slices.Concat(repair.Stages...)...)
		}
		// Each repair needs the services, and the repairs before it.
		if len(due) > 0 && !explained {
			steps = append(steps, due[0])
		}
	}
	plan.Then(steps...)
	return converge.WithKind(FindingNotReady, plan)
}

// RegisterStep makes the Node of a new cluster's host, and waits until it is Ready.
func RegisterStep(n *Node) converge.Step { return n.readyStep(n.register) }

func (n *Node) readyStep(remedy func(context.Context) error) converge.Step {
	return n.Step(StepMakeReady, "make the node Ready", func(ctx context.Context) error {
		if err := remedy(ctx); err != nil {
			return err
		}
		return n.awaitReady(ctx)
	})
}

// repairNode is for a Node that is deleted or NotReady.
func (n *Node) repairNode() (plan converge.Plan) {
	restart := n.readyStep(n.RestartKubelet)
	if n.cniConfigProblem() != "" {
		restart.Do = n.RestartKubelet // The node cannot be Ready before repairCNIConfig has had its turn.
	}
	restart = restart.WithImpact(converge.Impact{Kind: converge.Restart, Object: cluster.KubeletUnit, Host: n.Name})
	if n.Object == nil {
		plan.Drift(n.Name, "its Node is deleted; want it registered")
		plan.Then(restart.WithImpact(converge.Impact{Kind: converge.Create, Object: "Node " + n.Name}))
		return plan
	}
	reason := n.group.notReady(*n.Object)
	switch {
	case reason == "", reason == kube.NoNetwork && (n.cniConfigProblem() != "" || len(n.strayCNIConfigs()) > 0):
		return plan
	case reason == kube.NoNetwork:
		// The CNI's pod is starting, so waiting is enough.
		plan.Then(n.readyStep(func(context.Context) error { return nil }))
	default:
		plan.Then(restart)
	}
	plan.Drift(n.Name, "is NotReady (%s); want it Ready", reason)
	return plan
}

func (n *Node) repairCNIConfig() (plan converge.Plan) {
	if problem := n.cniConfigProblem(); problem != "" {
		plan.Drift(n.Name, "%s", problem)
		plan.Then(n.readyStep(n.restartCNI).WithImpact(n.cniRestartImpact()))
	}
	return plan
}

func (n *Node) cniRestartImpact() converge.Impact {
	return converge.Impact{Kind: converge.Restart, Object: n.group.CNI.Name, Host: n.Name}
}

// restartCNI has the node's CNI pod write its configuration again, which it does at start.
func (n *Node) restartCNI(ctx context.Context) error {
	cni := n.group.CNI
	if err := n.Change(ctx, host.Call("discard", cni.Footprint.ConfigPath)); err != nil {
		return err
	}
	onNode := metav1.ListOptions{LabelSelector: cni.PodSelector, FieldSelector: "spec.nodeName=" + n.Name}
	if err := n.client().CoreV1().Pods(kube.System).DeleteCollection(ctx, metav1.DeleteOptions{}, onNode); err != nil {
		return err
	}
	return converge.Await(ctx, cluster.NodeTimeout, func(ctx context.Context) error {
		if _, err := n.Host.Run(ctx, host.Call("test", "-s", cni.Footprint.ConfigPath)); err != nil {
			return errors.New(cni.Name + " has not written " + cni.Footprint.ConfigPath)
		}
		return nil
	})
}

func (n *Node) awaitReady(ctx context.Context) error {
	err := converge.Await(ctx, cluster.NodeTimeout, func(ctx context.Context) error {
		object, err := n.client().CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if reason := n.group.notReady(*object); reason != "" {
			return errors.New("the node is NotReady: " + reason)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, n.client().ExplainSystemPods(ctx, n.Name))
	}
	return nil
}
