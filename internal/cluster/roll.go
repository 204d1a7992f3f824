package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	return slices.Concat(r.where(func(n *node) bool { return test(n) && n.cordonedByUs() }), r.where(func(n *node) bool { return test(n) && !n.cordonedByUs() }))
}

// mustDrain is true for the planned move to a new minor. Other restarts leave the node's pods running,
// and the only node of a cluster has nowhere to send them.
func (r *review) mustDrain(n *node) bool {
	return r.spec.Upgrading && !r.spec.Drain.Skip && r.runningKubelet(n).Minor < n.version.Minor && len(r.Nodes) > 1 && !r.down(n)
}

// lastAPIServer reports whether the node is one of several servers, and the only one that is ready.
func (r *review) lastAPIServer(n *node) bool {
	ready := r.where(func(n *node) bool { server, answered := r.API.Servers[n.Name]; return answered && server.Unready == "" })
	return len(r.Roster.Hosts) > 1 && slices.Equal(ready, []*node{n})
}

// roll restarts what runs with old files: nodes that are down together, and then the others, max_unavailable at a time.
func (r *review) roll() {
	var sick, healthy, uncordon []converge.Step
	budget := r.spec.Drain.MaxUnavailable
	absent := r.where(func(n *node) bool { return !n.Leaving && !n.Joining && !n.Usable })
	emptied := len(r.where(func(n *node) bool { return n.Leaving && n.cordonedByUs() }))
	for _, n := range r.drainedFirst((*node).stays) {
		switch stale := n.stale(); {
		case len(stale) == 0 && n.cordonedByUs():
			r.plan.Drift(n.Name, "is still cordoned by an interrupted apply; want it schedulable")
			uncordon = append(uncordon, converge.Step{Subject: n.Name, Name: "uncordon", Do: func(ctx context.Context) error { return r.uncordon(ctx, n) }})
		case len(stale) == 0:
		case r.remakesStaticPods(n) && r.lastAPIServer(n):
			// Other servers that can be reached have a step by now.
			if len(r.where((*node).stays)) == 1 {
				r.plan.Note(n.Name, r.Obstacle(), "bring another control-plane host back",
					"the kubelet needs a restart, which is held back: it would restart the only %s that is ready", APIServer)
			}
		case r.health(n) == healthUnknown:
			if r.plan.Idle() && !r.apiWorks() {
				r.plan.Wait(r.Name, checkAPI, "no node is restarted while %s", r.API.Problem)
			}
		case r.down(n):
			sick = append(sick, r.restartStep(n, false))
		case r.mustDrain(n) && len(absent) >= budget:
			r.plan.Note(n.Name, r.Obstacle(), "bring the others back first, or in a pool raise max_unavailable",
				"cannot be drained: %d of the nodes are down, and at most %d may be", len(absent), budget)
		case r.mustDrain(n) && (n.cordonedByUs() || len(healthy)+len(absent)+emptied < budget):
			healthy = append(healthy, r.restartStep(n, true))
		case !r.mustDrain(n) && len(healthy) < budget:
			healthy = append(healthy, r.restartStep(n, false))
		}
	}
	r.plan.Otherwise(sick...)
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
	return converge.Step{Subject: n.Name, Name: name, Disruptive: true, Do: func(ctx context.Context) error {
		if drain {
			if err := r.drain(ctx, n); err != nil {
				return err
			}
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
			err = r.awaitKubelet(ctx, n, time.Time{})
		}
		// Ready does not show that a node can run a pod, and new settings must not reach the next one until this one has.
		if err == nil && r.Reconfiguring && r.apiWorks() && r.cluster.CNI != NoCNI {
			err = r.proveNode(ctx, n)
		}
		if err != nil || !drain {
			return err
		}
		if err := r.awaitReady(ctx, n); err != nil {
			return err
		}
		return r.uncordon(ctx, n)
	}}
}

// cordon leaves a cordon of the operator's as it is, and so uncordon leaves it too.
func (r *review) cordon(ctx context.Context, n *node) error {
	return r.API.client.EditNode(ctx, n.Name, func(object *corev1.Node) {
		if !object.Spec.Unschedulable {
			object.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, cordonNote, "true")
		}
	})
}

func (r *review) uncordon(ctx context.Context, n *node) error {
	return r.API.client.EditNode(ctx, n.Name, func(object *corev1.Node) {
		if object.Annotations[cordonNote] != "" {
			object.Spec.Unschedulable = false
			delete(object.Annotations, cordonNote)
		}
	})
}

// drain gives the node back to the scheduler when it cannot be emptied.
func (r *review) drain(ctx context.Context, n *node) error {
	if err := r.cordon(ctx, n); err != nil {
		return err
	}
	if err := r.API.client.Drain(ctx, n.Name, r.spec.Drain.Timeout); err != nil {
		return errors.Join(err, r.uncordon(context.WithoutCancel(ctx), n))
	}
	return nil
}
