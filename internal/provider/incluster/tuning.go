package incluster

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

// tuningModel is what a user sets for one of Karmada's programs.
type tuningModel struct {
	Requests     map[string]string `tfsdk:"requests"`
	Limits       map[string]string `tfsdk:"limits"`
	ExtraArgs    map[string]string `tfsdk:"extra_args"`
	FeatureGates map[string]bool   `tfsdk:"feature_gates"`
}

func tuningAttributes() map[string]schema.Attribute {
	resources := func(description string) schema.Attribute {
		return field.MapOf(description, stringvalidator.OneOf("cpu", "memory", "ephemeral-storage"), checkQuantity)
	}
	gates := field.Map("Feature gates, by name.", types.BoolType)
	gates.Validators = []validator.Map{
		mapvalidator.NoNullValues(),
		mapvalidator.KeysAre(check.Matching(`^[A-Za-z0-9]+$`, "the name of a feature gate")),
	}
	return map[string]schema.Attribute{
		"requests": resources(
			"Its requests of `cpu`, `memory` and `ephemeral-storage`. Default: very small ones.",
		),
		"limits": resources("Its limits of the same. Default: none."),
		"extra_args": field.MapOf(
			"More flags, without their dashes.",
			check.FlagNameExcept(karmada.ManagedFlags),
			check.Line,
		),
		"feature_gates": gates,
	}
}

var checkQuantity = check.String(func(text string) error {
	if quantity, err := resource.ParseQuantity(text); err != nil || quantity.Sign() < 0 {
		return fmt.Errorf("%q is not a quantity such as 500m or 1Gi", text)
	}
	return nil
})

func (m tuningModel) tuning() karmada.Tuning {
	return karmada.Tuning{Requests: m.Requests, Limits: m.Limits, Flags: m.ExtraArgs, FeatureGates: m.FeatureGates}
}
