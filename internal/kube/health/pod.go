package health

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/podutils"
)

// How long a pod may be in each state, and still be just starting.
const (
	// errorGrace covers one retry of a pull, and a scheduler's second look.
	errorGrace = 15 * time.Second
	readyGrace = time.Minute
	// pullGrace is for a pod that shows no error, and may be pulling a large image.
	pullGrace = 5 * time.Minute
)

// PodState sums up how a pod works.
type PodState string

// The states that are no fault of the pod's.
const (
	podWorks    PodState = "works"
	podStarting PodState = "starting"
	// podLeaving is for a pod that has ended or is being deleted. Its successor is judged.
	podLeaving PodState = "leaving"
	// podExcused is for a pod whose node is down, or which has no node to go to. The nodes have the finding.
	podExcused PodState = "excused"
)

// The states of a pod in trouble.
const (
	PodCrashLooping  PodState = "crash-looping"
	PodLacksImage    PodState = "lacks its image"
	PodCannotStart   PodState = "cannot start"
	PodUnschedulable PodState = "unschedulable"
	PodNotReady      PodState = "not ready"
)

// verdict is a pod's state. Text says what is wrong, and is empty for a pod that is not in trouble.
type verdict struct {
	state PodState
	text  string
}

// judgePod goes by the pod's status, and by the last warning about it, if that has been read.
func (r *Reader) judgePod(ctx context.Context, pod corev1.Pod, warning corev1.Event) verdict {
	node := pod.Spec.NodeName
	hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch {
	case hasEnded || pod.DeletionTimestamp != nil:
		return verdict{state: podLeaving}
	case node == "":
		return r.judgeUnscheduled(ctx, pod)
	case !r.isReady(node):
		return verdict{state: podExcused}
	}
	for _, container := range containersOf(pod) {
		ended := lastCrash(container, func(moment time.Time) time.Duration { return r.age(ctx, moment) })
		if ended != nil && r.isSettled(ctx, node) {
			return verdict{PodCrashLooping, "is crash-looping (" + describeExit(container.Name, ended) + ")"}
		}
	}
	if podutils.IsPodReady(&pod) {
		return verdict{state: podWorks}
	}
	since := latest(pod.CreationTimestamp.Time, conditionOf(pod, corev1.PodScheduled).LastTransitionTime.Time,
		conditionOf(pod, corev1.PodReady).LastTransitionTime.Time, readySince(r.ready[node]))
	for _, container := range containersOf(pod) {
		if running := container.State.Running; running != nil && container.RestartCount == 0 {
			since = latest(since, running.StartedAt.Time) // The time before went into pulling its image.
		}
	}
	trouble, grace := whyNotReady(pod, warning)
	if r.age(ctx, since) < grace {
		return verdict{state: podStarting}
	}
	return trouble
}

var imageErrors = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError",
	"RegistryUnavailable", "SignatureValidationFailed",
}

// whyNotReady also says how long the pod may be so.
func whyNotReady(pod corev1.Pod, warning corev1.Event) (verdict, time.Duration) {
	for _, container := range containersOf(pod) {
		switch waiting := container.State.Waiting; {
		case waiting == nil:
		case slices.Contains(imageErrors, waiting.Reason):
			return verdict{PodLacksImage, "cannot pull the image " + container.Image}, errorGrace
		case strings.HasSuffix(waiting.Reason, "Error"):
			return verdict{PodCannotStart, "cannot start: " + stable(waiting.Message)}, errorGrace
		}
	}
	switch {
	case pod.Status.Phase != corev1.PodPending:
		return verdict{PodNotReady, "is not ready"}, readyGrace
	case warning.Reason == sandboxFailed:
		return verdict{state: podExcused}, readyGrace
	case warning.Reason == "FailedMount":
		cause := mountedVolume.ReplaceAllString(eventCause(warning), "")
		return verdict{PodCannotStart, "cannot mount a volume: " + cause}, readyGrace
	}
	return verdict{PodNotReady, "has not started"}, pullGrace
}

// mountedVolume matches the name of a volume, which for a token differs from pod to pod.
var mountedVolume = regexp.MustCompile(`^MountVolume\.\w+ failed for volume "[^"]*" ?: `)

// lastCrash returns the last end of a container that is in a crash loop, or nil.
// A loop goes through waiting, running and ended, and each of the three must give the same answer.
func lastCrash(c corev1.ContainerStatus, age func(time.Time) time.Duration) *corev1.ContainerStateTerminated {
	const shortRun, leastBackOff, steadyRun = time.Minute, 9 * time.Second, 5 * time.Second
	last := c.LastTerminationState.Terminated
	if c.State.Terminated != nil {
		last = c.State.Terminated
	}
	if c.RestartCount < 2 || last == nil {
		return nil
	}
	if waiting := c.State.Waiting; waiting != nil && waiting.Reason == "CrashLoopBackOff" {
		return last
	}
	// The runtime does not know how a container ended whose host was restarted.
	rebooted := strings.HasSuffix(last.Reason, "Unknown")
	brief := last.Reason == "StartError" || last.FinishedAt.Sub(last.StartedAt.Time) < shortRun
	// A finished init container is ready.
	if rebooted || !brief || c.State.Terminated != nil && c.Ready {
		return nil
	}
	if running := c.State.Running; running != nil {
		backedOff := running.StartedAt.Sub(last.FinishedAt.Time) >= leastBackOff
		if !backedOff || age(running.StartedAt.Time) >= steadyRun {
			return nil
		}
	}
	return last
}

func describeExit(container string, ended *corev1.ContainerStateTerminated) string {
	switch ended.Reason {
	case "OOMKilled":
		return container + " runs out of memory"
	case "StartError":
		return container + " cannot be run: " + stable(ended.Message)
	}
	return fmt.Sprintf("%s exits with status %d", container, ended.ExitCode)
}

// judgeUnscheduled excuses a pod while no node is in service, as in a cluster that has no CNI yet.
func (r *Reader) judgeUnscheduled(ctx context.Context, pod corev1.Pod) verdict {
	settled := false
	for node := range r.ready {
		settled = settled || r.isSettled(ctx, node)
	}
	scheduled := conditionOf(pod, corev1.PodScheduled)
	age := r.age(ctx, latest(pod.CreationTimestamp.Time, scheduled.LastTransitionTime.Time))
	refused := scheduled.Reason == corev1.PodReasonUnschedulable && pod.Status.NominatedNodeName == ""
	switch {
	case !settled:
		return verdict{state: podExcused}
	case refused && age >= errorGrace:
		return verdict{PodUnschedulable, "cannot be scheduled: " + schedulingCause(scheduled.Message)}
	case age >= readyGrace:
		return verdict{PodNotReady, "has not been scheduled"}
	}
	return verdict{state: podStarting}
}

var nodeCount = regexp.MustCompile(`(^\d+/\d+ nodes are available: |^|(, ))\d+ `)

// schedulingCause drops the counts of nodes, and all that follows the scheduler's first sentence.
func schedulingCause(message string) string {
	first, _, _ := strings.Cut(message, ". ")
	return stable(nodeCount.ReplaceAllString(strings.TrimSuffix(first, "."), "$2"))
}

func containersOf(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func isBeingCreated(container corev1.ContainerStatus) bool {
	waiting := container.State.Waiting
	return waiting != nil && (waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing")
}

// conditionOf is zero when the pod has no such condition.
func conditionOf(pod corev1.Pod, wanted corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == wanted {
			return condition
		}
	}
	return corev1.PodCondition{}
}
