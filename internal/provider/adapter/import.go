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

// ImportState rebuilds the state from the marker of any one host, and changes nothing there.
func (r *managedResource[M]) ImportState(
	ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse,
) {
	diags, state := &response.Diagnostics, &response.State
	if !r.MustBeReady(diags) {
		return
	}
	if r.inCluster() {
		if r.ImportInCluster == nil {
			diags.AddError(r.Kind+" needs no import", "Declare it and apply: it takes on what it has made before.")
			return
		}
		r.ImportInCluster(ctx, r.Session, request.ID, state, diags)
		return
	}
	marker, err := r.readMarker(ctx, r.Session.Connector, request.ID)
	if err == nil {
		err = SetStateFromJSON(state, marker.Declared)
	}
	if err == nil && r.FindHosts != nil {
		var parent Ref
		diags.Append(state.GetAttribute(ctx, path.Root(r.ParentAttribute), &parent)...)
		var hosts HostMap
		if hosts, err = r.FindHosts(ctx, r.Session.Connector, marker.ID, parent); err == nil {
			// The marker's own host counts even if its Node is gone.
			maps.Copy(hosts, Decode[M](ctx, state.Schema.Type(), state.Raw, diags).Hosts().Entries())
			diags.Append(state.SetAttribute(ctx, path.Root(r.HostsAttribute), hosts)...)
		}
	}
	if err != nil {
		diags.AddError("Cannot import "+r.Kind, err.Error())
		return
	}
	// Its own past: what was pinned stays pinned, and the last restore stays done.
	before := Decode[M](ctx, state.Schema.Type(), state.Raw, diags)
	r.setIdentity(ctx, state, &before, marker.ID, marker.Owner, diags)
	storeSerial(ctx, response.Private, marker.Serial, diags)
	if restores := marker.Restores; len(restores) > 0 {
		at := path.Root("ref").AtName("settings").AtMapKey(RestoreKey)
		var declared string
		if diags.Append(state.GetAttribute(ctx, at, &declared)...); declared == "" {
			diags.Append(state.SetAttribute(ctx, at, restores[len(restores)-1])...)
		}
	}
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
	imported := &managedResource[M]{Configured{session}, model.Describe()}
	schema := imported.fullSchema(ctx)
	empty := tftypes.NewValue(schema.Type().TerraformType(ctx), nil)
	response := resource.ImportStateResponse{State: tfsdk.State{Schema: schema, Raw: empty}}
	imported.ImportState(ctx, resource.ImportStateRequest{ID: id}, &response)
	diags.Append(response.Diagnostics...)
	return ToJSON(AttributesOf(response.State.Raw)["ref"])
}
