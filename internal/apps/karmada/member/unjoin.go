package member

import (
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
