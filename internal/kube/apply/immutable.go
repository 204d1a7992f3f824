package apply

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// immutableMessage has the ways in which the API's validation says that a field cannot change. It has no type for that.
var immutableMessage = regexp.MustCompile(
	`(?i)immutable|(may not|cannot|can not|must not) (be )?(change|update|modif)|` +
		`updates to .* are forbidden|can not be less than (previous|status)`)

// immutableFields returns the fields for whose change the API has rejected a write. It is nil for any other error.
func immutableFields(err error) (fields []string) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	for _, cause := range status.ErrStatus.Details.Causes {
		if immutableMessage.MatchString(cause.Message) {
			// The API counts list items that a Change names.
			field, _, _ := strings.Cut(cause.Field, "[")
			fields = append(fields, field)
		}
	}
	return fields
}

// changesToNewObject compares an object that cannot be patched with the one that its manifest would make.
// Without such an object, it says why, and has only the changes in the rejected fields.
// Planned are the changes of the manifest itself, in an upgrade.
func (c *comparison) changesToNewObject(
	ctx context.Context, rejected []string, planned ...Change,
) (changes []Change, failure string) {
	suspects := c.changesTo(c.restored())
	fresh, err := create(ctx, c.api, underAnotherName(c.declared), dryRun)
	if err != nil {
		return markImmutable(ctx, c.api, c.live, inFields(suspects, rejected)), dryRunFailure(err)
	}
	// The new object has the defaults and the API's spelling of each value. It lacks what controllers have added.
	known := Difference{Changes: slices.Concat(suspects, planned)}
	changes = slices.DeleteFunc(c.changesTo(fresh), func(change Change) bool { return !known.Touches(change.Field) })
	return markImmutable(ctx, c.api, c.live, changes), ""
}

// underAnotherName lets a dry run create an object that exists. The name is fixed, since defaults may repeat it.
func underAnotherName(object *unstructured.Unstructured) *unstructured.Unstructured {
	renamed := object.DeepCopy()
	renamed.SetName("slipway-dry-run")
	return renamed
}

// inFields returns the changes in the fields. It returns all if there is none, as the API's name for one may differ.
func inFields(changes []Change, fields []string) []Change {
	inside := slices.DeleteFunc(slices.Clone(changes), func(change Change) bool {
		return !slices.ContainsFunc(fields, func(field string) bool { return overlap(change.Field, field) })
	})
	if len(inside) == 0 {
		return changes
	}
	return inside
}

// markImmutable tries each change by itself, since the API may name no more than "spec".
func markImmutable(ctx context.Context, api kube.API, live *unstructured.Unstructured, changes []Change) []Change {
	for i := range changes {
		_, err := patch(ctx, api, live, changes[i:i+1], dryRun)
		changes[i].Immutable = immutableFields(err) != nil
		changes[i].implied = changes[i].implied && !changes[i].Immutable
	}
	return changes
}

// Upgrade is a patch that takes a live object from one manifest to the next.
type Upgrade struct {
	From, To, Live *unstructured.Unstructured
	Type           types.PatchType
	Patch          []byte
}

// Rejected returns the changes of an upgrade that immutable fields reject, from a dry run.
// There are none if the API takes the patch, or rejects it for another reason.
func (u Upgrade) Rejected(ctx context.Context, api kube.API) Difference {
	d := Difference{Wanted: u.To, Live: u.Live, inKarmada: api.Catalog.IsKarmada()}
	options := metav1.PatchOptions{FieldManager: kube.FieldManager, DryRun: dryRun}
	_, err := api.Collection(u.Live).Patch(ctx, u.Live.GetName(), u.Type, u.Patch, options)
	rejected := immutableFields(err)
	if rejected == nil {
		return d
	}
	c := comparison{api: api, wanted: u.To, declared: withEncodedData(kube.Declared(u.To)), live: u.Live}
	d.Changes, d.replacementError = c.changesToNewObject(ctx, rejected, compare(u.From, u.To)...)
	if d.Changes = d.OnlyImmutable().Changes; len(d.Changes) == 0 {
		d.Changes = []Change{{Field: rejected[0], Text: "would change", Immutable: true}}
	}
	return d
}

// OnlyImmutable drops the changes that a patch can make.
func (d Difference) OnlyImmutable() Difference {
	d.Changes = slices.DeleteFunc(slices.Clone(d.Changes), func(change Change) bool { return !change.Immutable })
	return d
}

// OnlyMutable drops the changes that need a new object.
func (d Difference) OnlyMutable() Difference {
	d.Changes = slices.DeleteFunc(slices.Clone(d.Changes), func(change Change) bool { return change.Immutable })
	return d
}
