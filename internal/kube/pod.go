package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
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

// TroubledContainer picks the container that a pod's trouble is most likely with.
func TroubledContainer(pod corev1.Pod) (container corev1.ContainerStatus, restarted bool) {
	for _, candidate := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if !candidate.Ready || candidate.RestartCount > 0 {
			return candidate, candidate.RestartCount > 0
		}
	}
	return container, false
}

// WarningEvents returns an object's last few warnings. It gives none if they cannot be read.
func (c *Client) WarningEvents(ctx context.Context, object metav1.Object) []string {
	const mostEvents = 3
	events, err := List[corev1.Event](ctx, c.CoreV1().Events(object.GetNamespace()).List,
		metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(object.GetUID())})
	if err != nil {
		return nil
	}
	var lines []string
	for _, event := range events[max(0, len(events)-mostEvents):] {
		lines = append(lines, "event: "+event.Message)
	}
	return lines
}

// ExplainPod gathers a pod's state, its last warnings and the end of its log. It gives what it can get.
func (c *Client) ExplainPod(ctx context.Context, pod corev1.Pod) string {
	const logLines = 6
	container, restarted := TroubledContainer(pod)
	state := "is running"
	if restarted {
		state = "has restarted"
	}
	node := cmp.Or(pod.Spec.NodeName, "no node")
	lines := []string{fmt.Sprintf("pod %s/%s on %s: %s", pod.Namespace, pod.Name, node, cmp.Or(PodProblem(pod), state))}
	if ended := container.LastTerminationState.Terminated; ended != nil {
		exit := fmt.Sprintf("%s last exited with status %d (%s)", container.Name, ended.ExitCode, ended.Reason)
		lines = append(lines, exit)
	}
	lines = append(lines, c.WarningEvents(ctx, &pod)...)
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil && pod.Spec.NodeName == "" {
			claims := c.CoreV1().PersistentVolumeClaims(pod.Namespace)
			if claim, err := claims.Get(ctx, source.ClaimName, metav1.GetOptions{}); err == nil {
				lines = append(lines, c.WarningEvents(ctx, claim)...)
			}
		}
	}
	// kube-apiserver's log quotes an encryption config that it cannot read, keys and all.
	if container.Name == "kube-apiserver" && pod.Namespace == System {
		return strings.Join(lines, "\n  ")
	}
	options := &corev1.PodLogOptions{
		Container: container.Name,
		Previous:  restarted && container.State.Running != nil,
		TailLines: new(int64(logLines)),
	}
	for line := range strings.Lines(c.readLog(ctx, pod, options)) {
		lines = append(lines, "log: "+strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n  ")
}

// maxLogBytes bounds what is read of a pod's log.
const maxLogBytes = 16 << 10

// readLog returns as much of a log as it can get.
// It leaves out a line that was cut short, since half a secret cannot be redacted.
func (c *Client) readLog(ctx context.Context, pod corev1.Pod, options *corev1.PodLogOptions) string {
	stream, err := c.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return ""
	}
	defer stream.Close()
	content, err := io.ReadAll(io.LimitReader(stream, maxLogBytes+1))
	log := string(content)
	wholeLines := log[:strings.LastIndex(log, "\n")+1]
	switch {
	case err != nil:
		return wholeLines
	case len(log) > maxLogBytes:
		return wholeLines + fmt.Sprintf("(cut at the limit of %d KiB)", maxLogBytes>>10)
	}
	return log
}

// ExplainSystemPods explains the first few pods of kube-system that are in trouble.
// Given a node, it takes only the pods on that node, and those of DNS.
func (c *Client) ExplainSystemPods(ctx context.Context, node string) string {
	const mostPods = 4
	selections := []metav1.ListOptions{{}}
	if node != "" {
		selections = []metav1.ListOptions{
			{FieldSelector: "spec.nodeName=" + node},
			{FieldSelector: "spec.nodeName!=" + node, LabelSelector: "k8s-app=kube-dns"},
		}
	}
	var pods []corev1.Pod
	for _, selection := range selections {
		found, _ := c.Pods(ctx, System, selection)
		pods = append(pods, slices.DeleteFunc(found, func(pod corev1.Pod) bool { return PodProblem(pod) == "" })...)
	}
	var text string
	for _, pod := range pods[:min(len(pods), mostPods)] {
		text += "\n" + c.ExplainPod(ctx, pod)
	}
	return text
}

// Restart deletes a Deployment's pods, and waits until they have gone. Unlike a rollout, it changes no object.
func (c *Client) Restart(ctx context.Context, namespace, deployment string) error {
	const goneWithin = 2 * time.Minute
	pods, err := c.podsOf(ctx, namespace, deployment)
	for _, pod := range pods {
		client := c.CoreV1().Pods(namespace)
		err = errors.Join(err, converge.Await(ctx, goneWithin, func(ctx context.Context) error {
			if err := client.Delete(ctx, pod.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				return cmp.Or(err, errors.New("the pod "+pod.Name+" has not gone"))
			}
			return nil
		}))
	}
	return err
}

// ExplainDeployment explains one of a Deployment's pods, healthy or not.
func (c *Client) ExplainDeployment(ctx context.Context, namespace, deployment string) string {
	if pods, _ := c.podsOf(ctx, namespace, deployment); len(pods) > 0 {
		return "\n" + c.ExplainPod(ctx, pods[0])
	}
	return ""
}

func (c *Client) podsOf(ctx context.Context, namespace, deployment string) ([]corev1.Pod, error) {
	live, err := c.AppsV1().Deployments(namespace).Get(ctx, deployment, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	selection := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(live.Spec.Selector)}
	sets, err := c.ReplicaSets(ctx, namespace, selection)
	if err != nil {
		return nil, err
	}
	pods, err := c.Pods(ctx, namespace, selection)
	// Someone else's pod may have the same labels.
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(sets, func(set appsv1.ReplicaSet) bool {
			return metav1.IsControlledBy(&pod, &set) && metav1.IsControlledBy(&set, live)
		})
	}), err
}
