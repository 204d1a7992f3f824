package kube

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// The annotations by which Helm knows a release's objects.
const (
	ReleaseNameAnnotation      = "meta.helm.sh/release-name"
	ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// Documents splits YAML or JSON into its documents, whatever byte order mark and line ends it was saved with.
func Documents(text []byte) ([][]byte, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	// The reader knows only "---".
	text = documentEnd.ReplaceAll(versionDirective.ReplaceAll(text, nil), []byte("---"))
	var documents [][]byte
	for reader := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// Objects reads a manifest. It opens lists, and passes over documents that name no kind.
func Objects(text []byte) ([]*unstructured.Unstructured, error) {
	documents, err := Documents(text)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for i, document := range documents {
		found, err := ObjectsOfDocument(document)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// ObjectsOfDocument reads one of the results of Documents.
func ObjectsOfDocument(document []byte) ([]*unstructured.Unstructured, error) {
	var content any
	err := yaml.Unmarshal(document, &content)
	return objectsIn(content), err
}

var (
	versionDirective = regexp.MustCompile(`(?m)^%YAML[ \t].*\n`)
	documentEnd      = regexp.MustCompile(`(?m)^\.\.\.([ \t]+(#.*)?)?$`)
)

func objectsIn(content any) []*unstructured.Unstructured {
	fields, _ := content.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if object.GetKind() == "" {
		return nil
	}
	items, isList := fields["items"].([]any)
	if !isList {
		return []*unstructured.Unstructured{object}
	}
	var objects []*unstructured.Unstructured
	for _, item := range items {
		objects = append(objects, objectsIn(item)...)
	}
	return objects
}

// Declared returns a copy with only what a manifest can ask for.
func Declared(object *unstructured.Unstructured) *unstructured.Unstructured {
	declared := object.DeepCopy()
	dropNulls(declared.Object)
	delete(declared.Object, "status")
	return declared
}

// dropNulls removes what a template left blank, which would otherwise count as a wish to clear the field.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			dropNulls(field)
			if field == nil {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// Title names an object in findings: "Deployment app/web".
func Title(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName())
}

// Is reports whether the object has the kind, in that API group.
func Is(object *unstructured.Unstructured, group, kind string) bool {
	return object.GetKind() == kind && object.GroupVersionKind().Group == group
}

// As reads an object as its Go type. What does not fit is left out, and is for the API to reject.
func As[Typed any](fields map[string]any) Typed {
	var typed Typed
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed)
	return typed
}

// RunsPods reports whether the object is a pod, or makes them.
func RunsPods(object *unstructured.Unstructured) bool {
	switch object.GetKind() {
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet":
		return object.GroupVersionKind().Group == "apps"
	}
	return Is(object, "", "Pod") || Is(object, "batch", "Job")
}

// WithAnnotation returns the declared part of a manifest, with one more annotation.
func WithAnnotation(object *unstructured.Unstructured, key, value string) *unstructured.Unstructured {
	marked := Declared(object)
	// This fails only for malformed metadata, which the API rejects.
	_ = unstructured.SetNestedField(marked.Object, value, "metadata", "annotations", key)
	return marked
}

// Named is an object with nothing but its identity.
func Named(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}
