package field

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// PinnedString has a default for new resources only.
// An existing one keeps its value, so that a provider with a newer default restarts nothing.
func PinnedString(value, description string, checks ...validator.String) schema.StringAttribute {
	attribute := String(description+" Default: `"+value+"` for a new resource, and otherwise what it has.", checks...)
	attribute.Computed = true
	attribute.PlanModifiers = []planmodifier.String{pinnedString{fresh: value}}
	return attribute
}

type pinnedString struct {
	pinnedDescription
	fresh string
}

func (p pinnedString) PlanModifyString(
	_ context.Context, request planmodifier.StringRequest, response *planmodifier.StringResponse,
) {
	if !request.ConfigValue.IsNull() {
		return
	}
	response.PlanValue = request.StateValue
	if request.StateValue.IsNull() {
		response.PlanValue = types.StringValue(p.fresh)
	}
}

// PinnedInt has a default for new resources only, which may depend on their other settings.
// An existing one keeps its value, even if that is null because it was made before the attribute was.
func PinnedInt(description string, fresh IntDefault, checks ...validator.Int64) schema.Int64Attribute {
	attribute := Int(description, checks...)
	attribute.Computed = true
	attribute.PlanModifiers = []planmodifier.Int64{pinnedInt{fresh: fresh}}
	return attribute
}

// IntDefault gives the default for a configuration. It is unknown while what it depends on is.
type IntDefault func(ctx context.Context, config tfsdk.Config, diags *diag.Diagnostics) types.Int64

type pinnedInt struct {
	pinnedDescription
	fresh IntDefault
}

func (p pinnedInt) PlanModifyInt64(
	ctx context.Context, request planmodifier.Int64Request, response *planmodifier.Int64Response,
) {
	switch {
	case !request.ConfigValue.IsNull():
	case request.State.Raw.IsNull():
		response.PlanValue = p.fresh(ctx, request.Config, &response.Diagnostics)
	default:
		response.PlanValue = request.StateValue
	}
}

// PinnedBool is PinnedInt for a switch. Null counts as false.
func PinnedBool(value bool, description string) schema.BoolAttribute {
	const text = "%s Default: `%t` for a new resource, and otherwise what it has."
	attribute := Bool(fmt.Sprintf(text, description, value))
	attribute.Computed = true
	attribute.PlanModifiers = []planmodifier.Bool{pinnedBool{fresh: value}}
	return attribute
}

type pinnedBool struct {
	pinnedDescription
	fresh bool
}

func (p pinnedBool) PlanModifyBool(
	_ context.Context, request planmodifier.BoolRequest, response *planmodifier.BoolResponse,
) {
	switch {
	case !request.ConfigValue.IsNull():
	case request.State.Raw.IsNull():
		response.PlanValue = types.BoolValue(p.fresh)
	default:
		response.PlanValue = request.StateValue
	}
}

// pinnedDescription describes each of the plan modifiers above.
type pinnedDescription struct{}

func (pinnedDescription) Description(context.Context) string {
	return "keeps its value, or else has the default for a new resource"
}

func (d pinnedDescription) MarkdownDescription(ctx context.Context) string { return d.Description(ctx) }
