package health

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	sandboxFailed = "FailedCreatePodSandBox"
	// fromCache lets an API server answer a list from memory.
	fromCache = "0"
)

// SandboxFailure is a node on which pods wait because their sandboxes cannot be made.
type SandboxFailure struct {
	Node, Cause string
}

// readSandboxes lists only the Pending pods, and reads events only if one of those waits for a sandbox.
// A failure counts once the kubelet has failed again, or has had the time to: its cause may just have been removed.
func (r *Reader) readSandboxes(ctx context.Context, nodes []string) ([]SandboxFailure, Unknowns) {
	var unknowns Unknowns
	firstSeen := map[string]time.Time{}
	failures := confirm(ctx, r, func() (failures []SandboxFailure, mustLast time.Duration) {
		events, err := r.lastSandboxFailures(ctx, nodes)
		unknowns = unknown("pod sandboxes", err)
		mustLast = unknowns.mustLast(r)
		for _, node := range slices.Sorted(maps.Keys(events)) {
			event := events[node]
			failures = append(failures, SandboxFailure{Node: node, Cause: sandboxCause(event)})
			if _, seen := firstSeen[node]; !seen {
				firstSeen[node] = eventTime(event)
			}
			if !eventTime(event).After(firstSeen[node]) {
				mustLast = r.patience
			}
		}
		return failures, mustLast
	})
	return failures, unknowns
}

// lastSandboxFailures returns, by node, the last failure of the oldest pod that still has no sandbox.
func (r *Reader) lastSandboxFailures(ctx context.Context, nodes []string) (map[string]corev1.Event, error) {
	pending := metav1.ListOptions{FieldSelector: "status.phase=Pending,spec.nodeName!=", ResourceVersion: fromCache}
	pods, err := r.client.Pods(ctx, "", pending)
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return !slices.Contains(nodes, pod.Spec.NodeName) || !awaitsPlainSandbox(pod) ||
			!r.isSettled(ctx, pod.Spec.NodeName)
	})
	if err != nil || len(pods) == 0 {
		return nil, err
	}
	failed, err := r.lastEvents(ctx, "", "reason="+sandboxFailed)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	byNode := map[string]corev1.Event{}
	for _, pod := range pods {
		failure, hasFailed := failed[pod.UID]
		_, known := byNode[pod.Spec.NodeName]
		// A sandbox that is killed for its memory has a pod whose own limit is too low.
		if known || !hasFailed || strings.Contains(failure.Message, "OOM-killed") {
			continue
		}
		// A pod's status shows its sandbox only once its images are pulled. Its events show that sooner.
		last, err := r.lastEvents(ctx, pod.Namespace, "involvedObject.uid="+string(pod.UID))
		if err != nil {
			return nil, err
		}
		if !slices.Contains([]string{"Pulling", "Pulled", "Created", "Started"}, last[pod.UID].Reason) {
			byNode[pod.Spec.NodeName] = failure
		}
	}
	return byNode, nil
}

// awaitsPlainSandbox reports whether the pod may lack a sandbox, and asks for nothing special in one.
// The failure of a pod with its own runtime, networks or sysctls says nothing of its node.
func awaitsPlainSandbox(pod corev1.Pod) bool {
	_, ownNetworks := pod.Annotations["k8s.v1.cni.cncf.io/networks"]
	ownSysctls := pod.Spec.SecurityContext != nil && len(pod.Spec.SecurityContext.Sysctls) > 0
	if ownNetworks || ownSysctls || pod.Spec.RuntimeClassName != nil {
		return false
	}
	hasAddress := pod.Status.PodIP != "" && !pod.Spec.HostNetwork
	return pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil && !hasAddress &&
		!slices.ContainsFunc(containersOf(pod), func(c corev1.ContainerStatus) bool { return !isBeingCreated(c) })
}

// lastEvents returns each object's newest event, of those that the field selector matches.
func (r *Reader) lastEvents(ctx context.Context, namespace, selector string) (map[types.UID]corev1.Event, error) {
	options := metav1.ListOptions{FieldSelector: selector}
	events, err := kube.List[corev1.Event](ctx, r.client.CoreV1().Events(namespace).List, options)
	last := map[types.UID]corev1.Event{}
	for _, event := range events {
		if uid := event.InvolvedObject.UID; !eventTime(event).Before(eventTime(last[uid])) {
			last[uid] = event
		}
	}
	return last, err
}

func eventTime(event corev1.Event) time.Time {
	return latest(event.LastTimestamp.Time, event.EventTime.Time)
}

// eventCause is the stable part of an event's message, without the name of its pod.
func eventCause(event corev1.Event) string {
	message := strings.TrimPrefix(event.Message, "(combined from similar events): ")
	pod := event.InvolvedObject
	return stable(strings.NewReplacer(
		pod.Name+"_"+pod.Namespace, "POD", pod.Namespace+"/"+pod.Name, "POD", `"`+pod.Name+`"`, "POD",
	).Replace(message))
}

func sandboxCause(event corev1.Event) string {
	cause := strings.TrimPrefix(eventCause(event), "Failed to create pod sandbox: ")
	return strings.TrimPrefix(cause, "failed to setup network for sandbox: ")
}

// sandboxFindings gives the nodes that share a cause one line. It is a symptom of any drift on the first of them.
func sandboxFindings(failures []SandboxFailure) (findings []converge.Finding) {
	for _, same := range groupBy(failures, func(f SandboxFailure) string { return f.Cause }) {
		where := ""
		if others := same.items[1:]; len(others) > 0 {
			where = ", here or on " + names(others, func(f SandboxFailure) string { return f.Node })
		}
		finding := fault(FindingSandbox, same.items[0].Node, "new pods get no sandbox"+where+": "+same.key,
			"see the journals of the kubelet and of the container runtime, and the files in /etc/cni/net.d")
		finding.Symptom = true
		findings = append(findings, finding)
	}
	return findings
}
