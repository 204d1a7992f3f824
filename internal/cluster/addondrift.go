package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/settings"
)

// AddonState is an add-on's objects as they are and as they were installed, as JSON by kind and name.
type AddonState struct {
	Live, Installed map[string]string
	// Inputs is the digest of those that it was installed from. It is empty when there is no copy.
	Inputs string
	Format int
}

// addonFormat is the newest format of an add-on's copy that this version reads, and the one that it writes.
const addonFormat = 1

func (a addon) copyObject() kube.Object {
	return kube.Object{Kind: "ConfigMap", Name: "slipway-addon-" + strings.ToLower(a.name)}
}

func (a addon) read(ctx context.Context, client *kube.Client) (AddonState, error) {
	all := append([]kube.Object{a.copyObject()}, a.objects...)
	essences := make([]string, len(all))
	var group errgroup.Group
	for i, object := range all {
		group.Go(func() (err error) {
			essences[i], err = client.Essence(ctx, object)
			return err
		})
	}
	state := AddonState{Live: map[string]string{}}
	if err := group.Wait(); err != nil {
		return state, err
	}
	for i, object := range a.objects {
		state.Live[object.String()] = essences[i+1]
	}
	var stored corev1.ConfigMap
	if json.Unmarshal([]byte(essences[0]), &stored) == nil && json.Unmarshal([]byte(stored.Data["objects"]), &state.Installed) == nil {
		state.Inputs = stored.Data["inputs"]
	}
	state.Format, _ = strconv.Atoi(stored.Data["format"])
	return state, nil
}

func (a addon) keepCopy(ctx context.Context, client *kube.Client) error {
	state, err := a.read(ctx, client)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(state.Live)
	if err != nil {
		return err
	}
	return client.Put(ctx, toYAML(corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: a.copyObject().Name},
		Data: map[string]string{"format": strconv.Itoa(addonFormat), "inputs": shortDigest(a.inputs), "objects": string(encoded)},
	}))
}

// problem says how one object differs from its copy, or is empty.
func (s AddonState) problem(object kube.Object) string {
	live, installed := s.Live[object.String()], s.Installed[object.String()]
	switch {
	case installed == "":
		return ""
	case live == "":
		return object.String() + " is missing"
	}
	have, want := settings.YAML(live), settings.YAML(installed)
	for _, list := range []settings.List{have, want} {
		// Labels may be anyone's, and an autoscaler may set any number of replicas but none.
		maps.DeleteFunc(list, func(key, _ string) bool {
			return strings.HasPrefix(key, "metadata.") || key == "spec.replicas" && s.scaled(object)
		})
	}
	shown := func(key string) bool {
		return key == "spec.replicas" || strings.HasSuffix(key, "].image") || strings.HasPrefix(key, "--run-")
	}
	if difference := settings.Explain(have, want, shown); difference != "" {
		return object.String() + ": " + difference
	}
	return ""
}

func (s AddonState) scaled(object kube.Object) bool {
	return settings.YAML(s.Live[object.String()])["spec.replicas"] != "0"
}

// syncAddons handles the add-ons that pass the test.
func (r *planeReview) syncAddons(test func(addon) bool) {
	leaders := r.where(func(n *node) bool { return n.stays() && r.process(n, APIServer).healthy() })
	if !r.apiWorks() || len(leaders) == 0 {
		return
	}
	var steps []converge.Step
	for _, a := range r.plane.addons() {
		if !test(a) {
			continue
		}
		state := r.addons[a.name]
		if state.Format > addonFormat {
			r.report(r.Name, converge.Refusal, "upgrade the provider",
				"%s has format %d, and this version of Slipway reads up to %d", a.copyObject(), state.Format, addonFormat)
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
			steps = append(steps, converge.Step{Subject: r.Name, Name: "install " + a.name, Do: func(ctx context.Context) error {
				return r.syncAddon(ctx, a, broken, outdated, leaders[0])
			}})
		}
	}
	r.plan.Otherwise(steps...)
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
	const perNode = 30 * time.Second
	err = converge.Await(ctx, nodeWait+time.Duration(len(r.Nodes))*perNode, func(ctx context.Context) error {
		if err := client.RolledOut(ctx, workload); err != nil {
			// With a node down no rollout can finish, and that node may be a pool's to repair. The proof still runs.
			nodes, _ := client.Nodes(ctx)
			if !slices.ContainsFunc(nodes, func(object corev1.Node) bool { return kube.NotReady(object) != "" }) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, client.ExplainSystemPods(ctx, ""))
	}
	return nil
}
