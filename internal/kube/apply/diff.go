// Package apply compares manifests with live objects, and writes them.
package apply

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa/jsondiff"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Difference is how a live object departs from its manifest.
type Difference struct {
	// Live is nil when the object is missing, unless Unreadable says why that is not known.
	Wanted, Live *unstructured.Unstructured
	Unreadable   string
	// Unchecked says why the API would not do the dry run.
	Unchecked string
	Changes   []Change
}

// Change is one field that differs, and the JSON Patch operation that puts it right.
type Change struct {
	Field     string `json:"-"`
	Text      string `json:"-"`
	Operation string `json:"op"`
	Pointer   string `json:"path"`
	Value     any    `json:"value"`
}

// Missing is true only when the API has said so.
func (d Difference) Missing() bool { return d.Live == nil && d.Unreadable == "" }

// Lines describes the first few changes.
func (d Difference) Lines() []string {
	const mostLines = 3
	var lines []string
	for _, change := range d.Changes[:min(len(d.Changes), mostLines)] {
		lines = append(lines, change.Field+" "+change.Text)
	}
	if more := len(d.Changes) - mostLines; more > 0 {
		lines = append(lines, fmt.Sprintf("%d more fields differ", more))
	}
	return lines
}

// Ignoring drops the changes in or below the given fields.
func (d Difference) Ignoring(fields ...string) Difference {
	d.Changes = slices.DeleteFunc(slices.Clone(d.Changes), func(change Change) bool {
		return slices.ContainsFunc(fields, func(field string) bool { return within(change.Field, field) })
	})
	for i, change := range d.Changes {
		if change.Pointer == "/spec" {
			d.Changes[i].Value = keepingLive(change.Value, d.Live, fields)
		}
	}
	return d
}

// keepingLive returns a replacement for the whole spec in which the given fields have their live values.
// It finds fields outside lists, such as spec.replicas.
func keepingLive(spec any, live *unstructured.Unstructured, fields []string) any {
	replacement := runtime.DeepCopyJSON(map[string]any{"spec": spec})
	for _, field := range fields {
		path := strings.Split(field, ".")
		if value, found, _ := unstructured.NestedFieldNoCopy(live.Object, path...); found {
			// Below a field of another type, it is left out.
			_ = unstructured.SetNestedField(replacement, value, path...)
		}
	}
	return replacement["spec"]
}

// Touches reports whether a change would write to the field.
func (d Difference) Touches(field string) bool {
	return slices.ContainsFunc(d.Changes, func(change Change) bool { return within(field, change.Field) })
}

// dryRunFailure says why a dry run failed. It leaves out the API's message, which may quote a secret value.
func dryRunFailure(err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return "the dry run got no answer"
	}
	text := fmt.Sprintf("the API answers its dry run with %d", status.ErrStatus.Code)
	if details := status.ErrStatus.Details; details != nil && len(details.Causes) > 0 && details.Causes[0].Field != "" {
		text += ", for " + details.Causes[0].Field
	}
	if strings.Contains(status.ErrStatus.Message, "webhook") {
		text += ", because of a webhook"
	}
	return text
}

// Diff has the API work out, in a dry run, what applying each object would change.
// So defaults, and fields that controllers and webhooks have added, are no difference.
func Diff(ctx context.Context, api kube.API, objects []*unstructured.Unstructured) ([]Difference, error) {
	const parallelRequests = 8
	options := client.Options{HTTPClient: api.Client.HTTP, Mapper: api.Catalog.Mapper()}
	applier, err := client.New(api.Client.Config, options)
	if err != nil {
		return nil, err
	}
	differences := make([]Difference, len(objects))
	converge.ForEach(parallelRequests, objects, func(i int, object *unstructured.Unstructured) {
		differences[i] = diff(ctx, api, applier, object)
	})
	return differences, context.Cause(ctx)
}

func diff(ctx context.Context, api kube.API, applier client.Client, object *unstructured.Unstructured) Difference {
	d := Difference{Wanted: object}
	if err := api.Catalog.CheckDiscovered(object); err != nil {
		d.Unreadable = err.Error()
	}
	if !api.Catalog.Serves(object) {
		return d
	}
	declared := kube.Declared(object)
	found, err := jsondiff.Unstructured(ctx, applier, declared, jsondiff.FieldOwner(kube.FieldManager))
	if err != nil {
		return diffAfterFailedDryRun(ctx, api, object, err)
	}
	d.Live, _ = found.ClusterObject.(*unstructured.Unstructured)
	d.Changes = ReclaimVolume(object, d.Live)
	if d.Live == nil || d.Changes != nil {
		return d
	}
	for _, operation := range found.Patch {
		change := Change{Operation: operation.Type, Pointer: operation.Path, Value: operation.Value}
		change.describe(d.Live, operation.OldValue)
		if !change.fillsPlaceholder(declared) {
			d.Changes = append(d.Changes, change)
		}
	}
	// Removals go by position, which the other changes may shift. They have their turn afterwards.
	if d.Changes == nil {
		d.Changes = additions(ctx, api, declared, d.Live)
	}
	return d
}

// diffAfterFailedDryRun tries to replace the whole spec. That repairs an edit which cannot be merged with the
// manifest, such as a variable's value turned into a valueFrom.
func diffAfterFailedDryRun(
	ctx context.Context, api kube.API, object *unstructured.Unstructured, failure error,
) Difference {
	live, err := api.Get(ctx, object)
	if err != nil {
		return Difference{Wanted: object, Unreadable: kube.Cause(err)}
	}
	if live == nil {
		return Difference{Wanted: object}
	}
	if spec := kube.Declared(object).Object["spec"]; spec != nil && apierrors.IsInvalid(failure) {
		whole := []Change{
			{Field: "spec", Text: "has been changed", Operation: "replace", Pointer: "/spec", Value: spec},
		}
		after, err := patch(ctx, api, live, whole, dryRun)
		if err == nil && !reflect.DeepEqual(after.Object["spec"], live.Object["spec"]) {
			return Difference{Wanted: object, Live: live, Changes: whole}
		}
	}
	return Difference{Wanted: object, Live: live, Unchecked: dryRunFailure(failure)}
}

// ReclaimVolume returns the change that frees a volume whose declared claim has been deleted, so that the next claim
// of that name finds its data. It is nil for any other object.
func ReclaimVolume(wanted, live *unstructured.Unstructured) []Change {
	claim, declared, _ := unstructured.NestedMap(wanted.Object, "spec", "claimRef")
	if !declared || live == nil || kube.As[corev1.PersistentVolume](live.Object).Status.Phase != corev1.VolumeReleased {
		return nil
	}
	return []Change{{
		Field: "spec.claimRef", Text: "names a claim that has been deleted",
		Operation: "replace", Pointer: "/spec/claimRef", Value: claim,
	}}
}
