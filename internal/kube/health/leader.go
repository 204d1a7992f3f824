package health

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// The components that elect a leader. Each has a Lease of its own name in kube-system.
const (
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// leaseDuration is the components' default. A leader renews its Lease every two seconds.
const leaseDuration = 15 * time.Second

// readLeaders lists the components that have no leader.
func (r *Reader) readLeaders(ctx context.Context) (leaderless []string, unknowns Unknowns) {
	components := []string{ControllerManager, Scheduler}
	leads, failures := make([]bool, len(components)), make([]error, len(components))
	converge.ForEach(0, components, func(i int, component string) { leads[i], failures[i] = r.leads(ctx, component) })
	for i, component := range components {
		if !leads[i] && failures[i] == nil {
			leaderless = append(leaderless, component)
		}
	}
	return leaderless, unknown("leaders", cmp.Or(failures...))
}

// leads takes a Lease for renewed if its time is fresh, or else if it changes: the leader's clock may be wrong.
// It watches for as long as a component that has just started needs to take the Lease over.
func (r *Reader) leads(ctx context.Context, component string) (leads bool, err error) {
	var first *time.Time
	leads = confirm(ctx, r, func() (bool, time.Duration) {
		var renewed time.Time
		renewed, err = r.renewTime(ctx, component)
		switch {
		// A hosted cluster may keep its Leases out of sight.
		case apierrors.IsNotFound(err):
			err = nil
			return true, 0
		case err != nil:
			return false, unknown("", err).mustLast(r)
		case r.age(ctx, renewed).Abs() < leaseDuration:
			return true, 0
		case first != nil && !renewed.Equal(*first):
			return true, 0
		case first == nil && r.ignoresLease(ctx, component):
			return true, 0
		}
		first = &renewed
		return false, r.patience * 3 / 2
	})
	return leads, err
}

func (r *Reader) renewTime(ctx context.Context, component string) (time.Time, error) {
	lease, err := r.client.CoordinationV1().Leases(kube.System).Get(ctx, component, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return time.Time{}, err
	}
	return lease.Spec.RenewTime.Time, nil
}

// ignoresLease reports whether the component's flags show that its Lease is left from earlier settings.
func (r *Reader) ignoresLease(ctx context.Context, component string) bool {
	// Without the pods, the Lease stands by itself.
	pods, _ := r.client.Pods(ctx, kube.System, metav1.ListOptions{LabelSelector: "component=" + component})
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
			return kube.IgnoresLease(slices.Concat(container.Command, container.Args))
		})
	})
}

func leaderFinding(component string) converge.Finding {
	effect := "no pod is scheduled"
	if component == ControllerManager {
		effect = "no controller runs"
	}
	return fault(FindingLeader, component, "has no leader, so "+effect+": its Lease is not renewed",
		"see its log, the holder of the Lease kube-system/"+component+", and the ClusterRoleBinding system:"+component)
}
