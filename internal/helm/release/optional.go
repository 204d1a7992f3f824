package release

import (
	"context"
	"encoding/json"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Optional is a release that a setting of a larger resource turns on and off.
type Optional struct {
	Spec
	Wanted bool
}

// ObserveOptional is Observe for a release that is uninstalled when it is not wanted.
// One of that name that is someone else's is refused if it is wanted, and otherwise not looked at.
func (c *Components) ObserveOptional(
	ctx context.Context, scope access.Scope, session access.Session, optional Optional,
) (Component, error) {
	if session.Problem != "" {
		return c.Observe(ctx, scope, session, optional.Spec)
	}
	history, err := ReadHistory(session.Client, optional.Namespace, optional.Name)
	foreign := history.Installed() && history.last().Labels[formatLabel] == ""
	own := history.Installed() && !foreign && !New(scope, optional.Spec).hasOtherOwner(history)
	leftover := false
	switch {
	case err != nil:
	case !optional.Wanted && !own:
		return Component{}, nil
	case !optional.Wanted:
		leftover = scope.Intent != access.Delete
		scope.Intent = access.Delete
	case foreign && scope.Intent == access.Edit:
		scope.Intent = access.Create
	}
	known := func(*kube.Client, string, string) (History, error) { return history, err }
	component, observeErr := c.observe(ctx, New(scope, optional.Spec), session, known)
	component.leftover = leftover
	return component, observeErr
}

// ImpactSince is Upgrade.Impact, for a change that may also install or uninstall the release.
// The baseline may be that of any release in the same cluster.
func (o Optional) ImpactSince(
	ctx context.Context, before Optional, baseline json.RawMessage,
) (impacts []converge.Impact, known bool) {
	whole := converge.Impact{Kind: converge.Create, Object: "release " + o.Title()}
	switch {
	case before.Wanted && o.Wanted:
		baseline = onlyCapabilities(baseline)
		return Upgrade{From: Settings{Spec: before.Spec}, To: Settings{Spec: o.Spec}, Baseline: baseline}.Impact(ctx)
	case before.Wanted:
		whole.Kind = converge.Delete
	case !o.Wanted:
		return nil, true
	}
	return []converge.Impact{whole}, true
}
