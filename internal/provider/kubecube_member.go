package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/kubecube"
)

type kubecubeMemberModel struct {
	kubecubeModel
	Pivot targetModel `tfsdk:"pivot"`
}

func (kubecubeMemberModel) Describe() description {
	return description{
		kind:   kubecube.MemberKind,
		parent: "cluster",
		schema: kubecubeSchema(
			"A member cluster of KubeCube. It is healthy only while the pivot has a fresh heartbeat from it.",
			map[string]schema.Attribute{
				"name":  memberNameAttribute("KubeCube"),
				"pivot": targetAttribute("The `ref` of a `slipway_kubecube`.", refCheck{kinds: []string{kubecubeKind}}),
			},
		),
	}
}

func (kubecubeMemberModel) Plan(*kubecubeMemberModel, attributes, *diag.Diagnostics) outputs {
	return outputs{}
}

func (m kubecubeMemberModel) Derive(
	ctx context.Context,
	s *session,
	planned attributes,
	diags *diag.Diagnostics,
) map[string]attr.Value {
	return m.derive(ctx, s, true, planned, diags)
}

func (m kubecubeMemberModel) Job(_ context.Context, b brief[kubecubeMemberModel]) (job, error) {
	spec := m.spec(b.session, nil)
	if b.config != nil {
		spec = m.spec(b.session, &b.config.kubecubeModel)
	}
	spec.Address, spec.PivotEndpoint = m.Pivot.Settings[pivotAddressKey], m.Pivot.Settings[pivotEndpointKey]
	return m.job(b.site(m.resident), new(b.otherSite(m.resident, m.Pivot)), spec).spanning(m.Pivot, m.Name), nil
}
