package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// FieldManager is the name under which Slipway writes fields.
const FieldManager = "slipway"

// API is a client with the catalog of its cluster. It reads objects of any kind.
type API struct {
	Client  *Client
	Catalog Catalog
}

// Collection is where an object of a served kind is read and written.
func (a API) Collection(object *unstructured.Unstructured) dynamic.ResourceInterface {
	kind := object.GroupVersionKind()
	resource := kind.GroupVersion().WithResource(a.Catalog.Kinds[kind].Plural)
	return a.Client.Dynamic.Resource(resource).Namespace(object.GetNamespace())
}

// Get reads the live object. It returns nil only when the API says that there is no such object or kind.
func (a API) Get(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !a.Catalog.Serves(object) || object.GetName() == "" {
		return nil, a.Catalog.CheckDiscovered(object)
	}
	live, err := a.Collection(object).Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

// List lists the objects of a kind in a namespace. There are none of a kind that is not served.
func (a API) List(
	ctx context.Context, kind schema.GroupVersionKind, namespace string,
) ([]unstructured.Unstructured, error) {
	shape := Named(kind, namespace, "")
	if !a.Catalog.Serves(shape) {
		return nil, a.Catalog.CheckDiscovered(shape)
	}
	return List[unstructured.Unstructured](ctx, a.Collection(shape).List, metav1.ListOptions{})
}
