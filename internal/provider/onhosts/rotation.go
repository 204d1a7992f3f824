package onhosts

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

type rotationModel struct {
	ID    string `tfsdk:"id"`
	Phase string `tfsdk:"phase"`
}

// rotationBlock takes the words for what is replaced.
func rotationBlock(keys string) schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Replaces " + keys + ", with one apply for each phase. Until `drop`, you can go back.",
		Attributes: map[string]schema.Attribute{
			"id": field.String("Any word but that of the last rotation. Required.", check.Word),
			"phase": field.String("`trust` makes new keys and trusts both, `switch` signs with the new, "+
				"and `drop` rejects the old. Required.",
				stringvalidator.OneOf(string(rotation.Trust), string(rotation.Switch), string(rotation.Drop))),
		},
	}
}

func autoRenewAttribute() schema.BoolAttribute {
	return field.DefaultBool(true, "Have the hosts renew their own certificates in turn, 90 days before their end.")
}

func (m rotationModel) state() rotation.State {
	return rotation.State{ID: m.ID, Phase: rotation.Phase(m.Phase)}
}

func (m rotationModel) validate(config adapter.Attributes, diags *diag.Diagnostics) {
	if !config[refs.RotationKey].IsNull() && config.Known(refs.RotationKey) && (m.ID == "" || m.Phase == "") {
		diags.AddAttributeError(path.Root(refs.RotationKey), "Incomplete rotation block", "It needs both id and phase.")
	}
}

// checkChange refuses a phase out of order, and says what must follow one that is in order.
func (m rotationModel) checkChange(
	before rotationModel, title string, advice func(rotation.Phase) string, diags *diag.Diagnostics,
) {
	at := path.Root(refs.RotationKey)
	switch move, err := rotation.Next(before.state(), m.state()); {
	case err != nil:
		diags.AddAttributeError(at, "This phase is out of order", err.Error())
	case move != rotation.Stay && m.ID != "":
		diags.AddAttributeWarning(at, "This apply will "+move.String()+" ("+title+")",
			"Afterwards, "+advice(m.state().Phase)+".")
	}
}

// addTo names the stage in a ref's settings, so that all who build on the resource are applied in each phase.
func (m rotationModel) addTo(settings map[string]string) {
	if stage := m.state().Stage(); stage != "" {
		settings[refs.RotationKey] = stage
	}
}
