package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	proofLabel = "slipway/proof"
	// proofScript asks the DNS Service for the API's Service, and connects to that.
	// Each try is short, so that it ends soon after it can.
	proofScript = `while true; do
  if [ -n "$1" ] && ! timeout 2 nslookup -type=a "$1." 2>&1 | grep -qxF "Address: $2"; ` +
		`then echo "$1 does not resolve through the DNS Service"
  elif ! timeout 3 nc "$2" 443 </dev/null; then echo "the Service at $2:443 does not answer"
  else exit 0
  fi
  sleep 0.2
done`
)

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
	clusterChanged := g.ClusterConfigChanged || slices.Contains(touched, g.Name)
	return converge.Each(g.Connector.Parallel, g.Staying(), func(i int, n *Node) error {
		// A change counts even with no step left for it, since an earlier apply may have failed only in its proof.
		// Work on the cluster as a whole is proved on its first node.
		changed := g.HostConfigChanged || slices.Contains(touched, n.Name) || i == 0 && clusterChanged
		if n.Verified() && !changed {
			return nil
		}
		if err := n.runProofPod(ctx); err != nil {
			return fmt.Errorf("a pod on %s: %w", n.Name, err)
		}
		// A kubelet reports only every ten seconds, so a repaired fault may reach its Node after the last observation.
		if err := n.awaitReady(ctx); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		return nil
	})
}

// runProofPod has a pod on the node resolve a name and reach a Service.
// It does nothing when the CNI is the user's, since there may be no network yet.
func (n *Node) runProofPod(ctx context.Context) error {
	if !n.group.CNI.Managed() {
		return nil
	}
	client, pods := n.client(), n.client().CoreV1().Pods(kube.System)
	wanted := n.proofPod()
	pod := wanted
	err := converge.Await(ctx, cluster.NodeTimeout, func(ctx context.Context) error {
		live, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			// This fails in a new cluster until the controller manager has made the default service account.
			live, err = pods.Create(ctx, wanted, metav1.CreateOptions{})
		}
		switch {
		case err != nil:
			return err
		// The pod's phase follows only once its sandbox has been torn down.
		case slices.ContainsFunc(live.Status.ContainerStatuses, succeeded):
			return nil
		case live.Status.Phase == corev1.PodFailed:
			return converge.Final(errors.New("it failed: " + live.Status.Message))
		}
		pod = live
		return errors.New("it has not resolved a name and reached a Service")
	})
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w\n%s%s", err, client.ExplainPod(ctx, *pod), client.ExplainSystemPods(ctx, n.Name))
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	// This also takes the pods of an apply that was killed.
	return errors.Join(err, pods.DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))},
		metav1.ListOptions{LabelSelector: proofLabel, FieldSelector: "spec.nodeName=" + n.Name}))
}

func succeeded(status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
}

// proofPod uses the CNI's image for its shell and tools, since every node has that already.
func (n *Node) proofPod() *corev1.Pod {
	const nobody = 65534
	g := n.group
	name := "kubernetes.default.svc." + g.Spec.Cluster.DNSDomain
	if g.Spec.SelfSufficient && g.HasOtherNodes() {
		name = "" // CoreDNS may have moved to the other nodes.
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: kube.System,
			Name:      "slipway-proof-" + strings.ToLower(rand.Text()[:10]),
			Labels:    map[string]string{proofLabel: "true"},
		},
		Spec: corev1.PodSpec{
			NodeName: n.Name, RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
			Tolerations:           []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ActiveDeadlineSeconds: new(int64(2 * cluster.NodeTimeout.Seconds())),
			Containers: []corev1.Container{{
				Name: "proof", Image: g.CNI.ProofImage,
				Command: []string{"/bin/sh", "-c", proofScript, "proof", name, g.Spec.Cluster.APIServiceAddress()},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(nobody)), RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}
