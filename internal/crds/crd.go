// Package crds installs and watches CustomResourceDefinitions, alone and for Helm releases.
package crds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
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

func collection(client *kube.Client) dynamic.ResourceInterface {
	return client.Dynamic.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
}

// Kinds returns what the CRDs make a cluster serve.
func Kinds(definitions []*unstructured.Unstructured) map[schema.GroupVersionKind]kube.Resource {
	kinds := map[schema.GroupVersionKind]kube.Resource{}
	for _, definition := range definitions {
		spec := typed(definition).Spec
		// apiextensions.k8s.io/v1beta1 can name its one version by itself.
		if only, _, _ := unstructured.NestedString(definition.Object, "spec", "version"); only != "" {
			spec.Versions = append(
				spec.Versions,
				apiextensionsv1.CustomResourceDefinitionVersion{Name: only, Served: true},
			)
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

// CheckStored refuses to drop a version in which objects may still be stored. Live is nil for a new CRD.
func CheckStored(wanted, live *unstructured.Unstructured) []converge.Finding {
	if live == nil {
		return nil
	}
	var refusals []converge.Finding
	versions := typed(wanted).Spec.Versions
	for _, stored := range typed(live).Status.StoredVersions {
		if !slices.ContainsFunc(
			versions,
			func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == stored },
		) {
			refusals = append(refusals, converge.Finding{
				Subject: kube.Title(
					wanted,
				),
				Severity: converge.Refusal,
				Text:     "would lose the version " + stored + ", which is still stored",
				Next:     "keep that version until its objects have been rewritten in another, and it has been taken out of status.storedVersions",
			})
		}
	}
	return refusals
}

// Install applies the CRDs on the server's side, and waits until they can be used.
func Install(ctx context.Context, client *kube.Client, definitions []*unstructured.Unstructured) error {
	// A dry run of all first, so that one bad CRD does not leave the set half changed.
	for _, dryRun := range [][]string{{metav1.DryRunAll}, nil} {
		var failures []error
		for _, definition := range definitions {
			options := metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true, DryRun: dryRun}
			if _, err := collection(
				client,
			).Apply(ctx, definition.GetName(), kube.Declared(definition), options); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", definition.GetName(), err))
			}
		}
		if err := errors.Join(failures...); err != nil {
			return err
		}
	}
	return AwaitServed(ctx, client, definitions)
}

// unestablished says why a CRD cannot be used, and whether waiting may help.
func unestablished(live *unstructured.Unstructured) (why string, final bool) {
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

// AwaitServed returns when each CRD is Established, and discovery has each of its served versions.
func AwaitServed(ctx context.Context, client *kube.Client, definitions []*unstructured.Unstructured) error {
	pending := definitions
	return converge.Await(ctx, waitLimit, func(ctx context.Context) error {
		for ; len(pending) > 0; pending = pending[1:] {
			live, err := collection(client).Get(ctx, pending[0].GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			if why, final := unestablished(live); final {
				return converge.Final(errors.New(live.GetName() + " " + why))
			} else if why != "" {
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
func UsageOf(ctx context.Context, client *kube.Client, live *unstructured.Unstructured) kube.Usage {
	if accepted := typed(live).Status.AcceptedNames; accepted.Plural == "" || accepted.Kind == "" {
		return kube.Unused
	}
	for kind, resource := range Kinds([]*unstructured.Unstructured{live}) {
		found, err := client.Dynamic.Resource(kind.GroupVersion().WithResource(resource.Plural)).
			List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(found.Items) > 0 {
			return kube.InUse
		}
		if err == nil {
			return kube.Unused
		}
	}
	return kube.UsageUnknown
}

func remove(ctx context.Context, client *kube.Client, catalog kube.Catalog, live *unstructured.Unstructured) error {
	name := live.GetName()
	if err := client.DeleteLive(ctx, catalog, live); err != nil {
		return err
	}
	return converge.Await(ctx, waitLimit, func(ctx context.Context) error {
		_, err := collection(client).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(err, errors.New("it is still there; one of its objects may have a finalizer"))
	})
}
