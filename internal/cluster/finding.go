package cluster

import (
	"cmp"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// WithKind gives the kind to those of the plan's findings that have none.
func WithKind(kind converge.FindingKind, plan converge.Plan) converge.Plan {
	plan.Findings = slices.Clone(plan.Findings)
	for i, finding := range plan.Findings {
		plan.Findings[i].Kind = cmp.Or(finding.Kind, kind)
	}
	return plan
}
