package adapter

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

// ModifyPlan sets every computed attribute itself. A computed value that only Read changes would give "No changes",
// so drift is planned as unknown whenever it has lines.
func (r *managedResource[M]) ModifyPlan(
	ctx context.Context,
	request resource.ModifyPlanRequest,
	response *resource.ModifyPlanResponse,
) {
	diags, plan := &response.Diagnostics, &response.Plan
	if request.Plan.Raw.IsNull() {
		r.checkProtection(request.State.Raw, diags)
		r.checkRename(
			Decode[M](ctx, plan.Schema.Type(), request.State.Raw, diags),
			AttributesOf(request.State.Raw),
			true,
			diags,
		)
		if r.DestroyWarning != "" {
			diags.AddWarning(r.DestroyWarning, "If you only renamed the resource, add a moved block.")
		}
		if r.PreflightsDestroy && r.ready() {
			r.planPreflight(ctx, request, request.Plan.Raw, request.Plan, diags)
		}
		return
	}
	set := func(name string, value any) { diags.Append(plan.SetAttribute(ctx, path.Root(name), value)...) }
	stored := AttributesOf(request.State.Raw)
	var before *M
	if !request.State.Raw.IsNull() {
		before = new(Decode[M](ctx, plan.Schema.Type(), request.State.Raw, diags))
		plan.Raw = r.carryOver(plan.Raw, stored)
		r.checkFixed(AttributesOf(plan.Raw), stored, diags)
	}
	planned := AttributesOf(plan.Raw)
	after := Decode[M](ctx, plan.Schema.Type(), plan.Raw, diags)
	if before == nil {
		r.checkRename(after, planned, false, diags)
	}
	if !r.inCluster() && planned.Known(r.HostsAttribute) {
		if before != nil {
			checkHostChanges(path.Root(r.HostsAttribute), (*before).Hosts().Specs(), after.Hosts().Specs(), diags)
		}
		if r.ready() {
			checkProfiles(path.Root(r.HostsAttribute), r.Session.Connector, after.Hosts().Specs(), diags)
		}
	}
	computed := after.Plan(before, planned, diags)
	for name, value := range after.Derive(ctx, r.Session, planned, diags) {
		set(name, value)
	}
	if diags.HasError() {
		return
	}
	if before != nil {
		computed.Ref.HostKeys = refKeys(request.State.Raw)
	}
	if r.inCluster() {
		// It is unknown in a create, so that what comes after is not checked against a cluster that still lacks this resource.
		cluster := types.ObjectUnknown(TargetTypes())
		if before != nil && planned.Known(r.RefInputs...) {
			diags.Append(plan.GetAttribute(ctx, path.Root(r.ParentAttribute), &cluster)...)
		}
		set("ref", passedRef(ctx, cluster, computed.Ref, diags))
	} else {
		set("ref", plannedRef(ctx, computed.Ref, r.knownExceptParentID(planned, r.RefInputs...), before == nil, diags))
	}
	if _, pins := planned["pinned_versions"]; pins && computed.PinnedVersions != nil {
		set("pinned_versions", computed.PinnedVersions)
	} else if pins {
		set("pinned_versions", types.MapUnknown(types.StringType))
	}

	edited := !plan.Raw.Equal(request.State.Raw)
	if edited || len((*before).Shared().Drift) > 0 {
		set("drift", types.ListUnknown(types.StringType))
	}
	if edited {
		set("host_keys", types.MapUnknown(types.StringType))
		// The ref stays known, since providers are configured from it. So it takes the keys from before this apply.
		if before != nil && AttributesOf(plan.Raw)["ref"].IsKnown() {
			diags.Append(plan.SetAttribute(ctx, refKeysPath, (*before).Shared().HostKeys)...)
		}
	}
	// A parent that this plan changes will be in another state by then, so a look now would mislead.
	steady := before == nil || r.ParentAttribute == "" || planned[r.ParentAttribute].Equal(stored[r.ParentAttribute])
	if !r.ready() || !r.knownExceptParentID(AttributesOf(request.Config.Raw), slices.Collect(maps.Keys(planned))...) {
		return
	}
	if edited && steady {
		r.planPreflight(ctx, request, request.Config.Raw, *plan, diags)
	}
	if before != nil && r.SecretsVersionAttribute != "" &&
		planned[r.SecretsVersionAttribute].Equal(stored[r.SecretsVersionAttribute]) {
		r.warnOfChangedSecrets(ctx, request, diags)
	}
}

func (r *managedResource[M]) checkRename(m M, values Attributes, destroyed bool, diags *diag.Diagnostics) {
	if r.Session == nil || r.inCluster() || diags.HasError() {
		return
	}
	places := map[string]string{}
	for _, spec := range m.Hosts().Specs() {
		if spec.Address != "" {
			places[spec.Route()] = "on the same hosts, such as " + spec.Name
		}
	}
	// Hosts that are not known yet may be the same ones, so then the name decides, within what the resource stands on.
	if destroyed || !values.Known(r.HostsAttribute) {
		var parentID string
		if id := AttributesOf(values[r.ParentAttribute])["id"]; id.Type() != nil && id.IsKnown() {
			_ = id.As(&parentID) // It is a string.
		}
		places[m.Title()+" on "+parentID] = "under the same name"
	}
	r.Session.renames.note(r.Kind, m.Title(), places, destroyed, diags)
}

