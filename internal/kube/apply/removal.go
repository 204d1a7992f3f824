package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// Removal is what is left of a group that is no longer wanted. Its zero value plans nothing.
type Removal struct {
	group Group
	// left holds the live objects, last first.
	left []ownership.Deletion
}

// ObserveRemoval looks for the group's objects. It passes over namespaces, which are never deleted.
func (g Group) ObserveRemoval(ctx context.Context) (Removal, error) {
	removal := Removal{group: g}
	for _, object := range slices.Backward(g.Wanted) {
		live, err := g.API.Get(ctx, object)
		if err != nil {
			return Removal{}, fmt.Errorf("look for %s: %w", kube.Title(object), err)
		}
		if live == nil || kube.Is(live, "", "Namespace") {
			continue
		}
		deletion := ownership.OfRegistration(live)
		release := live.GetAnnotations()[kube.ReleaseNameAnnotation]
		if release != "" && release != object.GetAnnotations()[kube.ReleaseNameAnnotation] {
			deletion.Claim = ownership.Foreign
			deletion.Holder = "the Helm release " + release
		}
		removal.left = append(removal.left, deletion)
	}
	return removal, nil
}

// Plan deletes the objects in one step, and warns of those that a Helm release has taken over.
func (r Removal) Plan() (plan converge.Plan) {
	var going []ownership.Deletion
	for _, deletion := range r.left {
		if deletion.ReasonToKeep() != "" {
			plan.Report(deletion.KeptWarning())
		} else {
			going = append(going, deletion)
		}
	}
	if going == nil {
		return plan
	}
	plan.Then(converge.Step{
		Kind: StepDelete, Subject: r.group.Subject, Name: "delete " + r.group.Name,
		Do: func(ctx context.Context) error {
			for _, deletion := range going {
				if err := deletion.Delete(ctx, r.group.API); err != nil {
					return fmt.Errorf("%s: %w", kube.Title(deletion.Live), err)
				}
			}
			return nil
		},
	})
	return plan
}

// ObserveRemovals observes each group in turn.
func ObserveRemovals(ctx context.Context, groups ...Group) ([]Removal, error) {
	removals := make([]Removal, len(groups))
	for i, group := range groups {
		var err error
		if removals[i], err = group.ObserveRemoval(ctx); err != nil {
			return nil, err
		}
	}
	return removals, nil
}

// PlanRemovals has the warnings of all removals, and the step of the first that has one.
// The later ones are planned on a fresh observation.
func PlanRemovals(removals ...Removal) (whole converge.Plan) {
	for _, removal := range removals {
		plan := removal.Plan()
		whole.Report(plan.Findings...)
		if whole.Idle() {
			whole.Stages = plan.Stages
		}
	}
	return whole
}

// HasFinalizer reports whether any object that is left has the finalizer.
func (r Removal) HasFinalizer(name string) bool {
	has := func(deletion ownership.Deletion) bool { return slices.Contains(deletion.Live.GetFinalizers(), name) }
	return slices.ContainsFunc(r.left, has)
}
