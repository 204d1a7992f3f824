package provider

import (
	"context"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// ImportState rebuilds the state from the marker of any one host, and changes nothing there.
func (r *managed[M]) ImportState(ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	diags, state := &response.Diagnostics, &response.State
	if !r.mustBeReady(diags) {
		return
	}
	if r.inCluster() {
		if r.restate == nil {
			diags.AddError(r.kind+" needs no import", "Declare it and apply: it takes on what it has made before.")
			return
		}
		r.restate(ctx, r.session, request.ID, state, diags)
		return
	}
	serial := r.importFromHost(ctx, request.ID, state, diags)
	storeSerial(ctx, response.Private, serial, diags)
}

// importFromHost fills the state from a host's marker, and returns the marker's serial.
func (r *managed[M]) importFromHost(ctx context.Context, route string, state *tfsdk.State, diags *diag.Diagnostics) int64 {
	marker, err := r.readMarker(ctx, route)
	if err == nil {
		err = restate(state, marker.Declared)
	}
	if err == nil && r.findHosts != nil {
		var parent refModel
		diags.Append(state.GetAttribute(ctx, path.Root(r.parent), &parent)...)
		var hosts hostMap
		if hosts, err = r.findHosts(ctx, r.session.fleet, marker.ID, parent); err == nil {
			// The marker's own host counts even if its Node is gone.
			maps.Copy(hosts, decode[M](ctx, state.Schema.Type(), state.Raw, diags).Hosts().entries())
			diags.Append(state.SetAttribute(ctx, path.Root(r.hosts), hosts)...)
		}
	}
	if err != nil {
		diags.AddError("Cannot import "+r.kind, err.Error())
		return 0
	}
	// Its own past: what was pinned stays pinned, and the last restore stays done.
	before := decode[M](ctx, state.Schema.Type(), state.Raw, diags)
	r.identify(ctx, state, &before, marker.ID, marker.Owner, diags)
	if restores := marker.Restores; len(restores) > 0 {
		at := path.Root("ref").AtName("settings").AtMapKey(restoreKey)
		var declared string
		if diags.Append(state.GetAttribute(ctx, at, &declared)...); declared == "" {
			diags.Append(state.SetAttribute(ctx, at, restores[len(restores)-1])...)
		}
	}
	return marker.Serial
}

func (r *managed[M]) readMarker(ctx context.Context, route string) (*host.Marker, error) {
	spec, err := host.ParseRoute(route)
	if err != nil {
		return nil, fmt.Errorf("the import ID is the address of any of its hosts, as [PROFILE/]ADDRESS[:PORT]: %w", err)
	}
	snapshot := r.session.fleet.Host(spec).Observe(ctx, host.ProbeFiles(r.role.MarkerPath()))
	if snapshot.Down != nil {
		return nil, fmt.Errorf("%s: %s\n  Next: %s", route, snapshot.Down.Text, snapshot.Down.Next)
	}
	marker, err := snapshot.Marker(r.role)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", route, err)
	case marker == nil:
		return nil, fmt.Errorf("%s has no %s: only what Slipway has installed can be imported", route, r.role.MarkerPath())
	case marker.Kind != r.kind:
		return nil, fmt.Errorf("%s belongs to %s %q: import it as that", route, marker.Kind, marker.Name)
	}
	return marker, nil
}

func restate(state *tfsdk.State, declared host.Declaration) (err error) {
	state.Raw, err = tfprotov6.RawState{JSON: marshal(declared)}.UnmarshalWithOpts(state.Raw.Type(),
		tfprotov6.UnmarshalOpts{ValueFromJSONOpts: tftypes.ValueFromJSONOpts{IgnoreUndefinedAttributes: true}})
	return err
}
