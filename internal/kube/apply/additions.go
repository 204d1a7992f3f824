package apply

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-openapi/jsonpointer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// additions finds what people have added to a spec with kubectl, such as a variable. A dry run of the manifest keeps
// those, as it keeps what controllers inject. The record of who wrote each field tells the two apart.
func additions(ctx context.Context, api kube.API, declared, live *unstructured.Unstructured) []Change {
	added := undeclared(writtenByKubectl(live), declared, live)
	if len(added) == 0 {
		return nil
	}
	// Whoever creates an object also owns its defaults, which come straight back.
	after, err := patch(ctx, api, live, removals(added, live), dryRun)
	if err != nil {
		return nil
	}
	return removals(slices.DeleteFunc(added, func(path fieldpath.Path) bool { return locate(after, path) != "" }), live)
}

func writtenByKubectl(live *unstructured.Unstructured) *fieldpath.Set {
	return managedFields(live, func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "kubectl")
	})
}

// managedFields returns the fields of the managers that match.
func managedFields(live *unstructured.Unstructured, matches func(metav1.ManagedFieldsEntry) bool) *fieldpath.Set {
	all := fieldpath.NewSet()
	for _, entry := range live.GetManagedFields() {
		var fields fieldpath.Set
		if matches(entry) && entry.FieldsV1 != nil &&
			fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) == nil {
			all = all.Union(&fields)
		}
	}
	return all
}

// DropsMetadata reports whether applying the manifest would remove a label or an annotation that an earlier apply
// has set. Diff does not show that.
func DropsMetadata(wanted, live *unstructured.Unstructured) bool {
	applied := managedFields(live, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == kube.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
	for field, declared := range map[string]map[string]string{
		"labels":      wanted.GetLabels(),
		"annotations": wanted.GetAnnotations(),
	} {
		keys, _, _ := unstructured.NestedStringMap(live.Object, "metadata", field)
		for key := range keys {
			if _, stays := declared[key]; !stays && applied.Has(fieldpath.MakePathOrDie("metadata", field, key)) {
				return true
			}
		}
	}
	return false
}

// undeclared returns the outermost of the fields that the manifest lacks.
// Other people's labels and annotations are no drift.
func undeclared(fields *fieldpath.Set, declared, live *unstructured.Unstructured) []fieldpath.Path {
	var paths []fieldpath.Path
	var pointers []string
	fields.Iterate(func(path fieldpath.Path) {
		pointer := locate(live, path)
		covered := slices.ContainsFunc(pointers, func(outer string) bool {
			return strings.HasPrefix(pointer, outer+"/")
		})
		if strings.HasPrefix(pointer, "/spec/") && !strings.Contains(pointer+"/", "/metadata/") && !covered &&
			locate(declared, path) == "" {
			paths, pointers = append(paths, path.Copy()), append(pointers, pointer)
		}
	})
	return paths
}

// removals returns the changes that remove the fields. Later list items go first, so that no removal shifts another.
func removals(paths []fieldpath.Path, live *unstructured.Unstructured) []Change {
	var changes []Change
	for _, path := range paths {
		change := Change{Operation: "remove", Pointer: locate(live, path)}
		change.describe(live, nil)
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(len(b.Pointer)-len(a.Pointer), strings.Compare(b.Pointer, a.Pointer))
	})
	return changes
}

// locate returns the JSON pointer of a field, or "" if the object lacks it.
func locate(object *unstructured.Unstructured, path fieldpath.Path) string {
	var at any = object.Object
	var pointer string
	for _, element := range path {
		fields, _ := at.(map[string]any)
		items, _ := at.([]any)
		if name := element.FieldName; name != nil && fields[*name] != nil {
			at, pointer = fields[*name], pointer+"/"+jsonpointer.Escape(*name)
		} else if i := slices.IndexFunc(items, func(item any) bool { return identifies(element, item) }); i >= 0 {
			at, pointer = items[i], fmt.Sprint(pointer, "/", i)
		} else {
			return ""
		}
	}
	return pointer
}

// identifies reports whether a path element names a list item.
// The item may leave out a part of its key that has a default, such as a port's protocol.
func identifies(element fieldpath.PathElement, item any) bool {
	if element.Key == nil {
		return element.Value != nil && value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return fields[key.Name] != nil && !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}
