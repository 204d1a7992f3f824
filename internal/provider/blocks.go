package provider

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

func writeOnly(description string, checks ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{
		Optional:            true,
		WriteOnly:           true,
		Sensitive:           true,
		MarkdownDescription: description,
		Validators:          checks,
	}
}

// required starts the description of an attribute that its block needs.
// The framework would also ask for it where the block is left out.
const required = "Required. "

// requireIn asks for a block's required attributes, if the block is there.
func requireIn(name string, block schema.SingleNestedBlock, config adapter.Attributes, diags *diag.Diagnostics) {
	if config[name].IsNull() || !config[name].IsKnown() {
		return
	}
	for field, attribute := range block.Attributes {
		if strings.HasPrefix(attribute.GetMarkdownDescription(), required) &&
			adapter.AttributesOf(config[name])[field].IsNull() {
			diags.AddAttributeError(path.Root(name).AtName(field), "Missing required argument",
				name+" needs "+field+".")
		}
	}
}
