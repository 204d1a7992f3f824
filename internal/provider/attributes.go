package provider

import (
	"fmt"

	sourceschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

func defaulted(value, description string, checks ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{
		Optional: true, Computed: true, Default: stringdefault.StaticString(value), Validators: checks,
		MarkdownDescription: description + " Default: `" + value + "`.",
	}
}

func defaultedFlag(value bool, description string) schema.BoolAttribute {
	return schema.BoolAttribute{
		Optional:            true,
		Computed:            true,
		Default:             booldefault.StaticBool(value),
		MarkdownDescription: fmt.Sprintf("%s Default: `%t`.", description, value),
	}
}

func protectionAttribute() schema.BoolAttribute {
	return defaultedFlag(true, "Refuse to destroy or replace this. Set it to `false` and apply, before a destroy.")
}

func renewBeforeAttribute() schema.StringAttribute {
	return defaulted("720h", "Certificates last a year. One that ends within this time is drift, and apply renews it.",
		check.DurationBetween("1s", "8000h"))
}

func output(description string) sourceschema.StringAttribute {
	return sourceschema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func memberNameAttribute(system string) schema.Attribute {
	return schema.StringAttribute{
		Required:            true,
		MarkdownDescription: "The cluster's name in " + system + ". It cannot change.",
		Validators:          []validator.String{check.String(check.MemberName)},
	}
}

func apiEndpointAttribute(who string) schema.Attribute {
	return setting("The URL at which "+who+" the cluster's API, which its certificate must cover. "+
		"Default: `control_plane_endpoint`, or else the first control-plane host; "+
		"or the kubeconfig's server.", check.String(check.ServerURL))
}

// setting is an optional string.
func setting(description string, checks ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: checks}
}
