package node

import (
	"context"
	"encoding/json"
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

// RecoverNotReady repairs, all at once, the nodes that are down with nothing wrong in their services.
func RecoverNotReady(g *Group) (plan converge.Plan) {
	if !g.NodesKnown() {
		return plan
	}
	var steps []converge.Step
	for _, n := range g.Active() {
		// A stopped kubelet, say, explains a NotReady node; that is one fault, and one line.
		explained := slices.ContainsFunc(n.Diff.services(), func(r host.Repair) bool { return r.Start || r.Restart })
		if !n.Owned || explained {
			continue
		}
		if problem, remedy := n.diagnose(); problem != "" {
			plan.Drift(n.Name, "%s", problem)
			steps = append(steps, n.readyStep(remedy))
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

func (n *Node) diagnose() (problem string, remedy func(context.Context) error) {
	if n.Object == nil {
		return "its Node is deleted; want it registered", n.RestartKubelet
	}
	reason := n.group.notReady(*n.Object)
	configPath := n.group.CNI.Footprint.ConfigPath
	config, configured := n.Files[configPath]
	switch {
	case n.Verified() && n.group.CNI.Managed() && !configured:
		return configPath + " is missing", n.restartCNI
	case reason == "":
		return "", nil
	case reason == kube.NoNetwork && n.Verified() && !json.Valid([]byte(config.Content)):
		return configPath + " is damaged", n.restartCNI
	case reason == kube.NoNetwork:
		remedy = func(context.Context) error { return nil } // The CNI's pod is starting, so waiting is enough.
	default:
		remedy = n.RestartKubelet
	}
	return "is NotReady (" + reason + "); want it Ready", remedy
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
