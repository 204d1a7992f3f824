package adapter

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

var hostKeysPath = path.Root("host_keys")

// planHostKeys keeps the stored keys, so that a plan shows only those of hosts that come, go, or get a new host_key.
func (d Description) planHostKeys(ctx context.Context, plan *tfsdk.Plan, from tftypes.Value, diags *diag.Diagnostics) {
	stored := keysOf(from)
	// The ref stays known, since providers are configured from it. So it takes the keys from before this apply.
	if !from.IsNull() && AttributesOf(plan.Raw)["ref"].IsKnown() {
		diags.Append(plan.SetAttribute(ctx, refKeysPath, stored)...)
	}
	had, _ := d.declaredKeys(from)
	wanted, known := d.declaredKeys(plan.Raw)
	if stored == nil || !known {
		diags.Append(plan.SetAttribute(ctx, hostKeysPath, types.MapUnknown(types.StringType))...)
		return
	}
	if maps.Equal(had, wanted) {
		return
	}
	keys := map[string]attr.Value{}
	for route, key := range stored {
		// What was never a host's route is a bastion's.
		if _, wasHost := had[route]; !wasHost {
			keys[route] = types.StringValue(key)
		}
	}
	for route, declared := range wanted {
		former, wasHost := had[route]
		if key, isStored := stored[route]; !wasHost || former != declared {
			keys[route] = types.StringUnknown()
		} else if isStored {
			keys[route] = types.StringValue(key)
		}
	}
	diags.Append(plan.SetAttribute(ctx, hostKeysPath, types.MapValueMust(types.StringType, keys))...)
}

// declaredKeys returns the host_key setting, by route, of each host of a resource and of the refs that it is given.
// Known is false if any of those hosts is unknown.
func (d Description) declaredKeys(resource tftypes.Value) (keys map[string]string, known bool) {
	keys, known = map[string]string{}, true
	for name, value := range AttributesOf(resource) {
		hosts := value
		if name != d.HostsAttribute {
			if !takesRef(name, value) || value.IsNull() {
				continue
			}
			hosts = AttributesOf(value)["hosts"]
		}
		known = known && value.IsKnown() && hosts.IsFullyKnown()
		for _, spec := range hostsOf(hosts).Specs() {
			keys[spec.Route()] += spec.HostKey
		}
	}
	return keys, known
}

// storeHostKeys stores the keys where the plan has left them unknown.
// One that no host has shown, as in a maintenance, is null until a refresh drops or finds it.
func storeHostKeys(
	ctx context.Context, state *tfsdk.State, planned tftypes.Value, keys map[string]string, diags *diag.Diagnostics,
) {
	plannedKeys := AttributesOf(planned)["host_keys"]
	if !plannedKeys.IsKnown() {
		diags.Append(state.SetAttribute(ctx, hostKeysPath, keys)...)
	}
	for route, value := range AttributesOf(plannedKeys) {
		if value.IsKnown() {
			continue
		}
		shown := types.StringNull()
		if key, has := keys[route]; has {
			shown = types.StringValue(key)
		}
		diags.Append(state.SetAttribute(ctx, hostKeysPath.AtMapKey(route), shown)...)
	}
	if ref := AttributesOf(planned)["ref"]; ref.IsKnown() && AttributesOf(ref).Known("host_keys") {
		keys = keysOf(ref)
	}
	diags.Append(state.SetAttribute(ctx, refKeysPath, keys)...)
}
