package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	nodeWait      = 4 * time.Minute
	kubeletHealth = "http://127.0.0.1:10248/healthz"
)

// notReady is kube.NotReady, but a node need not have a network that Slipway does not install.
func (r *review) notReady(object corev1.Node) string {
	if reason := kube.NotReady(object); reason != kube.NoNetwork || r.cluster.CNI != NoCNI {
		return reason
	}
	return ""
}

// startServices starts or restarts units, and then runs a script. The kubelet is left to bringBack.
func (n *node) startServices(ctx context.Context, units []string, then host.Script) error {
	var script host.Script
	for _, unit := range units {
		if unit == balancerUnit {
			// SELinux confines HAProxy to a few web ports.
			script += "if selinuxenabled 2>/dev/null; then setsebool -P haproxy_connect_any 1; fi\n"
		}
		if unit != kubeletUnit {
			script += host.StartUnit(unit)
		}
	}
	if _, err := n.host.Change(ctx, script+then); err != nil || !slices.Contains(units, balancerUnit) {
		return err
	}
	// Unlike containerd, HAProxy does not tell systemd when it is up.
	return n.host.AwaitUnit(ctx, balancerUnit, time.Minute, func(ctx context.Context) error {
		listeners, err := n.host.Run(ctx, host.Call("ss", "-lntp", "sport", "=", fmt.Sprint(":", balancerPort)))
		if err == nil && !strings.Contains(listeners, `"haproxy"`) {
			return fmt.Errorf("HAProxy does not listen on port %d", balancerPort)
		}
		return err
	})
}

// bringBack starts or restarts the kubelet, and waits until it has reported to the API, if there is one yet.
func (r *review) bringBack(ctx context.Context, n *node) error {
	if err := r.checkKubeletSettings(ctx, n); err != nil {
		return err
	}
	if r.apiWorks() {
		if err := r.register(ctx, n); err != nil {
			return fmt.Errorf("register the Node: %w", err)
		}
	}
	var remade []Component
	if r.remakesStaticPods(n) {
		remade = Components
	}
	started, err := r.startKubelet(ctx, n, removePods(remade))
	if err != nil {
		return err
	}
	if err := r.awaitComponents(ctx, n, remade, anyStart); err != nil {
		return err
	}
	return r.awaitKubelet(converge.Interruptible(ctx), n, started)
}

// remakesStaticPods is true when the kubelet moves to another minor, which gives the same manifests other pod IDs.
// Left to itself it would start the new pods beside the old, on the same ports, and take the API server down after we had moved on.
func (r *review) remakesStaticPods(n *node) bool {
	running := r.runningKubelet(n)
	return r.Kind == ControlPlaneKind && n.proven() && !running.IsZero() && running.Minor != n.version.Minor
}

func (r *review) runningKubelet(n *node) compat.Version {
	return r.spec.kubelet(r.cluster, n.Spec, n.Snapshot).Running(n.Snapshot)
}

func (r *review) awaitKubelet(ctx context.Context, n *node, since time.Time) error {
	return n.host.AwaitUnit(ctx, kubeletUnit, nodeWait, func(ctx context.Context) error {
		if !r.apiWorks() {
			return askLocally(ctx, n.host, kubeletHealth)
		}
		// Ready may be left from before. A lease renewed since the start, by the host's own clock, cannot be.
		lease, err := r.API.client.CoordinationV1().
			Leases(corev1.NamespaceNodeLease).
			Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil || lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Time.Before(since) {
			return fmt.Errorf("the kubelet has not reached the API at %s", r.cluster.nodeEndpoint())
		}
		object, err := r.API.client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		// The network is a later phase's business.
		if reason := kube.NotReady(*object); reason != "" && reason != kube.NoNetwork {
			return errors.New("the node is NotReady: " + reason)
		}
		if version, _ := compat.Find(object.Status.NodeInfo.KubeletVersion); version != n.version {
			return fmt.Errorf("the Node reports the kubelet %s", version.Tag())
		}
		return nil
	})
}

func (r *review) awaitReady(ctx context.Context, n *node) error {
	err := converge.Await(ctx, nodeWait, func(ctx context.Context) error {
		object, err := r.API.client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if reason := r.notReady(*object); reason != "" {
			return errors.New("the node is NotReady: " + reason)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, r.API.client.ExplainSystemPods(ctx, n.Name))
	}
	return nil
}

// revive handles nodes that are down with nothing wrong on their hosts, all at once.
func (r *review) revive() {
	if !r.nodesKnown() {
		return
	}
	var steps []converge.Step
	for _, n := range r.where(func(n *node) bool { return n.stays() && r.owns(n) }) {
		problem, remedy := r.diagnose(n)
		if problem == "" {
			continue
		}
		// A stopped kubelet, say, explains a NotReady node; that is one fault, and one line.
		if !slices.ContainsFunc(n.repairs, func(repair host.Repair) bool { return repair.Start || repair.Restart }) {
			r.plan.Drift(n.Name, "%s", problem)
			steps = append(steps, r.readyStep(n, remedy))
		}
	}
	r.plan.Otherwise(steps...)
}

func (r *review) readyStep(n *node, remedy func(context.Context, *node) error) converge.Step {
	return converge.Step{Subject: n.Name, Name: "make the node Ready", Do: func(ctx context.Context) error {
		if err := remedy(ctx, n); err != nil {
			return err
		}
		return r.awaitReady(ctx, n)
	}}
}

func (r *review) diagnose(n *node) (problem string, remedy func(context.Context, *node) error) {
	if n.object == nil {
		return "its Node is deleted; want it registered", r.bringBack
	}
	reason := r.notReady(*n.object)
	_, networked := n.Files[networkPath]
	switch {
	case n.proven() && r.cluster.CNI == KubeRouter && !networked:
		return networkPath + " is missing", r.restartRouter
	case reason == "":
		return "", nil
	case reason == kube.NoNetwork && n.proven() && !json.Valid([]byte(n.Files[networkPath].Content)):
		return networkPath + " is damaged", r.restartRouter
	case reason == kube.NoNetwork:
		remedy = func(context.Context, *node) error { return nil }
	default:
		remedy = r.bringBack
	}
	return "is NotReady (" + reason + "); want it Ready", remedy
}

// restartRouter has the node's kube-router write the CNI's file again, which it does at start.
func (r *review) restartRouter(ctx context.Context, n *node) error {
	if _, err := n.host.Change(ctx, host.Call("discard", networkPath)); err != nil {
		return err
	}
	err := r.API.client.CoreV1().Pods(kube.System).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: "k8s-app=kube-router", FieldSelector: "spec.nodeName=" + n.Name})
	if err != nil {
		return err
	}
	return converge.Await(ctx, nodeWait, func(ctx context.Context) error {
		if _, err := n.host.Run(ctx, host.Call("test", "-s", networkPath)); err != nil {
			return errors.New("kube-router has not written " + networkPath)
		}
		return nil
	})
}
