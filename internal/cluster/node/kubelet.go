package node

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// StartKubelets starts each kubelet that is down, with the step that the given function makes for its node.
func StartKubelets(g *Group, step func(*Node) converge.Step) converge.Plan {
	stopped := g.Where(func(n *Node) bool { return n.Active() && n.Diff.Kubelet.Start })
	return converge.InOrder(converge.StepsFor(stopped, func(n *Node) converge.Step {
		return step(n).WithImpact(n.startImpact(cluster.KubeletUnit)...)
	}))
}

// StartKubeletStep starts a kubelet that is down, after pulling a new node's images.
func StartKubeletStep(n *Node) converge.Step {
	return n.Step(StepStartKubelet, "start the kubelet", func(ctx context.Context) error {
		if !n.Verified() {
			if err := n.Pull(ctx, n.group.Spec.Images()...); err != nil {
				return err
			}
		}
		return n.RestartKubelet(ctx)
	})
}

// RestartKubelet starts or restarts the kubelet, and waits until it has reported to the API, if that is up.
// The Node is made first, so that it never exists without its taints.
func (n *Node) RestartKubelet(ctx context.Context) error {
	if err := n.CheckKubeletSettings(ctx); err != nil {
		return err
	}
	if n.group.API.Up() {
		if err := n.register(ctx); err != nil {
			return fmt.Errorf("register the Node: %w", err)
		}
	}
	var whileStopped host.Script
	if n.recreatesStaticPods() {
		whileStopped = n.group.Spec.StaticPods.RemoveScript()
	}
	started, err := n.RestartKubeletUnit(ctx, whileStopped)
	if err != nil {
		return err
	}
	if n.recreatesStaticPods() {
		if err := n.group.Spec.StaticPods.Await(ctx, n); err != nil {
			return err
		}
	}
	return n.awaitKubelet(converge.Interruptible(ctx), started)
}

// recreatesStaticPods reports whether the kubelet moves to another minor, which gives its static pods other IDs.
// Left to itself it would start the new pods beside the old, on the same ports, and fail after the roll had moved on.
// It is false for a worker, which has none.
func (n *Node) recreatesStaticPods() bool {
	running := n.Diff.RunningKubelet
	otherMinor := !running.IsZero() && running.Minor != n.Diff.KubeletVersion.Minor
	return n.group.Spec.StaticPods != nil && n.Verified() && otherMinor
}

// RestartKubeletUnit stops the kubelet, runs whileStopped, and starts it. It returns the host's time at the start.
// It issues a certificate that the kubelet lacks, which spares a bootstrap token and works with the API down.
func (n *Node) RestartKubeletUnit(ctx context.Context, whileStopped host.Script) (time.Time, error) {
	script := host.Call("mkdir", "-p", cluster.ManifestDir)
	if n.Diff.NeedsKubeletCert {
		pair, err := host.Sign(n.group.API.Authority(), n.kubeletCertRequest())
		if err != nil {
			return time.Time{}, err
		}
		// The kubelet rotates by moving this link, and refuses a plain file in its place.
		target := path.Join(path.Dir(cluster.KubeletCertPath), "kubelet-client-slipway.pem")
		script += host.Put(host.File{Path: target, Content: pair.Cert + pair.Key, Mode: host.Private})
		script += host.Call("ln", "-sfn", target, cluster.KubeletCertPath)
	}
	if n.Diff.NeedsServingCert {
		install, err := n.group.Spec.servingCert(n.Observed).Issue(n.group.API.Authority())
		if err != nil {
			return time.Time{}, err
		}
		script += install
	}
	script += host.Call("stop_unit", cluster.KubeletUnit) + whileStopped
	script += host.Call("date", "-u", "+%Y-%m-%dT%H:%M:%S.%NZ") + host.StartUnit(cluster.KubeletUnit)
	out, err := n.Host.Change(ctx, script)
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, strings.TrimSpace(out))
}

// awaitKubelet waits until the kubelet has reported to the API since the given time, or without an API, is healthy.
// The zero time accepts any report.
func (n *Node) awaitKubelet(ctx context.Context, since time.Time) error {
	return n.Host.AwaitUnit(ctx, cluster.KubeletUnit, cluster.NodeTimeout, func(ctx context.Context) error {
		if !n.group.API.Up() {
			endpoint := fmt.Sprintf("http://127.0.0.1:%d/healthz", cluster.KubeletHealthPort)
			return cluster.ProbeLoopback(ctx, n.Host, endpoint)
		}
		// Ready may be left from before. A lease renewed since the start, by the host's own clock, cannot be.
		leases := n.client().CoordinationV1().Leases(corev1.NamespaceNodeLease)
		lease, err := leases.Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil || lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Time.Before(since) {
			return fmt.Errorf("the kubelet has not reached the API at %s", n.group.Spec.Cluster.NodeEndpoint())
		}
		object, err := n.client().CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		// A later phase installs the network.
		if reason := kube.NotReady(*object); reason != "" && reason != kube.NoNetwork {
			return errors.New("the node is NotReady: " + reason)
		}
		if version, _ := compat.Find(object.Status.NodeInfo.KubeletVersion); version != n.Diff.KubeletVersion {
			return fmt.Errorf("the Node reports the kubelet %s", version.Tag())
		}
		return nil
	})
}