// knownExceptParentID reports whether the attributes are known, but for the ID of a parent that is yet to be made.
func (d Description) knownExceptParentID(values Attributes, names ...string) bool {
	for _, name := range names {
		if name == d.ParentAttribute && !d.inCluster() && values[name].IsKnown() &&
			AttributesOf(values[name]).Known("hosts", "settings", "version", "name") {
			continue
		}
		if !values.Known(name) {
			return false
		}
	}
	return true
}

// carryOver keeps the stored identity, and the stored spelling of a version that is the same.
func (d Description) carryOver(plan tftypes.Value, stored Attributes) tftypes.Value {
	planned := maps.Clone(AttributesOf(plan))
	for _, name := range []string{"id", "owner_id", "drift", "host_keys"} {
		planned[name] = stored[name]
	}
	var is, was string
	if planned[d.VersionAttribute].As(&is) == nil && stored[d.VersionAttribute].As(&was) == nil && is != "" &&
		check.ParsedVersion(is) == check.ParsedVersion(was) {
		planned[d.VersionAttribute] = stored[d.VersionAttribute]
	}
	return tftypes.NewValue(plan.Type(), map[string]tftypes.Value(planned))
}

// checkFixed refuses where others would replace: a replacement would take the data with it.
func (d Description) checkFixed(planned, stored Attributes, diags *diag.Diagnostics) {
	for _, name := range append([]string{"name"}, d.FixedAttributes...) {
		if _, has := planned[name]; has && planned.Known(name) && !planned[name].Equal(stored[name]) {
			diags.AddAttributeError(path.Root(name), name+" cannot change", fmt.Sprintf(
				"It is %s, and the configuration says %s. Put it back, or declare a second resource and move to that.",
				ToJSON(stored[name]),
				ToJSON(planned[name]),
			))
		}
	}
	if d.ParentAttribute == "" || !planned[d.ParentAttribute].IsKnown() {
		return
	}
	if is, was := AttributesOf(planned[d.ParentAttribute])["id"], AttributesOf(stored[d.ParentAttribute])["id"]; is.IsKnown() &&
		!is.IsNull() &&
		!was.IsNull() &&
		!is.Equal(was) {
		diags.AddAttributeError(path.Root(d.ParentAttribute), "This is another cluster", fmt.Sprintf(
			"The resource stands on the cluster with the ID %s, and this ref has the ID %s. Destroy it first, and then declare it on the other cluster.",
			ToJSON(was),
			ToJSON(is),
		))
	}
}

func protected(resource tftypes.Value) bool {
	value, has := AttributesOf(resource)["deletion_protection"]
	return has && value.Equal(tftypes.NewValue(tftypes.Bool, true))
}

// checkProtection runs in the plan, which stops a destroy early, and in Delete, which also stops a taint or -replace.
func (d Description) checkProtection(state tftypes.Value, diags *diag.Diagnostics) {
	if protected(state) {
		diags.AddError("deletion_protection is on", fmt.Sprintf(
			"This run would destroy %s %s. If you renamed the resource, add a moved block. To destroy it, set deletion_protection = false, and apply that first.",
			d.Kind,
			ToJSON(AttributesOf(state)["name"]),
		))
	}
}

// planPreflight looks at the hosts or the cluster, only to warn of what the apply would refuse or replace.
func (r *managedResource[M]) planPreflight(
	ctx context.Context,
	request resource.ModifyPlanRequest,
	config tftypes.Value,
	plan tfsdk.Plan,
	diags *diag.Diagnostics,
) {
	ctx, cancel := context.WithTimeout(ctx, ReadLimit)
	defer cancel()
	op, err := r.newOperation(
		ctx,
		plan.Schema.Type(),
		request.State.Raw,
		plan.Raw,
		config,
		storedSerial(ctx, request.Private),
		diags,
	)
	var seen converge.Plan
	if err == nil {
		seen, err = op.plan(ctx)
	}
	if err != nil {
		diags.AddWarning("Could not look ahead", err.Error())
	}
	op.warn(diags, "Apply will refuse, unless this has changed by then", seen.WithSeverity(converge.Refusal))
	op.warn(diags, NoteTitle, seen.WithSeverity(converge.Warning))
}

const NoteTitle = "Take note"

// warn names the resource in the title: of the warnings that share one, Terraform shows only the first.
func (op operation) warn(diags *diag.Diagnostics, title string, findings []converge.Finding) {
	if len(findings) > 0 {
		diags.AddWarning(
			fmt.Sprintf("%s (%s %q)", title, op.kind, op.inventory.Name),
			converge.FormatFindings(findings),
		)
	}
}
