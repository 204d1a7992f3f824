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

// mustStay reports whether a work's object stays in the member even when the workloads are deleted.
func mustStay(object unstructured.Unstructured) bool {
	manifests := kube.As[work](object.Object).Spec.Workload.Manifests
	return slices.ContainsFunc(manifests, func(manifest metav1.PartialObjectMetadata) bool {
		return ownership.Deletion{Live: identity(manifest), Claim: ownership.Made, InKarmada: true}.ReasonToKeep() != ""
	})
}

func identity(manifest metav1.PartialObjectMetadata) *unstructured.Unstructured {
	return kube.Named(manifest.GroupVersionKind(), manifest.Namespace, manifest.Name)
}

// deletable lists the objects that the works would take along, sorted.
func deletable(works []unstructured.Unstructured) []string {
	var all []string
	for _, object := range works {
		spec := kube.As[work](object.Object).Spec
		for _, manifest := range spec.Workload.Manifests {
			if !spec.Preserved && !mustStay(object) && manifest.Name != impersonator {
				all = append(all, kube.Title(identity(manifest)))
			}
		}
	}
	slices.Sort(all)
	return all
}

// unjoin deletes the Cluster, and waits until it has gone.
// With keepAll it leaves the member's workloads where they are.
//
// It takes the finalizers off the works to keep, and does not use Karmada's preserveResourcesOnDeletion.
// That would strip Karmada's labels from the objects, which a later join could then not take on again.
func (m *Member) unjoin(ctx context.Context, o Observed, keepAll bool) error {
	api := o.hub.API
	if o.own.DeletionTimestamp == nil {
		_, err := m.detachWorks(ctx, api, keepAll)
		// The agent's role is in the namespace that goes first, and it needs that role to let the works go.
		holdErr := m.patchAgentRole(ctx, api, `{"metadata":{"finalizers":["slipway/unjoin"]}}`)
		if err := errors.Join(err, holdErr); err != nil {
			return err
		}
		observed := m.object()
		observed.SetUID(o.own.UID)
		if err := ownership.OfRegistration(observed).Delete(ctx, api); err != nil {
			return err
		}
	}
	return converge.Await(ctx, m.spec.WaitLimit, func(ctx context.Context) error {
		if left, err := m.detachWorks(ctx, api, keepAll); err != nil || left > 0 {
			waiting := fmt.Errorf("%d works in %s have not been removed from the member", left, m.executionSpace())
			return errors.Join(err, waiting)
		}
		if err := m.patchAgentRole(ctx, api, kube.NoFinalizers); err != nil {
			return err
		}
		if live, err := api.Get(ctx, m.object()); err != nil || live != nil {
			return errors.Join(err, errors.New("karmada-controller-manager has not let the Cluster go"))
		}
		return nil
	})
}

// detachWorks takes the finalizers off the works whose objects stay, and returns how many works there are.
// Karmada deletes from the member only what still has its finalizer.
func (m *Member) detachWorks(ctx context.Context, api kube.API, keepAll bool) (int, error) {
	works, err := api.List(ctx, workKind, m.executionSpace())
	for _, work := range works {
		if work.GetFinalizers() != nil && (keepAll || mustStay(work)) {
			err = errors.Join(err, apply.Merge(ctx, api, &work, kube.NoFinalizers))
		}
	}
	return len(works), err
}

func (m *Member) patchAgentRole(ctx context.Context, api kube.API, patch string) (err error) {
	for _, kind := range []string{"Role", "RoleBinding"} {
		role := kube.Named(rbacv1.SchemeGroupVersion.WithKind(kind), m.executionSpace(), "slipway:agent:"+m.spec.Name)
		err = errors.Join(err, apply.Merge(ctx, api, role, patch))
	}
	return err
}
