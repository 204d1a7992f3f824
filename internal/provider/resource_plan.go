package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// ModifyPlan sets every computed attribute itself. A computed value that only Read changes would give "No changes",
// so drift is planned as unknown whenever it has lines.
func (r *managed[M]) ModifyPlan(
	ctx context.Context,
	request resource.ModifyPlanRequest,
	response *resource.ModifyPlanResponse,
) {
	diags, plan := &response.Diagnostics, &response.Plan
	if request.Plan.Raw.IsNull() {
		r.checkProtection(request.State.Raw, diags)
		r.checkRename(
			decode[M](ctx, plan.Schema.Type(), request.State.Raw, diags),
			attributesOf(request.State.Raw),
			true,
			diags,
		)
		if r.farewell != "" {
			diags.AddWarning(r.farewell, "If you only renamed the resource, add a moved block.")
		}
		if r.foreseesDestroy && r.ready() {
			r.foresee(ctx, request, request.Plan.Raw, request.Plan, diags)
		}
		return
	}
	set := func(name string, value any) { diags.Append(plan.SetAttribute(ctx, path.Root(name), value)...) }
	stored := attributesOf(request.State.Raw)
	var before *M
	if !request.State.Raw.IsNull() {
		before = new(decode[M](ctx, plan.Schema.Type(), request.State.Raw, diags))
		plan.Raw = r.carryOver(plan.Raw, stored)
		r.checkFixed(attributesOf(plan.Raw), stored, diags)
	}
	planned := attributesOf(plan.Raw)
	after := decode[M](ctx, plan.Schema.Type(), plan.Raw, diags)
	if before == nil {
		r.checkRename(after, planned, false, diags)
	}
	if !r.inCluster() && planned.known(r.hosts) {
		if before != nil {
			checkHostChanges(path.Root(r.hosts), (*before).Hosts().specs(), after.Hosts().specs(), diags)
		}
		if r.ready() {
			checkProfiles(path.Root(r.hosts), r.session.connector, after.Hosts().specs(), diags)
		}
	}
	computed := after.Plan(before, planned, diags)
	for name, value := range after.Derive(ctx, r.session, planned, diags) {
		set(name, value)
	}
	if diags.HasError() {
		return
	}
	if before != nil {
		computed.ref.HostKeys = refKeys(request.State.Raw)
	}
	if r.inCluster() {
		// It is unknown in a create, so that what comes after is not checked against a cluster that still lacks this resource.
		cluster := types.ObjectUnknown(targetTypes())
		if before != nil && planned.known(r.refInputs...) {
			diags.Append(plan.GetAttribute(ctx, path.Root(r.parent), &cluster)...)
		}
		set("ref", passedRef(ctx, cluster, computed.ref, diags))
	} else {
		set("ref", plannedRef(ctx, computed.ref, r.settled(planned, r.refInputs...), before == nil, diags))
	}
	if _, pins := planned["pinned_versions"]; pins && computed.pinned != nil {
		set("pinned_versions", computed.pinned)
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
		if before != nil && attributesOf(plan.Raw)["ref"].IsKnown() {
			diags.Append(plan.SetAttribute(ctx, refKeysPath, (*before).Shared().HostKeys)...)
		}
	}
	// A parent that this plan changes will be in another state by then, so a look now would mislead.
	steady := before == nil || r.parent == "" || planned[r.parent].Equal(stored[r.parent])
	if !r.ready() || !r.settled(attributesOf(request.Config.Raw), slices.Collect(maps.Keys(planned))...) {
		return
	}
	if edited && steady {
		r.foresee(ctx, request, request.Config.Raw, *plan, diags)
	}
	if before != nil && r.secretsVersion != "" && planned[r.secretsVersion].Equal(stored[r.secretsVersion]) {
		r.warnOfChangedSecrets(ctx, request, diags)
	}
}

func (r *managed[M]) checkRename(m M, values attributes, destroyed bool, diags *diag.Diagnostics) {
	if r.session == nil || r.inCluster() || diags.HasError() {
		return
	}
	places := map[string]string{}
	for _, spec := range m.Hosts().specs() {
		if spec.Address != "" {
			places[spec.Route()] = "on the same hosts, such as " + spec.Name
		}
	}
	// Hosts that are not known yet may be the same ones, so then the name decides, within what the resource stands on.
	if destroyed || !values.known(r.hosts) {
		var parentID string
		if id := attributesOf(values[r.parent])["id"]; id.Type() != nil && id.IsKnown() {
			_ = id.As(&parentID) // It is a string.
		}
		places[m.Title()+" on "+parentID] = "under the same name"
	}
	r.session.renames.note(r.kind, m.Title(), places, destroyed, diags)
}

// settled reports whether the attributes are known, but for the ID of a parent that is yet to be made.
func (d description) settled(values attributes, names ...string) bool {
	for _, name := range names {
		if name == d.parent && !d.inCluster() && values[name].IsKnown() &&
			attributesOf(values[name]).known("hosts", "settings", "version", "name") {
			continue
		}
		if !values.known(name) {
			return false
		}
	}
	return true
}

