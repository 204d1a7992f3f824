package release

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// Shelf holds the releases of a larger system from one look to the next, by name.
type Shelf map[string]*Release

// Look takes the spec anew each time, since it may follow from what earlier parts have made.
func (s Shelf) Look(
	ctx context.Context,
	site access.Scope,
	visit access.Session,
	spec Spec,
) (converge.Part, Observed, error) {
	if s[spec.Name] == nil {
		s[spec.Name] = New(site, spec)
	}
	r := s[spec.Name]
	r.Scope, r.Spec, r.secret = site, spec, nil
	observed, err := r.ObserveIn(ctx, visit)
	return converge.PartOf(r, observed), observed, err
}

// Foreign reports whether another state has adopted the release, and with it whatever belongs with it.
func (o Observed) Foreign(site access.Scope) bool {
	owner := o.History.Owner()
	return site.Intent != access.Create && owner != "" && owner != site.Owner
}
