package karmada

import (
	"context"
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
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

// spared reports whether a work's object stays in the member even when the workloads are deleted.
// Claims and volumes hold data, and a namespace or a CRD would take others' objects along.
func spared(object unstructured.Unstructured) bool {
	kinds := []string{
		"Namespace",
		"CustomResourceDefinition",
		"PersistentVolumeClaim",
		"PersistentVolume",
		"VolumeSnapshot",
		"VolumeSnapshotContent",
	}
	return slices.ContainsFunc(
		kube.As[work](object.Object).Spec.Workload.Manifests,
		func(m metav1.PartialObjectMetadata) bool {
			return slices.Contains(kinds, m.Kind)
		},
	)
}

// deletable lists the objects that the works would take along, sorted.
func deletable(works []unstructured.Unstructured) []string {
	var all []string
	for _, object := range works {
		spec := kube.As[work](object.Object).Spec
		for _, manifest := range spec.Workload.Manifests {
			if !spec.Preserved && !spared(object) && manifest.Name != impersonator {
				all = append(
					all,
					kube.Title(kube.Named(manifest.GroupVersionKind(), manifest.Namespace, manifest.Name)),
				)
			}
		}
	}
	slices.Sort(all)
	return all
}

// unjoin deletes the Cluster, and waits until it has gone. With keepAll it leaves the member's workloads where they are.
//
// It takes the finalizers off the works to keep, and does not use Karmada's preserveResourcesOnDeletion.
// That would strip Karmada's labels from the objects, which a later join could then not take on again.
func (m *Member) unjoin(ctx context.Context, s sides, keepAll bool) error {
	client, catalog := s.karmada.Client, s.karmada.Catalog
	// The agent's role is in the namespace that goes first, and it needs that role to let the works go.
	holdRole := func(ctx context.Context, patch string) (err error) {
		for _, kind := range []string{"Role", "RoleBinding"} {
			err = errors.Join(
				err,
				client.Amend(
					ctx,
					catalog,
					kube.Named(
						rbacv1.SchemeGroupVersion.WithKind(kind),
						m.executionSpace(),
						"slipway:agent:"+m.spec.Name,
					),
					patch,
				),
			)
		}
		return err
	}
	// Karmada deletes from the member only what still has its finalizer.
	spare := func(ctx context.Context) (left int, err error) {
		works, err := client.All(ctx, catalog, workKind, m.executionSpace())
		for _, work := range works {
			if work.GetFinalizers() != nil && (keepAll || spared(work)) {
				err = errors.Join(err, client.Amend(ctx, catalog, &work, kube.NoFinalizers))
			}
		}
		return len(works), err
	}
	if s.own.DeletionTimestamp == nil {
		_, err := spare(ctx)
		if err = errors.Join(err, holdRole(ctx, `{"metadata":{"finalizers":["slipway/unjoin"]}}`)); err != nil {
			return err
		}
		if err := client.Collection(catalog, m.object()).
			Delete(ctx, m.spec.Name, metav1.DeleteOptions{}); err != nil &&
			!apierrors.IsNotFound(err) {
			return err
		}
	}
	return converge.Await(ctx, m.spec.WaitLimit, func(ctx context.Context) error {
		if left, err := spare(ctx); err != nil || left > 0 {
			return errors.Join(
				err,
				fmt.Errorf("%d works in %s have not been removed from the member", left, m.executionSpace()),
			)
		}
		if err := holdRole(ctx, kube.NoFinalizers); err != nil {
			return err
		}
		if live, err := client.Live(ctx, catalog, m.object()); err != nil || live != nil {
			return errors.Join(err, errors.New("karmada-controller-manager has not let the Cluster go"))
		}
		return nil
	})
}
