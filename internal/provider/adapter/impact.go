package adapter

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// An apply plans each resource again, and fails if a known value then differs.
// So the planned impact rests only on the prior state, with its private part, and on the configuration:
//
//   - Read stores what the repairs would disrupt, and the system's baseline. It sets impact to null.
//   - ModifyPlan joins the stored repairs with what the model says of the change of settings.

var impactPath = path.Root("impact")

// ChangeImpact is a Model that says what a change of its settings disrupts.
type ChangeImpact[M any] interface {
	// Impact is called on the planned model, in an update that changes a setting.
	// It must give the same answer in the plan and in the apply, and so never looks at a host or a cluster.
	// Known is false while the answer depends on a value that is unknown.
	Impact(ctx context.Context, change Change[M]) (impacts []converge.Impact, known bool)
}

// CreateImpact is a Model that says what its creation starts. The rules of ChangeImpact hold for it too.
type CreateImpact interface {
	CreateImpact(planned Attributes) (impacts []converge.Impact, known bool)
}

// DestroyImpact is a Model that says what its destruction disrupts.
// With PreflightsDestroy, the impact of the steps that the destroy would run is added.
type DestroyImpact interface {
	DestroyImpact() []converge.Impact
}

// Baseliner is a converge.System that keeps facts of its last observation for ChangeImpact.
type Baseliner[O any] interface {
	// Baseline returns JSON for the private state, so it is small and holds no secret. Nil means that it is not known.
	Baseline(O) json.RawMessage
}

// Change is an update, as ChangeImpact sees it.
type Change[M any] struct {
	// Session may not be Ready.
	Session *Session
	Before  M
	// Config alone has the write-only values. No line of impact may show them.
	Config M
	// Planned tells which attributes are known.
	Planned Attributes
	// AllKnown is set when the whole configuration is.
	AllKnown bool
	// Baseline is from the last refresh or apply. It is nil if the state has none.
	Baseline json.RawMessage
}

// planImpact sets and returns the impact of a create or an update. In a plan that is otherwise empty it stays as is.
func (r *managedResource[M]) planImpact(
	ctx context.Context, t transition, plan *tfsdk.Plan, private privateState, diags *diag.Diagnostics,
) (impacts []converge.Impact) {
	if plan.Raw.Equal(t.from) {
		return nil
	}
	t.to = plan.Raw
	known := true
	if !t.from.IsNull() {
		impacts, known = r.updateImpact(ctx, t, private, diags)
		impacts, _ = splitByMaintenance(impacts, Decode[M](ctx, t.valueType, t.to, diags).Hosts())
	} else if model, tells := any(Decode[M](ctx, t.valueType, t.to, diags)).(CreateImpact); tells {
		impacts, known = model.CreateImpact(AttributesOf(t.to))
	}
	if known {
		diags.Append(plan.SetAttribute(ctx, impactPath, converge.ImpactLines(impacts))...)
	} else {
		diags.Append(plan.SetAttribute(ctx, impactPath, types.ListUnknown(types.StringType))...)
	}
	return impacts
}

// updateImpact joins the impact of the change of settings with that of the repairs,
// and with that of the changes which hosts have missed during their maintenance.
func (r *managedResource[M]) updateImpact(
	ctx context.Context, t transition, private privateState, diags *diag.Diagnostics,
) (impacts []converge.Impact, known bool) {
	before, after := Decode[M](ctx, t.valueType, t.from, diags), Decode[M](ctx, t.valueType, t.to, diags)
	edited, allKnown := surelyDiffers(t.from, t.to), t.config.IsFullyKnown()
	// Unknown values may turn out as they were. The second plan is then empty, and has the stored impact.
	known = allKnown || edited || len(before.Shared().Drift) > 0
	if model, tells := any(after).(ChangeImpact[M]); tells && known && (edited || !allKnown) {
		impacts, known = model.Impact(ctx, Change[M]{
			Session:  r.Session,
			Before:   before,
			Config:   Decode[M](ctx, t.valueType, t.config, diags),
			Planned:  AttributesOf(t.to),
			AllKnown: allKnown,
			Baseline: getPrivate[json.RawMessage](ctx, private, baselineKey),
		})
	}
	pending := slices.Concat(getPrivate[[]converge.Impact](ctx, private, repairsKey),
		getPrivate[[]converge.Impact](ctx, private, missedKey))
	leaving := host.Names(host.Without(before.Hosts().Specs(), after.Hosts().Specs()))
	pending = slices.DeleteFunc(pending, func(i converge.Impact) bool { return slices.Contains(leaving, i.Host) })
	return slices.Concat(impacts, pending), known
}

