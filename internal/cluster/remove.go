package cluster

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// registered reports whether a leaving host's Node is still there. A successor of the same name has another address.
func (r *review) registered(n *node) bool {
	return r.ownsObject(n) && hasAddress(n.object, n.InternalAddress)
}

// replaced reports whether a new host takes over the name, which the old one must then give up first.
func (r *review) replaced(n *node) bool {
	return n.Leaving && slices.ContainsFunc(r.Inventory.Hosts, func(s host.Spec) bool { return s.Name == n.Name })
}

// lingers reports whether anything is left of a leaving node.
func (r *review) lingers(n *node) bool { return n.Leaving && (n.Usable || r.registered(n)) }

// deferNamesakes keeps a new host out of the steps while its predecessor still has the name.
func (r *review) deferNamesakes() {
	for _, old := range r.where(r.lingers) {
		for _, n := range r.where(func(n *node) bool { return n.Joining && n.Name == old.Name }) {
			n.Usable, n.object = false, nil
		}
	}
}

// checkRemovals refuses to lose a pod, or the only copy of a volume.
func (r *review) checkRemovals() {
	r.checkUnmanagedPods()
	for _, n := range r.where(func(n *node) bool { return n.Leaving && r.registered(n) && !r.spec.Drain.AbandonLocalVolumes }) {
		if volumes := kube.LocalVolumes(r.Volumes, *n.object); len(volumes) > 0 {
			r.plan.Report(
				n.Refuse(
					"move the data, or set abandon_local_volumes = true in the drain block (for a destroy, apply that first)",
					"holds the data of the local volumes %s",
					strings.Join(volumes, ", "),
				),
			)
		}
	}
}

// remove drains, cleans and deletes the nodes that pass the test, max_unavailable at a time. A destroy takes all at once.
func (r *review) remove(test func(*node) bool) {
	leaving := r.drainedFirst(func(n *node) bool { return r.lingers(n) && test(n) })
	if !r.plan.Idle() || len(leaving) == 0 {
		return
	}
	if !r.Deleting() {
		if !r.apiWorks() {
			r.plan.Note(r.Name, r.BlockingSeverity(), "repair the control plane first", "%s", r.API.Problem)
			return
		}
		emptied := r.where(func(n *node) bool { return n.cordonedByUs() && (n.stays() || r.lingers(n)) })
		room := max(0, r.spec.Drain.MaxUnavailable-len(emptied))
		for _, n := range leaving {
			if n.cordonedByUs() {
				room++
			}
		}
		leaving = leaving[:min(len(leaving), room)]
	}
	var drains, cleanups []converge.Step
	for _, n := range leaving {
		if r.drainsToLeave(n) {
			drains = append(drains, converge.Step{
				Subject: n.Name,
				Name:    "drain",
				Next:    "give those pods somewhere to go, or raise the drain block's timeout, or set its skip",
				Do:      func(ctx context.Context) error { return r.drain(ctx, n) },
			})
		}
		cleanups = append(
			cleanups,
			converge.Step{
				Subject:    n.Name,
				Name:       "remove the node and move its data aside",
				Disruptive: true,
				Do: func(ctx context.Context) error {
					if n.Usable {
						if _, err := n.host.Change(ctx, r.cleanScript(n)); err != nil {
							return err
						}
					}
					return r.deleteObject(ctx, n)
				},
			},
		)
	}
	r.plan.Then(drains...)
	r.plan.Then(cleanups...)
}

// deleteObject tries again for a while, because the API server that it talked to may be the one that just went.
func (r *review) deleteObject(ctx context.Context, n *node) error {
	if !r.registered(n) {
		return nil
	}
	return converge.Await(ctx, nodeWait, func(ctx context.Context) error {
		if err := r.API.client.CoreV1().
			Nodes().
			Delete(ctx, n.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(
			err,
		) {
			return err
		}
		return nil
	})
}

func (r *review) cleanScript(n *node) host.Script {
	data := struct {
		Files, Secrets []string
		PodCIDR        netip.Prefix
		Grace          int
	}{Files: []string{networkPath}, Secrets: credentialPaths(), PodCIDR: r.cluster.PodCIDR}
	if !r.Deleting() {
		data.Grace = 15
	}
	for _, service := range r.spec.services(r.cluster, n.Spec, n.Snapshot) {
		for _, file := range service.Files {
			data.Files = append(data.Files, file.Path)
		}
	}
	for _, component := range Components {
		data.Files = append(data.Files, component.manifestPath())
	}
	return host.Script(host.Render(templates, "clean.sh", data))
}
