package cluster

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

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	proofLabel = "slipway/proof"
	// proofScript asks the DNS Service for the API's Service, and connects to that. Each try is short, so that it ends soon after it can.
	proofScript = `while true; do
  if [ -n "$1" ] && ! timeout 2 nslookup -type=a "$1." 2>&1 | grep -qxF "Address: $2"; then echo "$1 does not resolve through the DNS Service"
  elif ! timeout 3 nc "$2" 443 </dev/null; then echo "the Service at $2:443 does not answer"
  else exit 0
  fi
  sleep 0.2
done`
)

// proveNodes runs a pod on each node that is new or has been worked on. Without our CNI, registration is all that can be shown.
func (r *review) proveNodes(ctx context.Context, touched []string) error {
	return converge.Each(r.connector.Parallel, r.where((*node).stays), func(i int, n *node) error {
		// A change counts even with no step left for it, since an earlier apply may have failed only in its proof.
		// Work on the cluster as a whole is proved on its first node.
		changed := r.HostConfigChanged || slices.Contains(touched, n.Name) ||
			i == 0 && (r.ClusterConfigChanged || slices.Contains(touched, r.Name))
		if n.proven() && !changed {
			return nil
		}
		if r.cluster.CNI != NoCNI {
			if err := r.proveNode(ctx, n); err != nil {
				return fmt.Errorf("a pod on %s: %w", n.Name, err)
			}
		}
		// A kubelet reports only every ten seconds, so a fault that has been repaired may have reached its Node since the last look.
		if err := r.awaitReady(ctx, n); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		return nil
	})
}

func (r *review) proveNode(ctx context.Context, n *node) error {
	client, pods := r.API.client, r.API.client.CoreV1().Pods(kube.System)
	wanted := r.proofPod(n)
	pod := wanted
	err := converge.Await(ctx, nodeWait, func(ctx context.Context) error {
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

// proofPod uses kube-router's image for its shell and tools, since every node has that already.
func (r *review) proofPod(n *node) *corev1.Pod {
	const nobody = 65534
	name := "kubernetes.default.svc." + r.cluster.DNSDomain
	isWorker := func(object corev1.Node) bool { return object.Annotations[resourceNote] != r.ID }
	if r.Kind == ControlPlaneKind && slices.ContainsFunc(r.Nodes, isWorker) {
		name = "" // CoreDNS may have moved to the workers, and this proof must not need them.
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
			ActiveDeadlineSeconds: new(int64(2 * nodeWait.Seconds())),
			Containers: []corev1.Container{{
				Name: "proof", Image: r.cluster.kubeRouterImage(),
				Command: []string{"/bin/sh", "-c", proofScript, "proof", name, r.cluster.serviceAddress(1)},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(nobody)), RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// proveWrite writes through one API server, and reads that back through each.
func (r *review) proveWrite(ctx context.Context) error {
	const name = "slipway-proof"
	value := rand.Text()
	document := toYAML(corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{
			APIVersion: "v1",
			Kind:       "ConfigMap",
		},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Data:       map[string]string{"value": value},
	})
	// An API server finds that an etcd member has died only when a write on that connection fails.
	if err := converge.Await(
		ctx,
		time.Minute,
		func(ctx context.Context) error { return r.API.client.Put(ctx, document) },
	); err != nil {
		return fmt.Errorf("write to the API: %w", err)
	}
	for _, n := range r.where((*node).stays) {
		read, err := r.API.direct[n.Name].CoreV1().ConfigMaps(kube.System).Get(ctx, name, metav1.GetOptions{})
		if err == nil && read.Data["value"] != value {
			err = errors.New("it gave another value")
		}
		if err != nil {
			return fmt.Errorf("read the write back through %s: %w", n.Name, err)
		}
	}
	return nil
}
