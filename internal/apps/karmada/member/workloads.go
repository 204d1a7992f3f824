package member

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// managedLabel is on every object that Karmada has propagated to a member.
const managedLabel = "karmada.io/managed"

// mustStay reports whether a work's object stays in the member even when the workloads are deleted.
func mustStay(manifest metav1.PartialObjectMetadata) bool {
	return workloadDeletion(identity(manifest)).ReasonToKeep() != ""
}

// workloadDeletion is the deletion of an object that Karmada has propagated.
func workloadDeletion(object *unstructured.Unstructured) ownership.Deletion {
	return ownership.Deletion{Live: object, Claim: ownership.Made, InKarmada: true}
}

func identity(manifest metav1.PartialObjectMetadata) *unstructured.Unstructured {
	return kube.Named(manifest.GroupVersionKind(), manifest.Namespace, manifest.Name)
}

// deletable lists the works' objects that delete_workloads applies to.
func deletable(works []unstructured.Unstructured) []*unstructured.Unstructured {
	var all []*unstructured.Unstructured
	for _, object := range works {
		spec := kube.As[work](object.Object).Spec
		if spec.Preserved || slices.ContainsFunc(spec.Workload.Manifests, mustStay) {
			continue
		}
		for _, manifest := range spec.Workload.Manifests {
			if manifest.Name != impersonator {
				all = append(all, identity(manifest))
			}
		}
	}
	return all
}

func sortedTitles(objects []*unstructured.Unstructured) []string {
	var titles []string
	for _, object := range objects {
		titles = append(titles, kube.Title(object))
	}
	slices.Sort(titles)
	return titles
}

// observeWorkloads finds those of the works' objects that are in the member, are Karmada's, and may be deleted.
func observeWorkloads(
	ctx context.Context, member kube.API, works []unstructured.Unstructured,
) ([]ownership.Deletion, error) {
	var deletions []ownership.Deletion
	for _, object := range deletable(works) {
		live, err := member.Get(ctx, object)
		if err != nil {
			return nil, err
		}
		if live == nil || live.GetDeletionTimestamp() != nil || live.GetLabels()[managedLabel] != "true" {
			continue
		}
		deletion := workloadDeletion(live)
		if deletion.ReasonToKeep() == "" {
			deletions = append(deletions, deletion)
		}
	}
	return deletions, nil
}

// planWorkloads deletes the workloads in the member itself, once Karmada has lost its rights there.
// Karmada cannot be left to do it: it may put a finalizer back on a claim's work, and then deletes the claim too.
func planWorkloads(in input) (plan converge.Plan) {
	if len(in.leftovers.workloads) == 0 {
		return plan
	}
	var impacts []converge.Impact
	for _, deletion := range in.leftovers.workloads {
		impacts = append(impacts, converge.Impact{Kind: converge.Delete, Object: kube.Title(deletion.Live)})
	}
	plan.Then(in.m.subject.Step(apply.StepDelete, "delete its workloads", func(ctx context.Context) error {
		var failures []error
		for _, deletion := range in.leftovers.workloads {
			failures = append(failures, deletion.Delete(ctx, in.member.API))
		}
		return errors.Join(failures...)
	}).WithImpact(impacts...))
	return plan
}
