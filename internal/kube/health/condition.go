package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// nodeSettlesIn is how long after a node has become Ready its network and its pods may still be starting.
const nodeSettlesIn = 30 * time.Second

// readySince is when the node joined, or last became Ready.
func readySince(node corev1.Node) time.Time {
	since := node.CreationTimestamp.Time
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			since = latest(since, condition.LastTransitionTime.Time)
		}
	}
	return since
}

// Condition is a condition of a Node that stands for a fault. It lacks the message, which may hold counters.
type Condition struct {
	Node, Type, Status, Reason string
}

var (
	// goodEndings mark the types that are True on a healthy node. All others are True when something is wrong,
	// as Kubernetes' own and node-problem-detector's are.
	goodEndings = []string{"Ready", "Healthy", "Available", "Initialized", "IsVoter", "Succeeded", "OK"}
	// noticeBeginnings mark the types with which hosted clusters tell of something that is no fault.
	noticeBeginnings = []string{"Deprecated", "SysctlChanged", "Swap", "VMEventScheduled"}
)

// isFault reports whether a condition other than Ready says that something is wrong.
func isFault(condition corev1.NodeCondition) bool {
	name := string(condition.Type)
	begins := func(beginning string) bool { return strings.HasPrefix(name, beginning) }
	ends := func(ending string) bool {
		return strings.HasSuffix(name, ending) && !strings.HasSuffix(name, "Not"+ending)
	}
	switch {
	case condition.Type == corev1.NodeReady || slices.ContainsFunc(noticeBeginnings, begins):
		return false
	case slices.ContainsFunc(goodEndings, ends):
		return condition.Status == corev1.ConditionFalse
	}
	return condition.Status == corev1.ConditionTrue
}

// faultyConditions leaves out what a node that is still starting has yet to put right.
func faultyConditions(node corev1.Node, isStarting func() bool) (conditions []Condition) {
	for _, condition := range node.Status.Conditions {
		startsSo := condition.Type == corev1.NodeNetworkUnavailable || condition.Status == corev1.ConditionFalse
		if !isFault(condition) || startsSo && isStarting() {
			continue
		}
		conditions = append(conditions, Condition{
			Node: node.Name, Type: string(condition.Type), Status: string(condition.Status), Reason: condition.Reason,
		})
	}
	return conditions
}

var conditionAdvice = map[corev1.NodeConditionType]string{
	corev1.NodeDiskPressure:       "free space or inodes for /var/lib/kubelet and the container runtime",
	corev1.NodeMemoryPressure:     "free memory on the host, or move pods off it",
	corev1.NodePIDPressure:        "find the pod or program that uses up the host's process IDs",
	corev1.NodeNetworkUnavailable: "see the log of the CNI's pod on the node",
}

func (c Condition) finding() converge.Finding {
	text := fmt.Sprintf("has the condition %s=%s", c.Type, c.Status)
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	next, known := conditionAdvice[corev1.NodeConditionType(c.Type)]
	if !known {
		next = "see its message, with kubectl describe node " + c.Node
	}
	return fault(FindingNodeCondition, c.Node, text, next)
}
