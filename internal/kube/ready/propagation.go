package ready

import (
	"cmp"
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

type binding struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		Members    []struct {
			Name    string `json:"clusterName"`
			Health  string `json:"health"`
			Message string `json:"appliedMessage"`
		} `json:"aggregatedStatus"`
	} `json:"status"`
}

var bindingsResource = schema.GroupVersionResource{
	Group: "work.karmada.io", Version: "v1alpha2", Resource: "resourcebindings",
}

// BindingName names the ResourceBinding by which Karmada places an object in its members.
func BindingName(object *unstructured.Unstructured) string {
	return strings.ToLower(object.GetName() + "-" + object.GetKind())
}

// statusInMembers judges a workload in Karmada by what each member reports, since its own status adds theirs up.
func statusInMembers(ctx context.Context, client *kube.Client, live *unstructured.Unstructured) Status {
	bindings := client.Dynamic.Resource(bindingsResource).Namespace(live.GetNamespace())
	found, err := bindings.Get(ctx, BindingName(live), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return Status{Unbound: true}
	case err != nil:
		return Status{Reason: "its ResourceBinding cannot be read: " + kube.Cause(err)}
	}
	status := kube.As[binding](found.Object).Status
	scheduled := meta.FindStatusCondition(status.Conditions, "Scheduled")
	if scheduled != nil && scheduled.Status != metav1.ConditionTrue {
		return Status{Reason: "Karmada cannot place it: " + scheduled.Message}
	}
	for _, member := range status.Members {
		if member.Health != "Healthy" {
			return Status{Reason: "in the member " + member.Name + ": " + cmp.Or(member.Message, "not healthy")}
		}
	}
	behind := live.GroupVersionKind().Group == "apps" &&
		kube.As[workload](live.Object).Status.ObservedGeneration < live.GetGeneration()
	if behind || !meta.IsStatusConditionTrue(status.Conditions, "FullyApplied") {
		return Status{Reason: "it has not reached all of its members"}
	}
	return Status{}
}
