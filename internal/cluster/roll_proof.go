package cluster

import (
	"context"
	"errors"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// unprovedPath exists from before a node gets new settings until it has run a pod with them.
// Its files then match, so nothing else would keep the next apply from moving on to the next node.
const unprovedPath = "/var/lib/slipway/unproved"

func (n *node) awaitsProof() bool {
	_, exists := n.Files[unprovedPath]
	return exists
}

// markUnproved notes that the node is about to get this apply's new settings. A repair has none.
func (r *review) markUnproved(ctx context.Context, n *node) error {
	if !r.HostConfigChanged || !n.proven() {
		return nil
	}
	_, err := n.host.Change(ctx, host.Put(host.File{Path: unprovedPath, Content: banner, Mode: host.Private}))
	return err
}

// proveChange runs a pod on a node that has new settings. Ready alone does not show that it can.
func (r *review) proveChange(ctx context.Context, n *node) error {
	if r.cluster.CNI != NoCNI {
		if err := r.proveNode(ctx, n); err != nil {
			return err
		}
	}
	if err := r.awaitReady(ctx, n); err != nil {
		return err
	}
	_, err := n.host.Change(ctx, host.Call("rm", "-f", unprovedPath))
	return err
}

// proofStep is for a node that an earlier apply has changed and not proved. If that apply drained it, it stays cordoned until now.
func (r *review) proofStep(n *node) converge.Step {
	return converge.Step{
		Subject: n.Name,
		Name:    "prove the node's new settings",
		Next:    undoOrMend,
		Do: func(ctx context.Context) error {
			return r.uncordonUnlessFailed(ctx, n, r.proveChange(ctx, n))
		},
	}
}

const undoOrMend = "take the change out, or remove the cause above"

// uncordonUnlessFailed ends our cordon after a proof that has passed, or that the user has interrupted.
// A node that has failed its proof stays cordoned, so that no pod is sent to it.
func (r *review) uncordonUnlessFailed(ctx context.Context, n *node, outcome error) error {
	if outcome != nil && ctx.Err() == nil {
		return outcome
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return errors.Join(outcome, r.uncordon(ctx, n))
}

// cleanupContext gives a few seconds to tidy up, also after Ctrl-C or a timeout.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), healthLimit)
}
