package health

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const whatSystemPods = "system pods"

var dnsService = types.NamespacedName{Namespace: kube.System, Name: "kube-dns"}

// System is what is wrong with the workloads of kube-system.
type System struct {
	Pods []TroubledPod `json:",omitempty"`
	// Missing lists the scope's add-ons that do not exist, and LackingPods the workloads whose pods are not made.
	Missing     []kube.Object `json:",omitempty"`
	LackingPods []kube.Object `json:",omitempty"`
	// DNSIsEmpty is set when the DNS Service has no endpoint, and the state of its pods does not say why.
	DNSIsEmpty bool `json:",omitempty"`
}

// TroubledPod is a pod of kube-system that does not work, and is not just starting.
type TroubledPod struct {
	Owner       kube.Object
	Name, Node  string
	UID         types.UID
	HostNetwork bool
	Age         time.Duration
	State       PodState
	// Text says what is wrong.
	Text string
}

func (r *Reader) readSystem(ctx context.Context, scope Scope) (System, Unknowns) {
	var unknowns Unknowns
	system := confirm(ctx, r, func() (system System, mustLast time.Duration) {
		var workloads []workload
		var pods []judgedPod
		var dns backendState
		var workloadsErr, podsErr, dnsErr error
		together(
			func() { workloads, workloadsErr = r.listWorkloads(ctx, scope) },
			func() { pods, podsErr = r.judgeSystemPods(ctx, scope) },
			func() { dns, dnsErr = r.readBackend(ctx, dnsService) },
		)
		unknowns = slices.Concat(unknown("system workloads", workloadsErr), unknown(whatSystemPods, podsErr),
			unknown("the DNS Service", dnsErr))
		system.Pods = r.troubled(ctx, pods)
		if workloadsErr == nil {
			system.Missing, system.LackingPods = findGaps(scope, workloads)
		}
		dnsPodInTrouble := func(p judgedPod) bool { return p.Labels["k8s-app"] == dnsService.Name && p.text != "" }
		system.DNSIsEmpty = dns == backendEmpty || dns == backendUnready && !slices.ContainsFunc(pods, dnsPodInTrouble)

		mustLast = max(unknowns.mustLast(r), system.mustLast(r, dns))
		isStarting := func(p judgedPod) bool { return p.state == podStarting }
		if scope.AwaitStarting && slices.ContainsFunc(pods, isStarting) {
			mustLast = r.patience
		}
		return system, mustLast
	})
	return system, unknowns
}

// mustLast gives a kubelet or a controller the time to report that a cause has gone.
func (s System) mustLast(r *Reader, dns backendState) time.Duration {
	// A pull is tried again only after a pause that grows to minutes, so a wait would rarely see it.
	mayPass := func(pod TroubledPod) bool { return pod.State != PodLacksImage }
	switch {
	case len(s.LackingPods) > 0 || slices.ContainsFunc(s.Pods, mayPass):
		return r.patience
	case s.DNSIsEmpty:
		return dns.mustLast(r)
	}
	return 0
}

func findGaps(scope Scope, workloads []workload) (missing, lackingPods []kube.Object) {
	for _, addon := range scope.Addons {
		if !slices.ContainsFunc(workloads, func(w workload) bool { return w.Object == addon }) {
			missing = append(missing, addon)
		}
	}
	for _, w := range workloads {
		if w.lacksPods {
			lackingPods = append(lackingPods, w.Object)
		}
	}
	return missing, lackingPods
}

type judgedPod struct {
	corev1.Pod
	verdict
}

// judgeSystemPods reads events only for a pod that has been Pending for a while.
func (r *Reader) judgeSystemPods(ctx context.Context, scope Scope) (judged []judgedPod, err error) {
	pods, err := r.client.Pods(ctx, kube.System, metav1.ListOptions{ResourceVersion: fromCache})
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !scope.has(ownerOf(pod)) })
	var warnings map[types.UID]corev1.Event
	isLate := func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodPending && r.isReady(pod.Spec.NodeName) &&
			r.age(ctx, pod.CreationTimestamp.Time) >= readyGrace
	}
	if slices.ContainsFunc(pods, isLate) {
		warnings, _ = r.lastEvents(ctx, kube.System, "type=Warning") // They only name a cause sooner.
	}
	for _, pod := range pods {
		judged = append(judged, judgedPod{pod, r.judgePod(ctx, pod, warnings[pod.UID])})
	}
	return judged, err
}

// troubled picks the pods in trouble, sorted by owner and node.
// While a node is down, a replica that has nowhere to go is no fault, as long as another one works.
func (r *Reader) troubled(ctx context.Context, pods []judgedPod) (troubled []TroubledPod) {
	works := map[kube.Object]bool{}
	for _, pod := range pods {
		if pod.state == podWorks {
			works[ownerOf(pod.Pod)] = true
		}
	}
	for _, pod := range pods {
		owner := ownerOf(pod.Pod)
		if pod.text == "" || pod.state == PodUnschedulable && r.anyDown && works[owner] {
			continue
		}
		troubled = append(troubled, TroubledPod{
			Owner: owner, Name: pod.Name, Node: pod.Spec.NodeName, UID: pod.UID, HostNetwork: pod.Spec.HostNetwork,
			Age: r.age(ctx, pod.CreationTimestamp.Time), State: pod.state, Text: pod.text,
		})
	}
	slices.SortFunc(troubled, func(a, b TroubledPod) int {
		return cmp.Or(cmp.Compare(a.Owner.String(), b.Owner.String()), cmp.Compare(a.Node, b.Node),
			cmp.Compare(a.Name, b.Name))
	})
	return troubled
}
