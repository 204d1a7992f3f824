package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/kubecube"
)

type pivotModel struct {
	kubecubeModel
	Address         string `tfsdk:"address"`
	Password        string `tfsdk:"admin_password_wo"`
	URL             string `tfsdk:"url"`
	PasswordCommand string `tfsdk:"password_command"`
}

func (pivotModel) Describe() description {
	return description{
		kind:           kubecube.Kind,
		parent:         "cluster",
		refInputs:      []string{"address", "api_endpoint"},
		secretsVersion: "secrets_wo_version",
		refText:        "The `pivot` of a member. It is also a `cluster`, for what must come after this resource.",
		schema: kubecubeSchema(
			"KubeCube's control plane, on its pivot cluster, from upstream's chart.",
			map[string]schema.Attribute{
				"name": defaulted(
					"pivot-cluster",
					"The cluster's name in KubeCube. It cannot change.",
					checkString(checkMemberName),
				),
				"address": schema.StringAttribute{
					Required:            true,
					Validators:          []validator.String{checkString(checkAddress)},
					MarkdownDescription: "A node's address, at which members and people reach its NodePorts.",
				},
				"admin_password_wo": writeOnly(
					"The first password of `admin`. Default: generated.",
					checkString(checkFilled),
					checkString(kubecube.CheckPassword),
				),
				"url":              output("Where to open the console."),
				"password_command": output("A command that prints the first password of the user `admin`."),
			},
		),
	}
}

func (m pivotModel) Plan(*pivotModel, attributes, *diag.Diagnostics) outputs {
	return outputs{
		ref: refModel{
			Kind:     kubecubeKind,
			Settings: map[string]string{pivotAddressKey: m.Address, pivotEndpointKey: m.APIEndpoint},
		},
	}
}

func (m pivotModel) Derive(
	ctx context.Context,
	s *session,
	planned attributes,
	diags *diag.Diagnostics,
) map[string]attr.Value {
	derived := m.derive(ctx, s, false, planned, diags)
	derived["url"], derived["password_command"] = planned.derived(
		kubecube.ConsoleURL(m.Address),
		"address",
	), types.StringValue(
		kubecube.PasswordCommand,
	)
	return derived
}

func (m pivotModel) Job(_ context.Context, b brief[pivotModel]) (job, error) {
	spec := m.spec(b.session, nil)
	if b.config != nil {
		spec = m.spec(b.session, &b.config.kubecubeModel)
		spec.Given.Password = b.config.Password
	}
	spec.Address = m.Address
	return m.job(b.site(m.resident), nil, spec), nil
}
