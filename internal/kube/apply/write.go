package apply

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

var dryRun = []string{metav1.DryRunAll}

// Object makes a live object what its manifest says, by a server-side apply.
func Object(ctx context.Context, api kube.API, object *unstructured.Unstructured) error {
	_, err := serverSide(ctx, api, object, nil)
	return err
}

// DryRun returns the error that Object would, and changes nothing.
func DryRun(ctx context.Context, api kube.API, object *unstructured.Unstructured) error {
	_, err := serverSide(ctx, api, object, dryRun)
	return err
}

func serverSide(
	ctx context.Context, api kube.API, object *unstructured.Unstructured, dryRun []string,
) (*unstructured.Unstructured, error) {
	if !api.Catalog.Serves(object) {
		why, _ := api.Catalog.Unserved(object)
		return nil, errors.New(why)
	}
	options := metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true, DryRun: dryRun}
	return api.Collection(object).Apply(ctx, object.GetName(), kube.Declared(object), options)
}

// Repair makes a missing object, or else changes just the fields that differ. It leaves the ignored ones alone,
// which Object would not. It replaces an object whose immutable fields differ.
func (d Difference) Repair(ctx context.Context, api kube.API) error {
	if d.Live == nil {
		_, err := create(ctx, api, d.Wanted, nil)
		return err
	}
	if d.NeedsReplacement() {
		return d.replace(ctx, api)
	}
	_, err := patch(ctx, api, d.Wanted, d.Changes, nil)
	return err
}

// RemoveAdditions takes out what people have added to an object, which Object keeps.
func RemoveAdditions(ctx context.Context, api kube.API, object *unstructured.Unstructured, ignored ...string) error {
	differences, err := Diff(ctx, api, []*unstructured.Unstructured{object})
	if err != nil {
		return err
	}
	if left := differences[0].Ignoring(ignored...); len(left.Changes) > 0 {
		return left.Repair(ctx, api)
	}
	return nil
}

// Metadata is a change of labels and annotations. A nil value removes its key.
type Metadata struct {
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

// SetMetadata changes those keys of a live object, and nothing else. An object that is missing is no error.
func SetMetadata(ctx context.Context, api kube.API, object *unstructured.Unstructured, change Metadata) error {
	encoded, err := json.Marshal(map[string]Metadata{"metadata": change})
	if err != nil {
		return err
	}
	return Merge(ctx, api, object, string(encoded))
}

// Merge lays a JSON merge patch over a live object. An object that is missing is no error.
func Merge(ctx context.Context, api kube.API, object *unstructured.Unstructured, patch string) error {
	options := metav1.PatchOptions{FieldManager: kube.FieldManager}
	_, err := api.Collection(object).Patch(ctx, object.GetName(), types.MergePatchType, []byte(patch), options)
	return ctrlclient.IgnoreNotFound(err)
}

// RemoveFinalizers lets an object go. One that is missing is no error.
func RemoveFinalizers(ctx context.Context, api kube.API, object *unstructured.Unstructured) error {
	return Merge(ctx, api, object, `{"metadata":{"finalizers":null}}`)
}

// Namespace makes a namespace, unless it exists.
func Namespace(ctx context.Context, client *kube.Client, namespace corev1.Namespace) error {
	options := metav1.CreateOptions{FieldManager: kube.FieldManager}
	_, err := client.CoreV1().Namespaces().Create(ctx, &namespace, options)
	return ctrlclient.IgnoreAlreadyExists(err)
}

func create(
	ctx context.Context, api kube.API, object *unstructured.Unstructured, dryRun []string,
) (*unstructured.Unstructured, error) {
	options := metav1.CreateOptions{FieldManager: kube.FieldManager, DryRun: dryRun}
	return api.Collection(object).Create(ctx, object, options)
}

func patch(
	ctx context.Context, api kube.API, object *unstructured.Unstructured, changes []Change, dryRun []string,
) (*unstructured.Unstructured, error) {
	encoded, err := json.Marshal(changes)
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: kube.FieldManager, DryRun: dryRun}
	return api.Collection(object).Patch(ctx, object.GetName(), types.JSONPatchType, encoded, options)
}
