package health

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// backendState says whether anything stands behind a Service.
type backendState int

const (
	// backendServes is also the state of what has no endpoints to check, such as an external name.
	backendServes backendState = iota
	backendMissing
	// backendEmpty has no pod at all, and backendUnready has pods, none of which is an endpoint.
	backendEmpty
	backendUnready
	// backendStarting has a pod that is just starting, and backendExcused has pods only on nodes that are down.
	backendStarting
	backendExcused
)

// readBackend reads the Service's pods only if it has no ready endpoint.
func (r *Reader) readBackend(ctx context.Context, name types.NamespacedName) (backendState, error) {
	var service *corev1.Service
	var endpoints []discoveryv1.EndpointSlice
	var serviceErr, endpointsErr error
	together(
		func() {
			service, serviceErr = r.client.CoreV1().Services(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		},
		func() {
			endpoints, endpointsErr = kube.List[discoveryv1.EndpointSlice](ctx,
				r.client.DiscoveryV1().EndpointSlices(name.Namespace).List,
				metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + name.Name})
		},
	)
	switch {
	case apierrors.IsNotFound(serviceErr):
		return backendMissing, nil
	case serviceErr == nil && service.Spec.Type == corev1.ServiceTypeExternalName:
		return backendServes, nil
	case serviceErr != nil || endpointsErr != nil:
		return backendServes, cmp.Or(serviceErr, endpointsErr)
	case slices.ContainsFunc(endpoints, hasReadyEndpoint):
		return backendServes, nil
	case len(service.Spec.Selector) == 0:
		return backendEmpty, nil
	}
	selection := metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()}
	pods, err := r.client.Pods(ctx, name.Namespace, selection)
	if err != nil {
		return backendServes, err
	}
	return r.judgeBackendPods(ctx, pods), nil
}

func hasReadyEndpoint(slice discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(endpoint discoveryv1.Endpoint) bool {
		return endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
	})
}

func (r *Reader) judgeBackendPods(ctx context.Context, pods []corev1.Pod) backendState {
	state := backendEmpty
	for _, pod := range pods {
		switch r.judgePod(ctx, pod, corev1.Event{}).state {
		case podStarting:
			return backendStarting
		case podLeaving:
		case podExcused:
			if state == backendEmpty {
				state = backendExcused
			}
		default:
			state = backendUnready
		}
	}
	return state
}

// fault is empty for a Service that serves, or is about to.
func (s backendState) fault(service types.NamespacedName) string {
	switch s {
	case backendServes, backendStarting:
		return ""
	case backendMissing:
		return "the Service " + service.String() + " does not exist"
	}
	return "the Service " + service.String() + " has no ready endpoint"
}

// mustLast is how long a failed call to such a Service must go on failing. One that has pods may be catching up.
func (s backendState) mustLast(r *Reader) time.Duration {
	if s == backendMissing || s == backendEmpty {
		return r.glance()
	}
	return r.patience
}