// splitByMaintenance separates what an apply does from what it leaves until a host's maintenance has ended.
func splitByMaintenance(impacts []converge.Impact, hosts HostMap) (now, later []converge.Impact) {
	away := hosts.inMaintenance()
	for _, impact := range impacts {
		if slices.Contains(away, impact.Host) {
			later = append(later, impact)
		} else {
			now = append(now, impact)
		}
	}
	return now, later
}

// storeMissedImpact keeps the restarts that an update has spared the hosts in maintenance.
// No refresh looks at those hosts, so the plan that ends their maintenance could not find them otherwise.
func (r *managedResource[M]) storeMissedImpact(
	ctx context.Context, t transition, private privateState, diags *diag.Diagnostics,
) {
	hosts := Decode[M](ctx, t.valueType, t.to, diags).Hosts()
	var missed []converge.Impact
	if !t.from.IsNull() && len(hosts.inMaintenance()) > 0 {
		impacts, _ := r.updateImpact(ctx, t, private, diags)
		_, missed = splitByMaintenance(impacts, hosts)
		// A node is drained only in the apply that has the new version.
		missed = slices.DeleteFunc(missed, func(impact converge.Impact) bool { return impact.Kind != converge.Restart })
	}
	diags.Append(private.SetKey(ctx, missedKey, Marshal(converge.MergeImpacts(missed)))...)
}

// warnOfMoreImpact shows the disruption that a live look finds, and that the planned impact lacks.
// That happens when a host has changed since it was last read, as during its maintenance.
func (r *managedResource[M]) warnOfMoreImpact(after M, planned, seen []converge.Impact, diags *diag.Diagnostics) {
	// A resource in a cluster plans its impact from the objects that the refresh has just read.
	if r.inCluster() {
		return
	}
	disruptive := []converge.ImpactKind{converge.Interrupt, converge.Drain, converge.Restart}
	more := slices.DeleteFunc(converge.Unlisted(seen, planned), func(impact converge.Impact) bool {
		return !slices.Contains(disruptive, impact.Kind)
	})
	if len(more) > 0 {
		title := fmt.Sprintf("Apply will do more than impact lists (%s %q)", r.Kind, after.Title())
		diags.AddWarning(title, strings.Join(converge.ImpactLines(more), "\n"))
	}
}

// surelyDiffers reports whether a planned value differs from the stored one, whatever its unknown parts become.
func surelyDiffers(stored, planned tftypes.Value) bool {
	switch {
	case !planned.IsKnown():
		return false
	case planned.IsFullyKnown() || stored.IsNull():
		return !planned.Equal(stored)
	}
	var storedItems, plannedItems []tftypes.Value
	if stored.As(&storedItems) == nil && planned.As(&plannedItems) == nil {
		mayBeEqual := func(a, b tftypes.Value) bool { return !surelyDiffers(a, b) }
		return !slices.EqualFunc(storedItems, plannedItems, mayBeEqual)
	}
	storedFields, plannedFields := AttributesOf(stored), AttributesOf(planned)
	for name, value := range plannedFields {
		if was, has := storedFields[name]; !has || surelyDiffers(was, value) {
			return true
		}
	}
	return len(storedFields) != len(plannedFields)
}

// warnOfDestroyImpact shows the impact of a destroy, which has no planned value to hold it.
func (d Description) warnOfDestroyImpact(name string, impacts []converge.Impact, diags *diag.Diagnostics) {
	if lines := converge.ImpactLines(impacts); len(lines) > 0 {
		diags.AddWarning(fmt.Sprintf("Impact of destroying %s %q", d.Kind, name), strings.Join(lines, "\n"))
	}
}
