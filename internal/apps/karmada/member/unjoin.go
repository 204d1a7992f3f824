package member

import (
	"context"
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

var workKind = schema.GroupVersionKind{Group: "work.karmada.io", Version: "v1alpha1", Kind: "Work"}

type work struct {
	Spec struct {
		Preserved bool `json:"preserveResourcesOnDeletion"`
		Workload  struct {
			Manifests []metav1.PartialObjectMetadata `json:"manifests"`
		} `json:"workload"`
	} `json:"spec"`
}

func (m *Member) executionSpace() string { return "karmada-es-" + m.spec.Name }

// unjoin deletes the Cluster, and waits until it has gone.
// It leaves the member's objects where they are.
//
// It takes the finalizers off the works, and does not use Karmada's preserveResourcesOnDeletion.
// That would strip Karmada's labels from the objects, which a later join could then not take on again.
func (in input) unjoin(ctx context.Context) error {
	m, api := in.m, in.hub.API
	if in.own.DeletionTimestamp == nil {
		if _, err := m.detachWorks(ctx, api); err != nil {
			return err
		}
		observed := m.object()
		observed.SetUID(in.own.UID)
		if err := ownership.OfRegistration(observed).Delete(ctx, api); err != nil {
			return err
		}
	}
	return converge.Await(ctx, m.spec.WaitLimit, func(ctx context.Context) error {
		if left, err := m.detachWorks(ctx, api); err != nil || left > 0 {
			waiting := fmt.Errorf("%d works in %s have not been removed from the member", left, m.executionSpace())
			return errors.Join(err, waiting)
		}
		if err := m.releaseAgentRole(ctx, api); err != nil {
			return err
		}
		if live, err := api.Get(ctx, m.object()); err != nil || live != nil {
			return errors.Join(err, errors.New("karmada-controller-manager has not let the Cluster go"))
		}
		return nil
	})
}

// detachWorks takes the finalizers off the works, and returns how many there are.
// Karmada deletes from the member only what still has its finalizer.
func (m *Member) detachWorks(ctx context.Context, api kube.API) (int, error) {
	works, err := api.List(ctx, workKind, m.executionSpace())
	for _, work := range works {
		if work.GetFinalizers() != nil {
			err = errors.Join(err, apply.RemoveFinalizers(ctx, api, &work))
		}
	}
	return len(works), err
}

// unjoinFinalizer is on the agent's Role and RoleBinding if an earlier provider's unjoin was interrupted.
// It would keep the execution space, and with that the Cluster, from going.
const unjoinFinalizer = "slipway/unjoin"

func (m *Member) releaseAgentRole(ctx context.Context, api kube.API) (err error) {
	for _, kind := range []string{"Role", "RoleBinding"} {
		role := kube.Named(rbacv1.SchemeGroupVersion.WithKind(kind), m.executionSpace(), "slipway:agent:"+m.spec.Name)
		err = errors.Join(err, apply.RemoveFinalizers(ctx, api, role))
	}
	return err
}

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
	plan.Then(in.m.subject.Step(apply.StepDelete, "delete its workloads", func(ctx context.Context) error {
		var failures []error
		for _, deletion := range in.leftovers.workloads {
			failures = append(failures, deletion.Delete(ctx, in.member.API))
		}
		return errors.Join(failures...)
	}))
	return plan
}
