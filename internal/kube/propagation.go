package kube

import (
	"cmp"
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KarmadaCluster is the kind that only Karmada's own API serves.
var KarmadaCluster = schema.GroupVersionKind{Group: "cluster.karmada.io", Version: "v1alpha1", Kind: "Cluster"}

// IsKarmada reports whether workloads here are only templates, which run in member clusters.
func (c Catalog) IsKarmada() bool {
	_, served := c.Kinds[KarmadaCluster]
	// The kind comes from an aggregated API server, which may be down while the rest of Karmada works.
	return served || c.Failed[KarmadaCluster.GroupVersion()] != nil
}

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

// Readiness judges a workload in Karmada by what its members report, since its own status adds theirs up.
func (c *Client) Readiness(ctx context.Context, catalog Catalog, live *unstructured.Unstructured) Readiness {
	if !catalog.IsKarmada() || !RunsPods(live) {
		return readinessOf(live)
	}
	bindings := c.Dynamic.Resource(
		schema.GroupVersionResource{Group: "work.karmada.io", Version: "v1alpha2", Resource: "resourcebindings"},
	)
	found, err := bindings.Namespace(live.GetNamespace()).
		Get(ctx, strings.ToLower(live.GetName()+"-"+live.GetKind()), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return Readiness{Unbound: true}
	case err != nil:
		return Readiness{Reason: "its ResourceBinding cannot be read: " + Cause(err)}
	}
	status := As[binding](found.Object).Status
	if scheduled := meta.FindStatusCondition(
		status.Conditions,
		"Scheduled",
	); scheduled != nil &&
		scheduled.Status != metav1.ConditionTrue {
		return Readiness{Reason: "Karmada cannot place it: " + scheduled.Message}
	}
	for _, member := range status.Members {
		if member.Health != "Healthy" {
			return Readiness{Reason: "in the member " + member.Name + ": " + cmp.Or(member.Message, "not healthy")}
		}
	}
	behind := live.GroupVersionKind().Group == "apps" &&
		As[workload](live.Object).Status.ObservedGeneration < live.GetGeneration()
	if behind || !meta.IsStatusConditionTrue(status.Conditions, "FullyApplied") {
		return Readiness{Reason: "it has not reached all of its members"}
	}
	return Readiness{}
}
