package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/network"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const proofLabel = "slipway/proof"

// NeedsProof reports whether an apply must end with a proof, and fails if it must and cannot.
// With the API down, only an apply that has done nothing may end without one; its findings say why.
func (g *Group) NeedsProof(touched []string) (bool, error) {
	switch {
	case g.Disowned || g.Deleting():
		return false, nil
	case g.API.Up():
		return true, nil
	case len(touched) == 0 && g.BlockingSeverity() == converge.Unrepairable:
		return false, nil
	}
	return false, errors.New(g.API.Problem)
}

// Prove runs a pod on each node that is new or has been worked on, and waits until those nodes are Ready.
func Prove(ctx context.Context, g *Group, touched []string) error {
	// Waiting for the new nodes' traffic counts toward their proofs' time.
	const leastTime = time.Minute
	began := time.Now()
	err := g.fitTunnels(ctx)
	dropped, isDropped := errors.AsType[*droppedError](err)
	if !isDropped {
		if err != nil {
			return err
		}
		return proveNodes(ctx, g, touched, max(leastTime, cluster.NodeTimeout-time.Since(began)))
	}
	// One peer may be broken itself. So the proofs decide, if the new nodes reach any other that had joined.
	if err := proveNodes(ctx, g, touched, leastTime); err != nil || dropped.cutOff {
		return errors.Join(dropped, err)
	}
	converge.Warn(ctx, converge.Finding{
		Kind: FindingTraffic, Subject: g.Name, Severity: converge.Warning, Text: dropped.text(), Next: dropped.next,
	})
	return nil
}

func proveNodes(ctx context.Context, g *Group, touched []string, limit time.Duration) error {
	clusterChanged := g.ClusterConfigChanged || slices.Contains(touched, g.Name)
	return converge.Each(g.Connector.Parallel, g.Staying(), func(i int, n *Node) error {
		// A change counts even with no step left for it, since an earlier apply may have failed only in its proof.
		// Work on the cluster as a whole is proved on its first node.
		changed := g.HostConfigChanged || slices.Contains(touched, n.Name) || i == 0 && clusterChanged
		if n.Verified() && !changed {
			return n.recordMissingEgress(ctx)
		}
		if err := n.runProofPodWithin(ctx, limit); err != nil {
			return fmt.Errorf("a pod on %s: %w", n.Name, err)
		}
		// A kubelet reports only every ten seconds, so a repaired fault may reach its Node after the last observation.
		if err := n.awaitReady(ctx); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		if err := n.proveKubeletIsVerified(ctx); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		return nil
	})
}

// runProofPod has a pod on the node reach a Service and a peer, and resolve a name.
// A new node's probe serves. Any other node must show that it can start a pod, and so gets a new one.
func (n *Node) runProofPod(ctx context.Context) error {
	return n.runProofPodWithin(ctx, cluster.NodeTimeout)
}

func (n *Node) runProofPodWithin(ctx context.Context, limit time.Duration) error {
	if !n.awaitOwnCNI(ctx) {
		return nil
	}
	tester, proof := n.newProof(limit)
	prove := func() error {
		egress, err := tester.Prove(ctx, proof)
		if err != nil {
			return err
		}
		return n.recordEgress(ctx, egress)
	}
	// A pool may be applied before its control plane has been given the probes.
	if hasProbes, err := tester.HasProbes(ctx); err == nil && hasProbes && !n.Verified() {
		return prove()
	}
	pod := n.proofPod()
	proof.Pod = pod.Name
	err := n.createPod(ctx, pod)
	if err == nil {
		err = prove()
	}
	cleanup, cancel := cleanupContext(ctx)
	defer cancel()
	// This also takes the pods of an apply that was killed.
	onNode := metav1.ListOptions{LabelSelector: proofLabel, FieldSelector: "spec.nodeName=" + n.Name}
	atOnce := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	return errors.Join(err, n.client().CoreV1().Pods(kube.System).DeleteCollection(cleanup, atOnce, onNode))
}

// newProof leaves the workers out of a control plane's proof, since their pools are repaired only after it.
func (n *Node) newProof(limit time.Duration) (network.Tester, network.Proof) {
	g, tester := n.group, n.group.tester()
	proof := network.Proof{Member: n.member(), Limit: limit}
	if g.Spec.SelfSufficient {
		for _, object := range g.Nodes {
			tester.Excluded[object.Name] = tester.Excluded[object.Name] || !g.isAnnotatedAsOurs(object)
		}
		proof.WithoutDNS = g.HasOtherNodes() // CoreDNS may have moved to the other nodes.
	}
	return tester, proof
}

// awaitOwnCNI reports whether the node has a pod network, or will get Slipway's.
// The user's own CNI may be installed only later, so it is waited for only if another node has it.
func (n *Node) awaitOwnCNI(ctx context.Context) bool {
	hasNetwork := func(object corev1.Node) bool { return kube.NotReady(object) == "" }
	if n.group.CNI.Managed() {
		return true
	}
	if !slices.ContainsFunc(n.group.Nodes, hasNetwork) {
		return false
	}
	err := converge.Await(ctx, time.Minute, func(ctx context.Context) error {
		object, err := n.client().CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err == nil && !hasNetwork(*object) {
			return errors.New(kube.NotReady(*object))
		}
		return err
	})
	if err != nil {
		converge.Warn(ctx, converge.Finding{
			Kind: FindingTraffic, Subject: n.Name, Severity: converge.Warning,
			Text: "has no pod network yet, so no pod has run on it", Next: "install your CNI there, and plan again",
		})
	}
	return err == nil
}

func (n *Node) createPod(ctx context.Context, pod *corev1.Pod) error {
	return converge.Await(ctx, cluster.NodeTimeout, func(ctx context.Context) error {
		// This fails in a new cluster until the controller manager has made the default service account.
		_, err := n.client().CoreV1().Pods(kube.System).Create(ctx, pod, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return nil // An earlier try has got through, and lost its answer.
		}
		return err
	})
}

func (n *Node) proofPod() *corev1.Pod {
	spec := addon.ProbePodSpec(n.group.Spec.PauseImage())
	spec.NodeName = n.Name
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.ActiveDeadlineSeconds = new(int64(2 * cluster.NodeTimeout.Seconds()))
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: kube.System,
			Name:      "slipway-proof-" + strings.ToLower(rand.Text()[:10]),
			// The second label puts it under the probes' NetworkPolicy.
			Labels: map[string]string{proofLabel: "true", "app.kubernetes.io/name": addon.ProbeName},
		},
		Spec: spec,
	}
}