// carryOver keeps the stored identity, and the stored spelling of a version that is the same.
func (d description) carryOver(plan tftypes.Value, stored attributes) tftypes.Value {
	planned := maps.Clone(attributesOf(plan))
	for _, name := range []string{"id", "owner_id", "drift", "host_keys"} {
		planned[name] = stored[name]
	}
	var is, was string
	if planned[d.version].As(&is) == nil && stored[d.version].As(&was) == nil && is != "" &&
		version(is) == version(was) {
		planned[d.version] = stored[d.version]
	}
	return tftypes.NewValue(plan.Type(), map[string]tftypes.Value(planned))
}

// checkFixed refuses where others would replace: a replacement would take the data with it.
func (d description) checkFixed(planned, stored attributes, diags *diag.Diagnostics) {
	for _, name := range append([]string{"name"}, d.fixed...) {
		if _, has := planned[name]; has && planned.known(name) && !planned[name].Equal(stored[name]) {
			diags.AddAttributeError(path.Root(name), name+" cannot change", fmt.Sprintf(
				"It is %s, and the configuration says %s. Put it back, or declare a second resource and move to that.",
				toJSON(stored[name]),
				toJSON(planned[name]),
			))
		}
	}
	if d.parent == "" || !planned[d.parent].IsKnown() {
		return
	}
	if is, was := attributesOf(planned[d.parent])["id"], attributesOf(stored[d.parent])["id"]; is.IsKnown() &&
		!is.IsNull() &&
		!was.IsNull() &&
		!is.Equal(was) {
		diags.AddAttributeError(path.Root(d.parent), "This is another cluster", fmt.Sprintf(
			"The resource stands on the cluster with the ID %s, and this ref has the ID %s. Destroy it first, and then declare it on the other cluster.",
			toJSON(was),
			toJSON(is),
		))
	}
}

// checkDataFolder refuses a temporary folder for a new resource.
// An existing one cannot move its data, and must still be able to back it up and to be destroyed, so it gets a warning.
func checkDataFolder(at path.Path, folder string, exists bool, diags *diag.Diagnostics) {
	err := checkNotTemporary(folder)
	if err != nil && exists {
		diags.AddAttributeWarning(
			at,
			"The data may be lost",
			err.Error()+". Back it up, and move to a new resource with another folder.",
		)
	} else if err != nil {
		diags.AddAttributeError(at, "This folder does not keep data", err.Error())
	}
}

func protected(resource tftypes.Value) bool {
	value, has := attributesOf(resource)["deletion_protection"]
	return has && value.Equal(tftypes.NewValue(tftypes.Bool, true))
}

// checkProtection runs in the plan, which stops a destroy early, and in Delete, which also stops a taint or -replace.
func (d description) checkProtection(state tftypes.Value, diags *diag.Diagnostics) {
	if protected(state) {
		diags.AddError("deletion_protection is on", fmt.Sprintf(
			"This run would destroy %s %s. If you renamed the resource, add a moved block. To destroy it, set deletion_protection = false, and apply that first.",
			d.kind,
			toJSON(attributesOf(state)["name"]),
		))
	}
}

// plannedRef leaves only the ID unknown in a create, so that what builds on the resource can be checked in the same plan.
func plannedRef(ctx context.Context, ref refModel, settled, creating bool, diags *diag.Diagnostics) attr.Value {
	if !settled {
		return types.ObjectUnknown(refTypes)
	}
	object, failures := types.ObjectValueFrom(ctx, refTypes, ref)
	diags.Append(failures...)
	if !creating && ref.ID != "" {
		return object
	}
	fields := object.Attributes()
	fields["id"] = types.StringUnknown()
	if creating {
		fields["host_keys"] = types.MapUnknown(types.StringType)
	}
	return types.ObjectValueMust(refTypes, fields)
}

// foresee looks at the hosts or the cluster, only to warn of what the apply would refuse or replace.
func (r *managed[M]) foresee(
	ctx context.Context,
	request resource.ModifyPlanRequest,
	config tftypes.Value,
	plan tfsdk.Plan,
	diags *diag.Diagnostics,
) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	op, err := r.operation(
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
		seen, err = op.look(ctx)
	}
	if err != nil {
		diags.AddWarning("Could not look ahead", err.Error())
	}
	op.warn(diags, "Apply will refuse, unless this has changed by then", seen.WithSeverity(converge.Refusal))
	op.warn(diags, noteTitle, seen.WithSeverity(converge.Warning))
}

const noteTitle = "Take note"

// warn names the resource in the title: of the warnings that share one, Terraform shows only the first.
func (op operation) warn(diags *diag.Diagnostics, title string, findings []converge.Finding) {
	if len(findings) > 0 {
		diags.AddWarning(fmt.Sprintf("%s (%s %q)", title, op.kind, op.roster.Name), converge.FormatFindings(findings))
	}
}
