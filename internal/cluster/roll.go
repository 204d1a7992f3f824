package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func (n *node) stale() []host.Repair {
	return slices.DeleteFunc(slices.Clone(n.repairs), func(repair host.Repair) bool { return !repair.Restart })
}

func (n *node) cordonedByUs() bool {
	return n.object != nil && n.object.Spec.Unschedulable && n.object.Annotations[cordonNote] != ""
}

// drainedFirst puts in front the nodes that an interrupted apply has drained, so that none of them is ever a second one out.
func (r *review) drainedFirst(test func(*node) bool) []*node {
	return slices.Concat(
		r.where(func(n *node) bool { return test(n) && n.cordonedByUs() }),
		r.where(func(n *node) bool { return test(n) && !n.cordonedByUs() }),
	)
}

// mustDrain is true for the planned move to a new minor. Other restarts leave the node's pods running,
// and the only node of a cluster has nowhere to send them.
func (r *review) mustDrain(n *node) bool {
	return r.spec.Upgrading && !r.spec.Drain.Skip && r.runningKubelet(n).Minor < n.version.Minor && len(r.Nodes) > 1 &&
		!r.down(n)
}

// lastAPIServer reports whether the node is one of several servers, and the only one that is ready.
func (r *review) lastAPIServer(n *node) bool {
	ready := r.where(
		func(n *node) bool { server, answered := r.API.Servers[n.Name]; return answered && server.Unready == "" },
	)
	return len(r.Inventory.Hosts) > 1 && slices.Equal(ready, []*node{n})
}

// roll restarts what runs with old files, and adds the first of these stages that has a step:
//
//  1. Nodes that are down, together.
//  2. Nodes that have new settings and have not passed a proof with them. No other node is changed until they have.
//  3. The uncordoning of nodes that an interrupted apply has drained.
//  4. The other nodes, max_unavailable at a time.
func (r *review) roll() {
	var sick, unproved, healthy, uncordon []converge.Step
	budget := r.spec.Drain.MaxUnavailable
	absent := r.where(func(n *node) bool { return !n.Leaving && !n.Joining && !n.Usable })
	emptied := len(r.where(func(n *node) bool { return n.Leaving && n.cordonedByUs() }))
	for _, n := range r.drainedFirst((*node).stays) {
		switch stale := n.stale(); {
		case len(stale) == 0 && n.awaitsProof():
			r.plan.Drift(n.Name, "has settings that have not passed a proof; want it to run a pod")
			if r.nodesKnown() && len(unproved) < budget {
				unproved = append(unproved, r.proofStep(n))
			}
		case len(stale) == 0 && n.cordonedByUs():
			r.plan.Drift(n.Name, "is still cordoned by an interrupted apply; want it schedulable")
			uncordon = append(
				uncordon,
				converge.Step{
					Subject: n.Name,
					Name:    "uncordon",
					Do:      func(ctx context.Context) error { return r.uncordon(ctx, n) },
				},
			)
		case len(stale) == 0:
		case r.remakesStaticPods(n) && r.lastAPIServer(n):
			// Other servers that can be reached have a step by now.
			if len(r.where((*node).stays)) == 1 {
				r.plan.Note(
					n.Name,
					r.BlockingSeverity(),
					"bring another control-plane host back",
					"the kubelet needs a restart, which is held back: it would restart the only %s that is ready",
					APIServer,
				)
			}
		case r.health(n) == healthUnknown:
			if r.plan.Idle() && !r.apiWorks() {
				r.plan.Wait(r.Name, checkAPI, "no node is restarted while %s", r.API.Problem)
			}
		case r.down(n):
			sick = append(sick, r.restartStep(n, false))
		case n.awaitsProof():
			if len(unproved) < budget {
				unproved = append(unproved, r.restartStep(n, r.mustDrain(n)))
			}
		case r.mustDrain(n) && len(absent) >= budget:
			r.plan.Note(n.Name, r.BlockingSeverity(), "bring the others back first, or in a pool raise max_unavailable",
				"cannot be drained: %d of the nodes are down, and at most %d may be", len(absent), budget)
		case r.mustDrain(n) && (n.cordonedByUs() || len(healthy)+len(absent)+emptied < budget):
			healthy = append(healthy, r.restartStep(n, true))
		case !r.mustDrain(n) && len(healthy) < budget:
			healthy = append(healthy, r.restartStep(n, false))
		}
	}
	r.plan.Otherwise(sick...)
	r.plan.Otherwise(unproved...)
	r.plan.Otherwise(uncordon...)
	r.plan.Otherwise(healthy...)
}

func (r *review) restartStep(n *node, drain bool) converge.Step {
	stale := n.stale()
	var units []string
	var script host.Script
	for _, repair := range stale {
		if repair.Unit != "" {
			units = append(units, repair.Unit)
		}
	}
	if !strings.Contains(n.Files[kubeletConfigPath].Content, r.cluster.restoreLine()) {
		script = host.Script(host.Render(templates, "restart-addons.sh", ""))
	}
	name := "restart " + strings.Join(units, " and ")
	if units == nil {
		name = "replace programs"
	}
	if drain {
		name = "drain, and " + name
	}
	return converge.Step{
		Subject:    n.Name,
		Name:       name,
		Disruptive: true,
		Next:       undoOrMend,
		Do: func(ctx context.Context) error {
			// Only the restart itself is seen through after Ctrl-C.
			interruptible := converge.Interruptible(ctx)
			if drain {
				if err := r.drain(interruptible, n); err != nil {
					return err
				}
			}
			if err := r.markUnproved(ctx, n); err != nil {
				return err
			}
			if err := n.host.Configure(ctx, stale...); err != nil {
				return err
			}
			if err := n.startServices(ctx, units, script); err != nil {
				return err
			}
			var err error
			switch {
			case slices.Contains(units, kubeletUnit) || r.apiWorks() && r.down(n):
				err = r.bringBack(ctx, n)
			default:
				err = r.awaitKubelet(interruptible, n, time.Time{})
			}
			if !r.apiWorks() {
				return err
			}
			if err == nil && (r.HostConfigChanged || n.awaitsProof()) {
				err = r.proveChange(interruptible, n)
			}
			if !drain && !n.cordonedByUs() {
				return err
			}
			return r.uncordonUnlessFailed(interruptible, n, err)
		},
	}
}
