package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa/jsondiff"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldManager is the name under which Slipway writes fields.
const FieldManager = "slipway"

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
			_ = unstructured.SetNestedField(
				replacement,
				value,
				path...) // Below a field of another type, it is left out.
		}
	}
	return replacement["spec"]
}

// Touches reports whether a change would write to the field.
func (d Difference) Touches(field string) bool {
	return slices.ContainsFunc(d.Changes, func(change Change) bool { return within(field, change.Field) })
}

// Diff has the API work out, in a dry run, what applying each object would change. So defaults, and fields that
// controllers and webhooks have added, are no difference.
func (c *Client) Diff(
	ctx context.Context,
	catalog Catalog,
	objects []*unstructured.Unstructured,
) ([]Difference, error) {
	const parallelRequests = 8
	applier, err := client.New(c.Config, client.Options{HTTPClient: c.http, Mapper: catalog.mapper()})
	if err != nil {
		return nil, err
	}
	differences := make([]Difference, len(objects))
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for i, object := range objects {
		group.Go(func() error {
			differences[i] = c.diff(ctx, catalog, applier, object)
			return context.Cause(ctx)
		})
	}
	return differences, group.Wait()
}

func (c *Client) diff(
	ctx context.Context,
	catalog Catalog,
	applier client.Client,
	object *unstructured.Unstructured,
) Difference {
	d := Difference{Wanted: object}
	if err := catalog.CheckDiscovered(object); err != nil {
		d.Unreadable = err.Error()
	}
	if !catalog.Serves(object) {
		return d
	}
	declared := Declared(object)
	found, err := jsondiff.Unstructured(ctx, applier, declared, jsondiff.FieldOwner(FieldManager))
	if err != nil {
		var unreadable error
		if d.Live, unreadable = c.Live(ctx, catalog, object); unreadable != nil {
			d.Live, d.Unreadable = nil, Cause(unreadable)
		} else if d.Live != nil && !c.replaceSpec(ctx, catalog, &d, err) {
			d.Unchecked = refusal(err)
		}
		return d
	}
	if d.Live, _ = found.ClusterObject.(*unstructured.Unstructured); d.Live == nil || d.Reclaim() {
		return d
	}
	for _, operation := range found.Patch {
		change := Change{Operation: operation.Type, Pointer: operation.Path, Value: operation.Value}
		if change.describe(d.Live, operation.OldValue); !change.fillsPlaceholder(declared) {
			d.Changes = append(d.Changes, change)
		}
	}
	// Removals go by position, which the other changes may shift. They have their turn afterwards.
	if d.Changes == nil {
		d.Changes = c.additions(ctx, catalog, declared, d.Live)
	}
	return d
}

// replaceSpec is for an edit that cannot be merged with the manifest, such as a variable's value turned into a valueFrom.
func (c *Client) replaceSpec(ctx context.Context, catalog Catalog, d *Difference, dryRun error) bool {
	whole := []Change{
		{
			Field:     "spec",
			Text:      "has been changed",
			Operation: "replace",
			Pointer:   "/spec",
			Value:     Declared(d.Wanted).Object["spec"],
		},
	}
	if !apierrors.IsInvalid(dryRun) || whole[0].Value == nil {
		return false
	}
	after, err := c.patch(ctx, catalog, d.Live, whole, []string{metav1.DryRunAll})
	if err != nil || reflect.DeepEqual(after.Object["spec"], d.Live.Object["spec"]) {
		return false
	}
	d.Changes = whole
	return true
}

// Reclaim adds the change that frees a volume whose declared claim has been deleted, so that the next of that name finds its data.
func (d *Difference) Reclaim() bool {
	claim, declared, _ := unstructured.NestedMap(d.Wanted.Object, "spec", "claimRef")
	if !declared || d.Live == nil || As[corev1.PersistentVolume](d.Live.Object).Status.Phase != corev1.VolumeReleased {
		return false
	}
	d.Changes = []Change{
		{
			Field:     "spec.claimRef",
			Text:      "names a claim that has been deleted",
			Operation: "replace",
			Pointer:   "/spec/claimRef",
			Value:     claim,
		},
	}
	return true
}

// refusal leaves out the API's message, which may quote a secret value.
func refusal(err error) string {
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

// Mend makes a missing object, or else changes just the fields that differ.
func (c *Client) Mend(ctx context.Context, catalog Catalog, d Difference) error {
	collection := c.Collection(catalog, d.Wanted)
	if d.Live == nil {
		_, err := collection.Create(ctx, d.Wanted, metav1.CreateOptions{FieldManager: FieldManager})
		return err
	}
	_, err := c.patch(ctx, catalog, d.Wanted, d.Changes, nil)
	return err
}

func (c *Client) patch(
	ctx context.Context,
	catalog Catalog,
	object *unstructured.Unstructured,
	changes []Change,
	dryRun []string,
) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal(changes)
	if err != nil {
		return nil, err
	}
	return c.Collection(catalog, object).
		Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: FieldManager, DryRun: dryRun})
}
