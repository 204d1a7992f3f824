package kube

import (
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"
)

// revision is a workload's present template: its pods have this value in this label.
type revision struct {
	selector     *metav1.LabelSelector
	label, value string
}

// CheckRollout returns an error until every pod of a DaemonSet or Deployment in kube-system is up to date and ready.
func (c *Client) CheckRollout(ctx context.Context, workload Object) error {
	live, err := c.resource(workload.Kind).Get(ctx, workload.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	result, err := status.Compute(live)
	if err != nil || result.Status == status.CurrentStatus {
		return err
	}
	return fmt.Errorf("%s has not rolled out: %s", workload, result.Message)
}

// RollOutOnReadyNodes moves a rollout in kube-system on while some nodes are down.
// It returns nil once the rollout is done on the other nodes.
//
// Such a rollout never finishes by its status. A DaemonSet's also stalls, since its pod on a dead node counts as
// the one that may be unavailable. So while all its other pods are ready, each call deletes one that is outdated.
func (c *Client) RollOutOnReadyNodes(ctx context.Context, workload Object, nodes []corev1.Node) error {
	current, err := c.currentRevision(ctx, workload)
	if err != nil {
		return err
	}
	pods, err := c.Pods(ctx, System, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(current.selector)})
	if err != nil {
		return err
	}
	outdated, err := checkPods(workload, current, pods, nodes)
	if outdated != nil && workload.Kind == "DaemonSet" {
		samePod := metav1.NewPreconditionDeleteOptions(string(outdated.UID))
		if err := c.CoreV1().Pods(System).Delete(ctx, outdated.Name, *samePod); err != nil {
			return err
		}
	}
	return err
}

// checkPods says what a rollout still lacks on the nodes that are up.
// If that is only the replacing of pods, it returns the next one.
func checkPods(
	workload Object, current revision, pods []corev1.Pod, nodes []corev1.Node,
) (outdated *corev1.Pod, err error) {
	down := map[string]bool{}
	for _, node := range nodes {
		// A node without a network runs a DaemonSet's pod, which may be what gives it one.
		if reason := NotReady(node); reason != "" && reason != NoNetwork {
			down[node.Name] = true
		}
	}
	pods = slices.DeleteFunc(slices.Clone(pods),
		func(pod corev1.Pod) bool { return down[pod.Spec.NodeName] || hasEnded(pod) })
	wanted := max(1, len(pods))
	if workload.Kind == "DaemonSet" {
		wanted = max(len(pods), len(nodes)-len(down))
	}
	ready := 0
	for i, pod := range pods {
		if podutils.IsPodReady(&pod) && pod.DeletionTimestamp == nil {
			ready++
		}
		if pod.Labels[current.label] != current.value {
			outdated = &pods[i]
		}
	}
	switch {
	case ready < wanted:
		return nil, fmt.Errorf("%s has %d of %d pods ready on the nodes that are up", workload, ready, wanted)
	case outdated != nil:
		return outdated, fmt.Errorf("%s still has the old pod %s", workload, outdated.Name)
	}
	return nil, nil
}

func (c *Client) currentRevision(ctx context.Context, workload Object) (revision, error) {
	unseen := fmt.Errorf("the controller has not seen the change of %s", workload)
	if workload.Kind == "DaemonSet" {
		set, err := c.AppsV1().DaemonSets(System).Get(ctx, workload.Name, metav1.GetOptions{})
		if err != nil {
			return revision{}, err
		}
		if set.Status.ObservedGeneration < set.Generation {
			return revision{}, unseen
		}
		generation := set.Annotations[appsv1.DeprecatedTemplateGeneration]
		return revision{set.Spec.Selector, "pod-template-generation", generation}, nil
	}
	deployment, err := c.AppsV1().Deployments(System).Get(ctx, workload.Name, metav1.GetOptions{})
	if err != nil {
		return revision{}, err
	}
	selector := deployment.Spec.Selector
	sets, err := c.ReplicaSets(ctx, System, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err != nil {
		return revision{}, err
	}
	const number, hash = "deployment.kubernetes.io/revision", appsv1.DefaultDeploymentUniqueLabelKey
	for _, set := range sets {
		if deployment.Status.ObservedGeneration >= deployment.Generation &&
			set.Annotations[number] == deployment.Annotations[number] {
			return revision{selector, hash, set.Labels[hash]}, nil
		}
	}
	return revision{}, unseen
}
