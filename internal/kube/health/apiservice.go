package health

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

const whatAPIServices = "APIServices"

// UnavailableAPI is an APIService that does not answer. While there is one, discovery fails, and so does the
// deletion of any namespace.
type UnavailableAPI struct {
	Name, Service, Reason string
}

// apiService has the fields that are read of one. The whole type would bring in the aggregator's module.
type apiService struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Service types.NamespacedName }
	Status   struct{ Conditions []metav1.Condition }
}

func (r *Reader) readAPIServices(ctx context.Context) ([]UnavailableAPI, Unknowns) {
	var unknowns Unknowns
	unavailable := confirm(ctx, r, func() (unavailable []UnavailableAPI, mustLast time.Duration) {
		var list struct{ Items []apiService }
		body, err := r.client.Raw(ctx, "/apis/apiregistration.k8s.io/v1/apiservices")
		if err == nil {
			err = json.Unmarshal([]byte(body), &list)
		}
		unknowns = unknown(whatAPIServices, err)
		mustLast = unknowns.mustLast(r)
		for _, api := range list.Items {
			available := meta.FindStatusCondition(api.Status.Conditions, "Available")
			if available == nil || available.Status == metav1.ConditionTrue {
				continue
			}
			backend, _ := r.readBackend(ctx, api.Spec.Service) // Without it, the condition stands by itself.
			if backend == backendStarting || backend == backendExcused {
				continue
			}
			mustLast = max(mustLast, backend.mustLast(r))
			unavailable = append(unavailable, UnavailableAPI{
				Name: api.Metadata.Name, Service: api.Spec.Service.String(), Reason: available.Reason,
			})
		}
		return unavailable, mustLast
	})
	return unavailable, unknowns
}

func apiServiceFindings(unavailable []UnavailableAPI) (findings []converge.Finding) {
	cause := func(api UnavailableAPI) UnavailableAPI {
		return UnavailableAPI{Service: api.Service, Reason: api.Reason}
	}
	for _, same := range groupBy(unavailable, cause) {
		subject := "APIService " + names(same.items, func(api UnavailableAPI) string { return api.Name })
		findings = append(findings, fault(FindingAPIService, subject, "is unavailable: "+same.key.Reason,
			"bring back what stands behind the Service "+same.key.Service+", or delete the APIService"))
	}
	return findings
}
