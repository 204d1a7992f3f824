package node

import (
	"context"
	"errors"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// UnprovedPath exists from before a node gets new settings until it has run a pod with them.
// Its files then match, so nothing else would keep the next apply from moving on to the next node.
const UnprovedPath = "/var/lib/slipway/unproved"

const undoOrRepair = "take the change out, or remove the cause above"

// AwaitsProof reports whether the node has settings with which it has not run a pod.
func (o Observed) AwaitsProof() bool {
	_, exists := o.Files[UnprovedPath]
	return exists
}

// markUnproved notes that the node is about to get this apply's new settings. A repair has none.
func (n *Node) markUnproved(ctx context.Context) error {
	if !n.HostConfigChanged || !n.Verified() {
		return nil
	}
	return n.Change(ctx, host.Put(host.File{Path: UnprovedPath, Content: cluster.Banner, Mode: host.Private}))
}

// proveChange runs a pod on a node that has new settings. Ready alone does not show that it can.
func (n *Node) proveChange(ctx context.Context) error {
	if err := n.runProofPod(ctx); err != nil {
		return err
	}
	if err := n.awaitReady(ctx); err != nil {
		return err
	}
	if err := n.proveKubeletIsVerified(ctx); err != nil {
		return err
	}
	return n.Change(ctx, host.Call("rm", "-f", UnprovedPath))
}

// proofStep proves a node that an earlier apply has changed. If that apply drained it, it is cordoned until this step.
func (n *Node) proofStep() converge.Step {
	step := n.Step(StepProve, "prove the node's new settings", func(ctx context.Context) error {
		return n.uncordonUnlessFailed(ctx, n.proveChange(ctx))
	})
	step.Next = undoOrRepair
	return step
}

// uncordonUnlessFailed ends our cordon after a proof that has passed, or that the user has interrupted.
// A node that has failed its proof stays cordoned, so that no pod is sent to it.
func (n *Node) uncordonUnlessFailed(ctx context.Context, outcome error) error {
	if outcome != nil && ctx.Err() == nil {
		return outcome
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return errors.Join(outcome, n.uncordon(ctx))
}
