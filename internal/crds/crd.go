// Package crds installs and watches CustomResourceDefinitions, alone and for Helm releases.
package crds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

const (
	kind      = "CustomResourceDefinition"
	waitLimit = 2 * time.Minute
)

// Is reports whether the object is a CRD, of any API version.
func Is(object *unstructured.Unstructured) bool {
	return kube.Is(object, apiextensionsv1.GroupName, kind)
}

// Among returns the CRDs.
func Among(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool { return !Is(object) })
}

func typed(object *unstructured.Unstructured) apiextensionsv1.CustomResourceDefinition {
	return kube.As[apiextensionsv1.CustomResourceDefinition](object.Object)
}

func named(name string) *unstructured.Unstructured {
	return kube.Named(apiextensionsv1.SchemeGroupVersion.WithKind(kind), "", name)
}

// Kinds returns what the CRDs make a cluster serve.
func Kinds(definitions []*unstructured.Unstructured) map[schema.GroupVersionKind]kube.Resource {
	kinds := map[schema.GroupVersionKind]kube.Resource{}
	for _, definition := range definitions {
		spec := typed(definition).Spec
		// A v1beta1 CRD is refused by itself. It can name its version here, and its objects must not be refused too.
		if name, _, _ := unstructured.NestedString(definition.Object, "spec", "version"); name != "" {
			version := apiextensionsv1.CustomResourceDefinitionVersion{Name: name, Served: true}
			spec.Versions = append(spec.Versions, version)
		}
		for _, version := range spec.Versions {
			if version.Served {
				kinds[schema.GroupVersionKind{Group: spec.Group, Version: version.Name, Kind: spec.Names.Kind}] =
					kube.Resource{Plural: spec.Names.Plural, Namespaced: spec.Scope != apiextensionsv1.ClusterScoped}
			}
		}
	}
	return kinds
}

// Install applies the CRDs, and waits until they can be used.
func Install(ctx context.Context, api kube.API, definitions []*unstructured.Unstructured) error {
	// A dry run of all comes first, so that one bad CRD does not leave the set half changed.
	writes := []func(context.Context, kube.API, *unstructured.Unstructured) error{apply.DryRun, apply.Object}
	for _, write := range writes {
		var failures []error
		for _, definition := range definitions {
			if err := write(ctx, api, definition); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", definition.GetName(), err))
			}
		}
		if err := errors.Join(failures...); err != nil {
			return err
		}
	}
	return awaitServed(ctx, api.Client, definitions)
}

// whyUnusable says why a CRD cannot be used, and whether waiting may help.
func whyUnusable(live *unstructured.Unstructured) (why string, final bool) {
	why = "is not Established"
	for _, condition := range typed(live).Status.Conditions {
		switch holds := condition.Status == apiextensionsv1.ConditionTrue; {
		case condition.Type == apiextensionsv1.NamesAccepted && condition.Status == apiextensionsv1.ConditionFalse:
			return "has a name that another CRD holds: " + condition.Message, true
		case condition.Type == apiextensionsv1.Established && holds:
			why = ""
		}
	}
	if live.GetDeletionTimestamp() != nil {
		return "is being deleted", false
	}
	return why, false
}

// awaitServed returns when each CRD is Established, and discovery has each of its served versions.
func awaitServed(ctx context.Context, client *kube.Client, definitions []*unstructured.Unstructured) error {
	collection := client.Dynamic.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	pending := definitions
	return converge.Await(ctx, waitLimit, func(ctx context.Context) error {
		for ; len(pending) > 0; pending = pending[1:] {
			live, err := collection.Get(ctx, pending[0].GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			why, final := whyUnusable(live)
			if final {
				return converge.Final(errors.New(live.GetName() + " " + why))
			}
			if why != "" {
				return errors.New(live.GetName() + " " + why)
			}
		}
		catalog, err := client.Discover()
		for kind := range Kinds(definitions) {
			if _, served := catalog.Kinds[kind]; err == nil && !served {
				return fmt.Errorf("discovery does not serve %s %s", kind.GroupVersion(), kind.Kind)
			}
		}
		return err
	})
}

// UsageOf says whether a CRD has objects. That is unknown when none of its versions can be listed.
func UsageOf(ctx context.Context, client *kube.Client, live *unstructured.Unstructured) ownership.Usage {
	if accepted := typed(live).Status.AcceptedNames; accepted.Plural == "" || accepted.Kind == "" {
		return ownership.Unused
	}
	for kind, resource := range Kinds([]*unstructured.Unstructured{live}) {
		found, err := client.Dynamic.Resource(kind.GroupVersion().WithResource(resource.Plural)).
			List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(found.Items) > 0 {
			return ownership.InUse
		}
		if err == nil {
			return ownership.Unused
		}
	}
	return ownership.UsageUnknown
}

// remove deletes a CRD, and waits until it has gone.
func remove(ctx context.Context, api kube.API, deletion ownership.Deletion) error {
	if err := deletion.Delete(ctx, api); err != nil {
		return err
	}
	return converge.Await(ctx, waitLimit, func(ctx context.Context) error {
		live, err := api.Get(ctx, deletion.Live)
		if live == nil && err == nil {
			return nil
		}
		return errors.Join(err, errors.New("it is still there; one of its objects may have a finalizer"))
	})
}
