package health

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// dryRunsAtOnce bounds the load on webhooks.
const dryRunsAtOnce = 16

// Admission is what keeps requests from being admitted that should be.
// A policy that denies a sample is at work. One that denies the pods of a system workload is a fault.
type Admission struct {
	Webhooks []BrokenWebhook `json:",omitempty"`
	Denials  []Denial        `json:",omitempty"`
}

// BrokenWebhook is one that cannot be called, and so rejects all that it guards.
type BrokenWebhook struct {
	Name string
	// Configuration is zero when the user may not list webhooks.
	Configuration kube.Object
	Cause         string
	GuardsPods    bool
}

// Denial is a system workload whose next pod would not be admitted.
type Denial struct {
	Workload kube.Object
	Cause    string
}

// admissionView is one look at admission.
type admissionView struct {
	webhooks []webhook
	backends map[types.NamespacedName]backendState
	// failedCalls holds the cause by the webhook's name.
	failedCalls map[string]string
	// stoppedPod holds the names of the webhooks at which a pod's dry run failed.
	stoppedPod map[string]bool
	denials    []Denial
	unknowns   Unknowns
}

func (r *Reader) readAdmission(ctx context.Context, scope Scope) (Admission, Unknowns) {
	var unknowns Unknowns
	admission := confirm(ctx, r, func() (Admission, time.Duration) {
		view := r.lookAtAdmission(ctx, scope)
		unknowns = view.unknowns
		broken, mustLast := view.brokenWebhooks(r)
		if len(view.denials) > 0 {
			mustLast = max(mustLast, r.glance())
		}
		return Admission{Webhooks: broken, Denials: view.denials}, max(mustLast, unknowns.mustLast(r))
	})
	return admission, unknowns
}

// lookAtAdmission makes dry runs of a plain pod, of each system workload's next pod, and of a request for each webhook.
// It also reads the webhooks' Services, for those that no dry run reaches.
func (r *Reader) lookAtAdmission(ctx context.Context, scope Scope) admissionView {
	view := admissionView{failedCalls: map[string]string{}, stoppedPod: map[string]bool{}}
	var workloads []workload
	var webhooksErr, backendsErr error
	together(
		func() { view.webhooks, webhooksErr = r.listWebhooks(ctx) },
		func() { workloads, _ = r.listWorkloads(ctx, scope) }, // readSystem reports the failure.
	)
	workloads = slices.DeleteFunc(workloads, func(w workload) bool { return !w.wantsPods })
	image := sampleImage(workloads)
	var ofPlainPod outcome
	var ofWebhooks []outcome
	ofWorkloads := make([]outcome, len(workloads))
	together(
		func() { view.backends, backendsErr = r.readBackends(ctx, view.webhooks) },
		func() { ofPlainPod = r.tryCreate(ctx, samples(metav1.NamespaceDefault, image, nil)[0], "") },
		func() { ofWebhooks = r.tryWebhooks(ctx, view.webhooks, image) },
		func() {
			converge.ForEach(dryRunsAtOnce, workloads, func(i int, w workload) {
				ofWorkloads[i] = r.tryNextPod(ctx, w)
			})
		},
	)
	for i, result := range ofWorkloads {
		if result.denial != "" {
			view.denials = append(view.denials, Denial{Workload: workloads[i].Object, Cause: result.denial})
		}
	}
	var notMade error
	ofPods := slices.Concat([]outcome{ofPlainPod}, ofWorkloads)
	for i, result := range slices.Concat(ofPods, ofWebhooks) {
		notMade = cmp.Or(notMade, result.notMade)
		if name := result.webhook; name != "" {
			view.failedCalls[name] = cmp.Or(view.failedCalls[name], result.cause)
			view.stoppedPod[name] = view.stoppedPod[name] || i < len(ofPods)
		}
	}
	view.unknowns = slices.Concat(unknown("webhooks", cmp.Or(webhooksErr, backendsErr)), unknown("admission", notMade))
	return view
}

func (r *Reader) readBackends(ctx context.Context, webhooks []webhook) (map[types.NamespacedName]backendState, error) {
	var services []types.NamespacedName
	for _, w := range webhooks {
		if w.service.Name != "" && !slices.Contains(services, w.service) {
			services = append(services, w.service)
		}
	}
	states, failures := make([]backendState, len(services)), make([]error, len(services))
	converge.ForEach(dryRunsAtOnce, services, func(i int, service types.NamespacedName) {
		states[i], failures[i] = r.readBackend(ctx, service)
	})
	backends := map[types.NamespacedName]backendState{}
	for i, service := range services {
		backends[service] = states[i]
	}
	return backends, cmp.Or(failures...)
}

