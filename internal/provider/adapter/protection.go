package adapter

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// protected reports whether a resource has deletion_protection on.
func protected(resource tftypes.Value) bool {
	value, has := AttributesOf(resource)["deletion_protection"]
	return has && value.Equal(tftypes.NewValue(tftypes.Bool, true))
}

// checkProtection refuses to destroy a protected resource.
// It runs in the plan, which stops a destroy early, and in Delete, which also stops a taint or -replace.
func (d Description) checkProtection(state tftypes.Value, diags *diag.Diagnostics) {
	if protected(state) {
		diags.AddError("deletion_protection is on", fmt.Sprintf(
			"This run would destroy %s %s. If you renamed the resource, add a moved block. "+
				"To destroy it, set deletion_protection = false, and apply that first.",
			d.Kind, ToJSON(AttributesOf(state)["name"])))
	}
}

// onlyUnprotects reports whether the only change is that deletion_protection is turned off.
func onlyUnprotects(from, to tftypes.Value) bool {
	before, after := AttributesOf(from), AttributesOf(to)
	for name, value := range after {
		if was, stored := before[name]; !stored ||
			value.IsKnown() && !value.Equal(was) && name != "deletion_protection" && name != "impact" {
			return false
		}
	}
	return protected(from) && !to.IsNull() && !protected(to)
}
