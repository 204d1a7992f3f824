package adapter

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

// OnHosts holds the attributes of every resource that has hosts of its own.
type OnHosts struct {
	Common
	Name string `tfsdk:"name"`
	Ref  Ref    `tfsdk:"ref"`
}

func (h OnHosts) Title() string { return h.Name }

func (OnHosts) Derive(context.Context, *Session, Attributes, *diag.Diagnostics) map[string]attr.Value {
	return nil
}

func onHostsAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"name": schema.StringAttribute{
			Required: true, MarkdownDescription: "A name of lower-case letters, digits and dashes. It cannot change.",
			Validators: []validator.String{check.String(check.KubernetesRule(validation.IsDNS1123Label))},
		},
		"id": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "A random ID, which the hosts hold too.",
		},
		"owner_id": schema.StringAttribute{
			Computed: true,
			MarkdownDescription: "The ID of this state's claim on the hosts. " +
				"It changes when another state adopts them.",
		},
		"ref": schema.ObjectAttribute{
			Computed:       true,
			AttributeTypes: refTypes,
			MarkdownDescription: "Pass this to what builds on the resource. " +
				"It holds no secret, and a repair leaves it unchanged.",
		},
	}
}
