package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodProblem says in a few words why a pod neither serves nor has finished well, or is empty.
func PodProblem(pod corev1.Pod) string {
	if pod.Status.Phase == corev1.PodSucceeded {
		return ""
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return waiting.Reason
		}
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return fmt.Sprintf("%s exited with status %d", container.Name, ended.ExitCode)
		}
	}
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue:
			return ""
		case condition.Reason == corev1.PodReasonUnschedulable:
			return condition.Reason
		}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return "not ready"
	}
	return string(pod.Status.Phase)
}

// ExplainPod gathers a pod's state, its last warning and the end of its log. It gives what it can get.
func (c *Client) ExplainPod(ctx context.Context, pod corev1.Pod) string {
	const logLines = 6
	lines := []string{fmt.Sprintf("pod %s/%s on %s: %s", pod.Namespace, pod.Name, pod.Spec.NodeName, PodProblem(pod))}
	options := metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(pod.UID)}
	if events, err := c.CoreV1().Events(pod.Namespace).List(ctx, options); err == nil {
		for _, event := range events.Items[max(0, len(events.Items)-3):] {
			lines = append(lines, "event: "+event.Message)
		}
	}
	log, err := c.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(logLines))}).DoRaw(ctx)
	if err == nil {
		for line := range strings.Lines(string(log)) {
			lines = append(lines, "log: "+strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "\n  ")
}

// ExplainSystemPods explains the first few pods of kube-system that are in trouble, on the node (or any, given none) or for DNS.
func (c *Client) ExplainSystemPods(ctx context.Context, node string) string {
	const mostPods = 4
	pods, _ := c.SystemPods(ctx, metav1.ListOptions{})
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return PodProblem(pod) == "" || node != "" && pod.Spec.NodeName != node && pod.Labels["k8s-app"] != "kube-dns"
	})
	var text string
	for _, pod := range pods[:min(len(pods), mostPods)] {
		text += "\n" + c.ExplainPod(ctx, pod)
	}
	return text
}
