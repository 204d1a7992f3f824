package adapter

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// ImportState rebuilds a resource's state, and changes nothing on its hosts or in its cluster.
func (r *managedResource[M]) ImportState(
	ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse,
) {
	diags, state := &response.Diagnostics, &response.State
	switch {
	case !r.Session.MustBeReady(diags):
	case !r.inCluster():
		serial := r.importFromHost(ctx, request.ID, state, diags)
		storeSerial(ctx, response.Private, serial, diags)
	case r.ImportInCluster != nil:
		r.ImportInCluster(ctx, r.Session, request.ID, state, diags)
	default:
		diags.AddError(r.Kind+" needs no import", "Declare it and apply: it takes on what it has made before.")
	}
}

// importFromHost fills the state from the marker of any one host, and returns the marker's serial.
func (r *managedResource[M]) importFromHost(
	ctx context.Context, route string, state *tfsdk.State, diags *diag.Diagnostics,
) int64 {
	marker, err := r.readMarker(ctx, r.Session.Connector, route)
	if err == nil {
		err = SetStateFromJSON(state, marker.Declared)
	}
	if err == nil && r.FindHosts != nil {
		err = r.importOtherHosts(ctx, marker.ID, state, diags)
	}
	if err != nil {
		diags.AddError("Cannot import "+r.Kind, err.Error())
		return 0
	}
	// The imported values also count as the former state, so that pinned versions stay pinned.
	before := Decode[M](ctx, state.Schema.Type(), state.Raw, diags)
	r.setIdentity(ctx, state, &before, marker.ID, marker.Owner, diags)
	// The ref names the last restore, even if its block has since been taken out.
	if restores := marker.Restores; len(restores) > 0 {
		at := path.Root("ref").AtName("settings").AtMapKey(RestoreKey)
		var declared string
		diags.Append(state.GetAttribute(ctx, at, &declared)...)
		if declared == "" {
			diags.Append(state.SetAttribute(ctx, at, restores[len(restores)-1])...)
		}
	}
	return marker.Serial
}

// importOtherHosts adds the hosts that a marker does not declare. The marker's own host stays, even if it is not found.
func (r *managedResource[M]) importOtherHosts(
	ctx context.Context, id string, state *tfsdk.State, diags *diag.Diagnostics,
) error {
	var parent Ref
	diags.Append(state.GetAttribute(ctx, path.Root(r.ParentAttribute), &parent)...)
	hosts, err := r.FindHosts(ctx, r.Session.Connector, id, parent)
	if err != nil {
		return err
	}
	maps.Copy(hosts, Decode[M](ctx, state.Schema.Type(), state.Raw, diags).Hosts().Entries())
	diags.Append(state.SetAttribute(ctx, path.Root(r.HostsAttribute), hosts)...)
	return nil
}

// readMarker reads the marker of a resource of this type from the host at the route.
func (d Description) readMarker(
	ctx context.Context, connector *host.Connector, route string,
) (*inventory.Marker, error) {
	spec, err := host.ParseRoute(route)
	if err != nil {
		return nil, fmt.Errorf("the import ID is the address of any of its hosts, as [PROFILE/]ADDRESS[:PORT]: %w", err)
	}
	snapshot := connector.Host(spec).Observe(ctx, host.ProbeFiles(d.Role.MarkerPath()))
	if snapshot.Down != nil {
		return nil, fmt.Errorf("%s: %s\n  Next: %s", route, snapshot.Down.Text, snapshot.Down.Next)
	}
	marker, err := inventory.ReadMarker(snapshot, d.Role)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", route, err)
	case marker == nil:
		return nil, fmt.Errorf("%s has no %s: only what Slipway has installed can be imported", route,
			d.Role.MarkerPath())
	case marker.Kind != d.Kind:
		return nil, fmt.Errorf("%s belongs to %s %q: import it as that", route, marker.Kind, marker.Name)
	}
	return marker, nil
}

// SetStateFromJSON replaces the state with the given attributes. Those that the schema lacks are dropped.
func SetStateFromJSON(state *tfsdk.State, declared inventory.Declaration) (err error) {
	state.Raw, err = tfprotov6.RawState{JSON: Marshal(declared)}.UnmarshalWithOpts(state.Raw.Type(),
		tfprotov6.UnmarshalOpts{ValueFromJSONOpts: tftypes.ValueFromJSONOpts{IgnoreUndefinedAttributes: true}})
	return err
}

// ImportedRef returns the ref that an import of the resource would have, as JSON.
func ImportedRef[M Model[M]](
	ctx context.Context, session *Session, id string, diags *diag.Diagnostics,
) json.RawMessage {
	var model M
	imported := &managedResource[M]{session, model.Describe()}
	schema := imported.fullSchema(ctx)
	empty := tftypes.NewValue(schema.Type().TerraformType(ctx), nil)
	state := tfsdk.State{Schema: schema, Raw: empty}
	imported.importFromHost(ctx, id, &state, diags)
	return ToJSON(AttributesOf(state.Raw)["ref"])
}
