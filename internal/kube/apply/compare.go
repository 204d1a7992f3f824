package apply

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// place is a spot in an object: as a JSON pointer, and as people read it, spec.containers[web].image.
type place struct{ pointer, field string }

func (p place) key(name string) place {
	return place{p.pointer + "/" + jsonpointer.Escape(name), strings.TrimPrefix(p.field+"."+name, ".")}
}

func (p place) item(index int, item any) place {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	position := strconv.Itoa(index)
	return place{p.pointer + "/" + position, p.field + "[" + cmp.Or(name, position) + "]"}
}

func (p place) change(operation string, old, value any) Change {
	return Change{Field: p.field, Pointer: p.pointer, Operation: operation, old: old, Value: value}
}

func within(field, parent string) bool {
	return field == parent || strings.HasPrefix(field, parent+".") || strings.HasPrefix(field, parent+"[")
}

func overlap(a, b string) bool { return within(a, b) || within(b, a) }

// content returns the part of an object that people write: no status, and of its metadata the labels and annotations.
func content(object *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(object.Object)
	delete(fields, "status")
	metadata, _ := fields["metadata"].(map[string]any)
	fields["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	return fields
}

// fieldsOf returns the names of all of an object's fields.
func fieldsOf(object *unstructured.Unstructured) map[string]bool {
	names := map[string]bool{}
	var walk func(at place, value any)
	walk = func(at place, value any) {
		names[at.field] = true
		fields, _ := value.(map[string]any)
		for key, field := range fields {
			walk(at.key(key), field)
		}
		items, _ := value.([]any)
		for i, item := range items {
			walk(at.item(i, item), item)
		}
	}
	walk(place{}, object.Object)
	return names
}

// compare returns the changes that turn live into target. A general JSON diff would not do: it goes by position,
// and so takes a variable that was put first for a change of every variable.
func compare(live, target *unstructured.Unstructured) []Change {
	return compareFields(place{}, content(live), content(target))
}

// keyedMaps are named key by key, also when the whole map is new.
var keyedMaps = []string{"data", "binaryData", "labels", "annotations", "parameters"}

func compareFields(at place, live, target map[string]any) (changes []Change) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(live)), maps.Keys(target))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		is, want := live[key], target[key]
		entries, _ := is.(map[string]any)
		switch {
		case is == nil && want == nil:
		case is == nil:
			changes = append(changes, at.key(key).change(opAdd, nil, want))
		case want == nil && len(entries) > 0 && slices.Contains(keyedMaps, key):
			changes = append(changes, compareFields(at.key(key), entries, nil)...)
		case want == nil:
			changes = append(changes, at.key(key).change(opRemove, is, nil))
		default:
			changes = append(changes, compareValues(at.key(key), is, want)...)
		}
	}
	return changes
}

func compareValues(at place, live, target any) []Change {
	switch live := live.(type) {
	case map[string]any:
		if fields, ok := target.(map[string]any); ok {
			return compareFields(at, live, fields)
		}
	case []any:
		if items, ok := target.([]any); ok {
			return compareItems(at, live, items)
		}
	}
	if reflect.DeepEqual(live, target) {
		return nil
	}
	return []Change{at.change(opReplace, live, target)}
}

// compareItems goes from the end of the live list to its start, so that no change shifts the position of a later one.
func compareItems(at place, live, target []any) (changes []Change) {
	counterparts := pairItems(live, target)
	paired := slices.DeleteFunc(slices.Clone(counterparts), func(i int) bool { return i == unpaired })
	next := len(target) - 1
	for i := len(live); i >= 0; i-- {
		if i < len(live) {
			if j := slices.Index(counterparts, i); j < 0 {
				changes = append(changes, at.item(i, live[i]).change(opRemove, live[i], nil))
			} else {
				changes = append(changes, compareValues(at.item(i, live[i]), live[i], target[j])...)
				next = min(next, j-1)
			}
		}
		for ; next >= 0 && counterparts[next] == unpaired; next-- {
			missing := place{at.item(i, nil).pointer, at.item(next, target[next]).field}
			changes = append(changes, missing.change(opAdd, nil, target[next]))
		}
	}
	if !slices.IsSorted(paired) {
		changes = append(changes, at.change(opReplace, live, target))
	}
	return changes
}

const unpaired = -1

// The fields by which Kubernetes' lists tell their items apart.
// A comparison leaves the ports out, so that another number shows as a change of one item.
var (
	nameKeys = []string{"mountPath", "name"}
	itemKeys = slices.Concat(nameKeys, []string{"containerPort", "port"})
)

// pairItems returns, for each item of the target, the index of the live item that it stands for.
func pairItems(live, target []any) []int {
	counterparts := slices.Repeat([]int{unpaired}, len(target))
	if liveKeys, targetKeys := keysOfItems(nameKeys, live, target); targetKeys != nil {
		for j, key := range targetKeys {
			counterparts[j] = slices.Index(liveKeys, key)
		}
		return counterparts
	}
	// Without keys, equal items at the end are paired, and the others by their position.
	i, j := len(live)-1, len(target)-1
	for ; i >= 0 && j >= 0 && reflect.DeepEqual(live[i], target[j]); i, j = i-1, j-1 {
		counterparts[j] = i
	}
	for k := range min(i, j) + 1 {
		counterparts[k] = k
	}
	return counterparts
}

// keysOfItems returns the values of the first key that tells the items of both lists apart, or nil.
func keysOfItems(keys []string, live, target []any) (liveKeys, targetKeys []any) {
	valuesOf := func(items []any, key string) (values []any) {
		for _, item := range items {
			fields, _ := item.(map[string]any)
			if value := fields[key]; value != nil && isPlain(value) && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return values
	}
	for _, key := range keys {
		liveKeys, targetKeys = valuesOf(live, key), valuesOf(target, key)
		if len(liveKeys) == len(live) && len(targetKeys) == len(target) {
			return liveKeys, targetKeys
		}
	}
	return nil, nil
}

func isPlain(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

// overlayFields writes the declared fields into the live ones, and keeps the others.
func overlayFields(live, declared map[string]any) {
	for key, value := range declared {
		live[key] = overlay(live[key], value)
	}
}

func overlay(live, declared any) any {
	switch declared := declared.(type) {
	case map[string]any:
		if fields, ok := live.(map[string]any); ok {
			overlayFields(fields, declared)
			return fields
		}
	case []any:
		items, _ := live.([]any)
		return overlayItems(items, declared)
	}
	return declared
}

// overlayItems merges lists whose items have keys. Any other list is the declared one.
func overlayItems(live, declared []any) []any {
	liveKeys, declaredKeys := keysOfItems(itemKeys, live, declared)
	if declaredKeys == nil {
		return declared
	}
	next := 0
	for j, key := range declaredKeys {
		if i := slices.Index(liveKeys, key); i >= 0 {
			live[i] = overlay(live[i], declared[j])
			next = i + 1
			continue
		}
		live = slices.Insert(live, next, declared[j])
		liveKeys = slices.Insert(liveKeys, next, key)
		next++
	}
	return live
}