// tryWebhooks sends each webhook one request that it guards, if there is a sample or an object for that.
func (r *Reader) tryWebhooks(ctx context.Context, webhooks []webhook, image string) []outcome {
	namespaces := sync.OnceValues(func() ([]corev1.Namespace, error) {
		options := metav1.ListOptions{ResourceVersion: fromCache}
		return kube.List[corev1.Namespace](ctx, r.client.CoreV1().Namespaces().List, options)
	})
	outcomes := make([]outcome, len(webhooks))
	converge.ForEach(dryRunsAtOnce, webhooks, func(i int, w webhook) {
		all, err := namespaces()
		if err != nil {
			outcomes[i].notMade = err
			return
		}
		guarded := guardedNamespaces(w, all)
		if len(guarded) > 0 {
			if s, found := sampleFor(w, guarded[0], image); found {
				outcomes[i] = r.tryCreate(ctx, s, "")
				return
			}
		}
		outcomes[i] = r.tryUpdate(ctx, w, func(namespace string) bool { return slices.Contains(guarded, namespace) })
	})
	return outcomes
}

// guardedNamespaces lists, in order, the active namespaces that the webhook selects.
func guardedNamespaces(w webhook, all []corev1.Namespace) (guarded []string) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(w.namespaces, &metav1.LabelSelector{}))
	for _, namespace := range all {
		if err == nil && namespace.DeletionTimestamp == nil && selector.Matches(labels.Set(namespace.Labels)) {
			guarded = append(guarded, namespace.Name)
		}
	}
	slices.Sort(guarded)
	return guarded
}

// brokenWebhooks also says how long they must stay so.
// A webhook whose pods are on nodes that are down counts only if it keeps pods from being made.
func (v admissionView) brokenWebhooks(r *Reader) (broken []BrokenWebhook, mustLast time.Duration) {
	webhooks := slices.Clone(v.webhooks)
	for _, name := range slices.Sorted(maps.Keys(v.failedCalls)) {
		if !slices.ContainsFunc(webhooks, func(w webhook) bool { return w.name == name }) {
			webhooks = append(webhooks, webhook{name: name})
		}
	}
	for _, w := range webhooks {
		backend := v.backends[w.service]
		cause := backend.fault(w.service)
		if cause == "" && !v.namesakeIsDown(w) {
			cause = v.failedCalls[w.name]
		}
		if cause == "" || backend == backendStarting || backend == backendExcused && !v.stoppedPod[w.name] {
			continue
		}
		mustLast = max(mustLast, backend.mustLast(r))
		broken = append(broken, BrokenWebhook{
			Name: w.name, Configuration: w.configuration, Cause: cause,
			GuardsPods: v.stoppedPod[w.name] || w.guards(admissionv1.Create, "", podResource.Resource),
		})
	}
	return broken, mustLast
}

// namesakeIsDown reports whether another webhook explains a failed call, since the error gives only the name.
func (v admissionView) namesakeIsDown(w webhook) bool {
	return slices.ContainsFunc(v.webhooks, func(other webhook) bool {
		return other.name == w.name && v.backends[other.service] != backendServes
	})
}

func (a Admission) blocksPods() bool {
	return len(a.Denials) > 0 || slices.ContainsFunc(a.Webhooks, func(w BrokenWebhook) bool { return w.GuardsPods })
}

func (a Admission) findings(explained Explained) (findings []converge.Finding) {
	for _, same := range groupBy(a.Webhooks, func(w BrokenWebhook) string { return w.Cause }) {
		subject := "webhook " + names(same.items, func(w BrokenWebhook) string { return w.Name })
		if same.items[0].Configuration.Name != "" {
			subject += " of " + names(same.items, func(w BrokenWebhook) string { return w.Configuration.String() })
		}
		findings = append(findings, fault(FindingAdmission, subject, "rejects all that it guards: "+same.key,
			"bring the webhook's server back, or delete its configuration"))
	}
	denials := slices.DeleteFunc(slices.Clone(a.Denials), func(d Denial) bool {
		return slices.Contains(explained.Workloads, d.Workload)
	})
	for _, same := range groupBy(denials, func(d Denial) string { return d.Cause }) {
		subject := names(same.items, func(d Denial) string { return d.Workload.String() })
		findings = append(findings, fault(FindingAdmission, subject, "new pods are not admitted: "+same.key,
			"exempt the pods of kube-system"))
	}
	return findings
}
