package apply

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// Removal is what is left of groups that are no longer wanted. Its zero value plans nothing.
type Removal []leftover

// Plan warns of the objects that are kept, and deletes the others of the first group that has any.
// The later groups are planned on a fresh observation.
func (r Removal) Plan() (plan converge.Plan) {
	for _, left := range r {
		var going []ownership.Deletion
		var impacts []converge.Impact
		for _, deletion := range left.deletions {
			if deletion.ReasonToKeep() != "" {
				plan.Report(deletion.KeptWarning())
			} else {
				going = append(going, deletion)
				impacts = append(impacts, converge.Impact{Kind: converge.Delete, Object: kube.Title(deletion.Live)})
			}
		}
		plan.Expect(impacts...)
		if going != nil && plan.Idle() {
			step := left.step(StepDelete, "delete", func(ctx context.Context) error { return left.delete(ctx, going) })
			plan.Then(step.WithImpact(impacts...))
		}
	}
	return plan
}
