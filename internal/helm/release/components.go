package release

import (
	"context"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ready"
)

// Components observes the releases of a larger resource, whose specs may change from one observation to the next.
// Its zero value is ready for use.
type Components struct{ waiters map[string]*ready.Waiter }

// Component is one such release, as observed. Its zero value was not observed, and plans and proves nothing.
type Component struct {
	Observed
	release *Release
	// leftover is set for an Optional that is installed and not wanted.
	leftover bool
}

// Observe looks at a release through a session that several may share.
func (c *Components) Observe(
	ctx context.Context, scope access.Scope, session access.Session, spec Spec,
) (Component, error) {
	return c.observe(ctx, New(scope, spec), session, ReadHistory)
}

// Plan compares the observation.
func (c Component) Plan() converge.Plan {
	if c.release == nil {
		return converge.Plan{}
	}
	plan := c.release.Compare(c.Observed)
	if c.leftover {
		plan.Report(c.release.subject().Drift(FindingOutdated, "is installed, and its setting is off"))
	}
	return plan
}

// Prove is the release's own proof.
func (c Component) Prove(ctx context.Context, touched []string) error {
	if c.release == nil {
		return nil
	}
	return c.release.Prove(ctx, c.Observed, touched)
}

// Running reports whether the wanted revision is deployed, and all of its objects exist and are ready.
// Until then there is no use in observing what depends on them.
func (c Component) Running() bool {
	down := func(object Object) bool { return object.lost() || object.Unready != "" }
	return c.release != nil && c.release.Deployed(c.Observed) && !c.release.needsRevision(c.History) &&
		!slices.ContainsFunc(c.Objects, down)
}

// AdoptedByAnother reports whether another state has adopted the release, and with it all that belongs with it.
func (c Component) AdoptedByAnother() bool {
	return c.release != nil && c.release.Intent != access.Create && c.release.hasOtherOwner(c.History)
}
