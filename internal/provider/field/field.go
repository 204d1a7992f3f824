// Package field declares the attributes of schemas, one call for each.
// The framework takes a resource's attributes for the provider and for data sources too, so these serve all three.
package field

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

// String is an optional string.
func String(description string, checks ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: checks}
}

// RequiredString must be set.
func RequiredString(description string, checks ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{Required: true, MarkdownDescription: description, Validators: checks}
}

// DefaultString has a default, which is added to its description.
func DefaultString(value, description string, checks ...validator.String) schema.StringAttribute {
	attribute := String(description+" Default: `"+value+"`.", checks...)
	attribute.Computed, attribute.Default = true, stringdefault.StaticString(value)
	return attribute
}

// Secret is an optional string that Terraform does not show. It is for the provider block, which is not in state.
func Secret(description string, checks ...validator.String) schema.StringAttribute {
	attribute := String(description, checks...)
	attribute.Sensitive = true
	return attribute
}

// WriteOnly is a resource's secret, which Terraform does not store either.
func WriteOnly(description string, checks ...validator.String) schema.StringAttribute {
	attribute := Secret(description, checks...)
	attribute.WriteOnly = true
	return attribute
}

// Bool is an optional flag.
func Bool(description string) schema.BoolAttribute {
	return schema.BoolAttribute{Optional: true, MarkdownDescription: description}
}

// DefaultBool has a default, which is added to its description.
func DefaultBool(value bool, description string) schema.BoolAttribute {
	attribute := Bool(fmt.Sprintf("%s Default: `%t`.", description, value))
	attribute.Computed, attribute.Default = true, booldefault.StaticBool(value)
	return attribute
}

// Int is an optional whole number.
func Int(description string, checks ...validator.Int64) schema.Int64Attribute {
	return schema.Int64Attribute{Optional: true, MarkdownDescription: description, Validators: checks}
}

// IntBetween is an Int within limits, both of which are allowed.
func IntBetween(description string, least, most int64) schema.Int64Attribute {
	return Int(description, int64validator.Between(least, most))
}

// DefaultInt is an IntBetween with a default, which is added to its description.
func DefaultInt(value int64, description string, least, most int64) schema.Int64Attribute {
	attribute := IntBetween(fmt.Sprintf("%s Default: %d.", description, value), least, most)
	attribute.Computed, attribute.Default = true, int64default.StaticInt64(value)
	return attribute
}

// Port is a port with a default.
func Port(value int64, description string) schema.Int64Attribute {
	return DefaultInt(value, description, 1, 65535)
}

// List is an optional list of strings, with the checks of the whole list.
func List(description string, checks ...validator.List) schema.ListAttribute {
	return schema.ListAttribute{
		Optional: true, ElementType: types.StringType, MarkdownDescription: description, Validators: checks,
	}
}

// ListOf is a List whose items are not null, and pass the check.
func ListOf(description string, item validator.String, checks ...validator.List) schema.ListAttribute {
	return List(description, append(checks, listvalidator.NoNullValues(), listvalidator.ValueStringsAre(item))...)
}

// Map is an optional map, with no checks.
func Map(description string, element attr.Type) schema.MapAttribute {
	return schema.MapAttribute{Optional: true, ElementType: element, MarkdownDescription: description}
}

// MapOf is a Map of strings that are not null, with a check for its keys and one for its values.
func MapOf(description string, key, value validator.String) schema.MapAttribute {
	attribute := Map(description, types.StringType)
	attribute.Validators = []validator.Map{
		mapvalidator.NoNullValues(), mapvalidator.KeysAre(key), mapvalidator.ValueStringsAre(value),
	}
	return attribute
}

// ComputedString is set by the provider alone.
func ComputedString(description string) schema.StringAttribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

// ComputedBool is set by the provider alone.
func ComputedBool(description string) schema.BoolAttribute {
	return schema.BoolAttribute{Computed: true, MarkdownDescription: description}
}

// ComputedInt is set by the provider alone.
func ComputedInt(description string) schema.Int64Attribute {
	return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
}

// ComputedList is a list of strings that is set by the provider alone.
func ComputedList(description string) schema.ListAttribute {
	return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
}

// ComputedMap is a map of strings that is set by the provider alone.
func ComputedMap(description string) schema.MapAttribute {
	return schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
}

// RenewBefore is the attribute of every resource that issues certificates.
func RenewBefore() schema.StringAttribute {
	return DefaultString("720h",
		"Certificates last a year. One that ends within this time is drift, and apply renews it.",
		check.DurationBetween("1s", "8000h"))
}

// VersionOf is the number that goes with a write-only attribute beside it, of which no plan can show a change.
func VersionOf(name string) schema.Int64Attribute {
	return Int("Required with `"+name+"`. Raise it to apply a new value.",
		int64validator.AtLeast(1), int64validator.AlsoRequires(Sibling(name)))
}

// Sibling is the path of another attribute of the same block.
func Sibling(name string) path.Expression { return path.MatchRelative().AtParent().AtName(name) }
