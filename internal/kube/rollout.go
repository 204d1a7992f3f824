package kube

import (
	"context"
	"fmt"
	"slices"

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

// RollOutOnReadyNodes moves a rollout in kube-system on while some nodes are down, and returns nil once it is done on the others.
//
// Such a rollout never finishes by its status, and a DaemonSet's stalls: its pod on a dead node counts as the one that may be unavailable.
// So while all its pods on the other nodes are ready, each call deletes one that is outdated.
func (c *Client) RollOutOnReadyNodes(ctx context.Context, workload Object, nodes []corev1.Node) error {
	current, err := c.currentRevision(ctx, workload)
	if err != nil {
		return err
	}
	pods, err := c.SystemPods(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(current.selector)})
	if err != nil {
		return err
	}
	outdated, err := judgeRollout(workload, current, pods, nodes)
	if outdated != nil && workload.Kind == "DaemonSet" {
		if err := c.CoreV1().
			Pods(System).
			Delete(ctx, outdated.Name, *metav1.NewPreconditionDeleteOptions(string(outdated.UID))); err != nil {
			return err
		}
	}
	return err
}

// judgeRollout says what a rollout still lacks on the nodes that are up. If that is only the replacing of pods, it returns the next one.
func judgeRollout(
	workload Object,
	current revision,
	pods []corev1.Pod,
	nodes []corev1.Node,
) (outdated *corev1.Pod, err error) {
	down := map[string]bool{}
	for _, node := range nodes {
		// A node without a network runs a DaemonSet's pod, which may be what gives it one.
		if reason := NotReady(node); reason != "" && reason != NoNetwork {
			down[node.Name] = true
		}
	}
	pods = slices.DeleteFunc(
		slices.Clone(pods),
		func(pod corev1.Pod) bool { return down[pod.Spec.NodeName] || hasEnded(pod) },
	)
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
		return revision{
			set.Spec.Selector,
			"pod-template-generation",
			set.Annotations[appsv1.DeprecatedTemplateGeneration],
		}, nil
	}
	deployment, err := c.AppsV1().Deployments(System).Get(ctx, workload.Name, metav1.GetOptions{})
	if err != nil {
		return revision{}, err
	}
	selector := deployment.Spec.Selector
	sets, err := c.AppsV1().
		ReplicaSets(System).
		List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err != nil {
		return revision{}, err
	}
	const number, hash = "deployment.kubernetes.io/revision", appsv1.DefaultDeploymentUniqueLabelKey
	for _, set := range sets.Items {
		if deployment.Status.ObservedGeneration >= deployment.Generation &&
			set.Annotations[number] == deployment.Annotations[number] {
			return revision{selector, hash, set.Labels[hash]}, nil
		}
	}
	return revision{}, unseen
}
