package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func grantsAccess(a addon) bool { return a.name == accessAddon }

func servesNames(a addon) bool { return a.name == dnsAddon }

func servesNodes(a addon) bool { return !grantsAccess(a) && !servesNames(a) }

// installFirstAddons plans all add-ons on one look, since a look costs seconds. It is for a new cluster, where nothing can be disturbed.
func (r *planeReview) installFirstAddons() {
	if !r.plan.Idle() || r.Verified || r.addons[accessAddon].Inputs != "" {
		return
	}
	// A node that is owed a restart may not become Ready before it.
	if slices.ContainsFunc(r.nodes, func(n *node) bool { return len(n.stale()) > 0 }) {
		return
	}
	if r.plan.Then(r.syncAddons(grantsAccess)...); r.plan.Idle() {
		return
	}
	r.plan.Then(r.syncAddons(servesNodes)...)
	var ready []converge.Step
	for _, n := range r.where((*node).stays) {
		ready = append(ready, r.readyStep(n, r.register))
	}
	r.plan.Then(ready...)
	r.plan.Then(r.syncAddons(servesNames)...)
}

// syncAddons reports on the add-ons that pass the test, and returns their steps.
func (r *planeReview) syncAddons(test func(addon) bool) []converge.Step {
	leaders := r.where(func(n *node) bool { return n.stays() && r.process(n, APIServer).healthy() })
	if !r.apiWorks() || len(leaders) == 0 {
		return nil
	}
	var steps []converge.Step
	for _, a := range r.plane.addons() {
		if !test(a) {
			continue
		}
		state := r.addons[a.name]
		if state.Format > addonFormat {
			r.plan.Note(
				r.Name,
				converge.Refusal,
				"upgrade the provider",
				"%s has format %d, and this version of Slipway reads up to %d",
				a.copyObject(),
				state.Format,
				addonFormat,
			)
			continue
		}
		var broken []kube.Object
		for _, object := range a.objects {
			if problem := state.problem(object); problem != "" {
				r.plan.Drift(r.Name, "%s", problem)
				broken = append(broken, object)
			}
		}
		outdated := state.Inputs != shortDigest(a.inputs)
		if outdated {
			r.plan.Drift(r.Name, "the add-on %s is not installed with the current settings", a.name)
		}
		if outdated || len(broken) > 0 {
			steps = append(
				steps,
				converge.Step{Subject: r.Name, Name: "install " + a.name, Do: func(ctx context.Context) error {
					return r.syncAddon(ctx, a, broken, outdated, leaders[0])
				}},
			)
		}
	}
	return steps
}

// syncAddon undoes edits before it installs, because kubeadm would keep an edited Corefile, and the new copy would then bless it.
func (r *planeReview) syncAddon(ctx context.Context, a addon, broken []kube.Object, outdated bool, leader *node) error {
	client, before := r.API.client, r.addons[a.name]
	for _, object := range broken {
		if err := client.Put(ctx, before.Installed[object.String()]); err != nil {
			return fmt.Errorf("put back %s: %w", object, err)
		}
	}
	if outdated {
		if err := r.installAddon(ctx, a, leader); err != nil {
			return err
		}
	}
	if workload, ok := a.workload(); ok && before.Inputs != "" {
		if err := r.rollAddon(ctx, a, workload); err != nil {
			return err
		}
	}
	if outdated {
		return a.keepCopy(ctx, client)
	}
	return nil
}

// rollAddon restarts pods whose configuration or account has changed under them, and waits for the new ones.
func (r *planeReview) rollAddon(ctx context.Context, a addon, workload kube.Object) error {
	client, before := r.API.client, r.addons[a.name]
	after, err := a.read(ctx, client)
	if err != nil {
		return err
	}
	same := func(object kube.Object) bool { return before.Live[object.String()] == after.Live[object.String()] }
	loaded := func(object kube.Object) bool {
		return (object.Kind == "ConfigMap" || object.Kind == "ServiceAccount") && !same(object)
	}
	if same(workload) && slices.ContainsFunc(a.objects, loaded) {
		if err := client.Roll(ctx, workload, rand.Text()); err != nil {
			return err
		}
	}
	const perNode, listingPause = 30 * time.Second, 3 * time.Second
	var listed time.Time
	var complaint error
	err = converge.Await(ctx, nodeWait+time.Duration(len(r.Nodes))*perNode, func(ctx context.Context) error {
		err := client.RolledOut(ctx, workload)
		if err == nil {
			return nil
		}
		if time.Since(listed) < listingPause {
			return cmp.Or(complaint, err)
		}
		// A node that is down may be a pool's to repair, which comes after this.
		nodes, unlisted := client.Nodes(ctx)
		listed, complaint = time.Now(), nil
		if unlisted == nil &&
			slices.ContainsFunc(nodes, func(object corev1.Node) bool { return kube.NotReady(object) != "" }) {
			complaint = client.RollOutOnReadyNodes(ctx, workload, nodes)
			return complaint
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, client.ExplainSystemPods(ctx, ""))
	}
	return nil
}
