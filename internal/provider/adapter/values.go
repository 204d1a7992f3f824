package adapter

import (
	"context"
	"encoding/json"
	"maps"
	"math/big"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Decode reads a model of plain Go types, in which null and unknown are both the zero value.
// Models are only ever read: results are set attribute by attribute, so what the user wrote is never altered.
func Decode[Model any](ctx context.Context, shape attr.Type, raw tftypes.Value, diags *diag.Diagnostics) Model {
	var model Model
	value, err := shape.ValueFromTerraform(ctx, raw)
	object, isObject := value.(types.Object)
	if err != nil || !isObject {
		diags.AddError("Unreadable value",
			"Terraform sent a value that does not fit the schema. This is a bug in the provider.")
		return model
	}
	options := basetypes.ObjectAsOptions{UnhandledNullAsEmpty: true, UnhandledUnknownAsEmpty: true}
	diags.Append(object.As(ctx, &model, options)...)
	return model
}

// decodeOrNil is Decode, but gives nil for a null value.
func decodeOrNil[Model any](ctx context.Context, shape attr.Type, raw tftypes.Value, diags *diag.Diagnostics) *Model {
	if raw.IsNull() {
		return nil
	}
	return new(Decode[Model](ctx, shape, raw, diags))
}

// Attributes holds an object's attributes by name.
type Attributes map[string]tftypes.Value

// AttributesOf returns the attributes of an object, or the elements of a map.
func AttributesOf(object tftypes.Value) Attributes {
	var values map[string]tftypes.Value
	_ = object.As(&values) // Null and unknown objects have none.
	return values
}

// Known reports whether the named attributes are known, with all that they contain.
func (a Attributes) Known(names ...string) bool {
	for _, name := range names {
		if !a[name].IsFullyKnown() {
			return false
		}
	}
	return true
}

// StringOnceKnown returns the text, or unknown while any attribute that it is made from is unknown.
func (a Attributes) StringOnceKnown(text string, inputs ...string) types.String {
	if !a.Known(inputs...) {
		return types.StringUnknown()
	}
	return types.StringValue(text)
}

// ToJSON is the inverse of tftypes.ValueFromJSON. What is unknown becomes null.
func ToJSON(value tftypes.Value) json.RawMessage {
	if value.IsNull() || !value.IsKnown() {
		return json.RawMessage("null")
	}
	var text string
	var number big.Float
	var flag bool
	var items []tftypes.Value
	switch {
	case value.As(&text) == nil:
		return Marshal(text)
	case value.As(&flag) == nil:
		return Marshal(flag)
	case value.As(&number) == nil:
		return json.RawMessage(number.Text('f', -1))
	case value.As(&items) == nil:
		list := make([]json.RawMessage, len(items))
		for i, item := range items {
			list[i] = ToJSON(item)
		}
		return Marshal(list)
	}
	fields := map[string]json.RawMessage{}
	for name, field := range AttributesOf(value) {
		fields[name] = ToJSON(field)
	}
	return Marshal(fields)
}

// Marshal encodes strings, and collections of strings or of JSON. Those cannot fail to encode.
func Marshal[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

// with returns a copy of an object or a map, in which one attribute or element is set.
func with(object tftypes.Value, name string, value tftypes.Value) tftypes.Value {
	values := map[string]tftypes.Value{}
	maps.Copy(values, AttributesOf(object))
	values[name] = value
	return tftypes.NewValue(object.Type(), values)
}
