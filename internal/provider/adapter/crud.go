package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

const ReadLimit = 5 * time.Minute

// withTimeout limits an operation by the timeouts block.
func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the limit of %s in the timeouts block ran out", limit))
}

// Create sets no state when it fails: that would taint the resource, and the next apply would begin by destroying it.
// The next apply resumes from the hosts' markers instead.
func (r *managedResource[M]) Create(
	ctx context.Context,
	request resource.CreateRequest,
	response *resource.CreateResponse,
) {
	planned := Decode[M](ctx, request.Plan.Schema.Type(), request.Plan.Raw, &response.Diagnostics)
	limit, failures := planned.Shared().Timeouts.Create(ctx, time.Hour)
	response.Diagnostics.Append(failures...)
	r.converge(
		ctx,
		limit,
		request.Plan.Raw,
		request.Config.Raw,
		&response.State,
		response.Private,
		&response.Diagnostics,
	)
}

// Update keeps the old state when it fails, so that the next plan shows the change again.
func (r *managedResource[M]) Update(
	ctx context.Context,
	request resource.UpdateRequest,
	response *resource.UpdateResponse,
) {
	planned := Decode[M](ctx, request.Plan.Schema.Type(), request.Plan.Raw, &response.Diagnostics)
	limit, failures := planned.Shared().Timeouts.Update(ctx, 12*time.Hour)
	response.Diagnostics.Append(failures...)
	r.converge(
		ctx,
		limit,
		request.Plan.Raw,
		request.Config.Raw,
		&response.State,
		response.Private,
		&response.Diagnostics,
	)
}

func (r *managedResource[M]) Delete(
	ctx context.Context,
	request resource.DeleteRequest,
	response *resource.DeleteResponse,
) {
	r.checkProtection(request.State.Raw, &response.Diagnostics)
	stored := Decode[M](ctx, request.State.Schema.Type(), request.State.Raw, &response.Diagnostics)
	limit, failures := stored.Shared().Timeouts.Delete(ctx, time.Hour)
	response.Diagnostics.Append(failures...)
	nothing := tftypes.NewValue(request.State.Raw.Type(), nil)
	r.converge(ctx, limit, nothing, nothing, &response.State, request.Private, &response.Diagnostics)
}

// converge moves the hosts from state to target, and then the state too.
func (r *managedResource[M]) converge(
	ctx context.Context,
	limit time.Duration,
	target, config tftypes.Value,
	state *tfsdk.State,
	private privateState,
	diags *diag.Diagnostics,
) {
	if diags.HasError() || !r.MustBeReady(diags) {
		return
	}
	running, cancel := withTimeout(ctx, limit)
	defer cancel()
	op, err := r.newOperation(
		running,
		state.Schema.Type(),
		state.Raw,
		target,
		config,
		storedSerial(ctx, private),
		diags,
	)
	var id string
	var left converge.Plan
	if err == nil {
		id, left, err = r.apply(running, op)
	}
	if err != nil && running.Err() == nil && !inventory.IsOutdatedState(err) && onlyUnprotects(state.Raw, target) {
		// Otherwise a cluster that is beyond repair could never be destroyed.
		diags.AddWarning("deletion_protection is off, and the rest is not repaired", err.Error())
		id, err = op.inventory.ID, nil
		// The markers still say protected, so the state must count as newer than they are. One that was older stays older.
		op.inventory.Serial = op.inventory.StoredSerial + 1
	}
	if _, refused := errors.AsType[*converge.RefusedError](err); refused {
		diags.AddError(fmt.Sprintf("%s %q is refused", r.Kind, op.inventory.Name), err.Error())
		return
	}
	if err != nil {
		diags.AddError(fmt.Sprintf("%s %q failed", r.Kind, op.inventory.Name), err.Error())
		return
	}
	op.warn(diags, "Not repaired", left.WithSeverity(converge.Repairable, converge.Unrepairable))
	op.warn(diags, NoteTitle, left.WithSeverity(converge.Warning))
	if target.IsNull() {
		return
	}
	var before *M
	if !state.Raw.IsNull() {
		before = new(Decode[M](ctx, state.Schema.Type(), state.Raw, diags))
	}
	state.Raw = target
	r.setIdentity(ctx, state, before, id, op.inventory.Owner, diags)
	storeSerial(ctx, private, op.inventory.Serial, diags)
	keys := refKeys(target)
	if !AttributesOf(AttributesOf(target)["ref"]).Known("host_keys") || !AttributesOf(target)["ref"].IsKnown() {
		keys = op.hostKeys()
	}
	diags.Append(state.SetAttribute(ctx, refKeysPath, keys)...)
	diags.Append(state.SetAttribute(ctx, path.Root("drift"), left.Lines())...)
	// A plain repair leaves the keys as planned, so that its plan shows the drift and nothing else.
	if !AttributesOf(target).Known("host_keys") {
		diags.Append(state.SetAttribute(ctx, path.Root("host_keys"), op.hostKeys())...)
	}
}

func onlyUnprotects(from, to tftypes.Value) bool {
	before, after := AttributesOf(from), AttributesOf(to)
	for name, value := range after {
		if was, stored := before[name]; !stored ||
			value.IsKnown() && !value.Equal(was) && name != "deletion_protection" {
			return false
		}
	}
	return protected(from) && !to.IsNull() && !protected(to)
}

// setIdentity sets the IDs, and the ref that follows from them, by the function that planned it.
func (r *managedResource[M]) setIdentity(
	ctx context.Context,
	state *tfsdk.State,
	before *M,
	id, owner string,
	diags *diag.Diagnostics,
) {
	diags.Append(state.SetAttribute(ctx, path.Root("id"), id)...)
	diags.Append(state.SetAttribute(ctx, path.Root("owner_id"), owner)...)
	// The plan has said what there is to say about these values.
	var repeated diag.Diagnostics
	computed := Decode[M](ctx, state.Schema.Type(), state.Raw, diags).Plan(before, AttributesOf(state.Raw), &repeated)
	if !r.inCluster() {
		diags.Append(state.SetAttribute(ctx, path.Root("ref"), computed.Ref)...)
		return
	}
	var cluster types.Object
	diags.Append(state.GetAttribute(ctx, path.Root(r.ParentAttribute), &cluster)...)
	diags.Append(state.SetAttribute(ctx, path.Root("ref"), passedRef(ctx, cluster, computed.Ref, diags))...)
}

// Read stops after comparing. It takes no lock, and never drops the resource: unreachable is not deleted.
func (r *managedResource[M]) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	diags := &response.Diagnostics
	if !r.ready() {
		diags.AddWarning(
			"Drift was not checked",
			"The provider's settings are not known yet, so "+r.Kind+" keeps its stored state.",
		)
		return
	}
	limit, failures := Decode[M](
		ctx,
		request.State.Schema.Type(),
		request.State.Raw,
		diags,
	).Shared().
		Timeouts.Read(
		ctx,
		ReadLimit,
	)
	diags.Append(failures...)
	running, cancel := withTimeout(ctx, limit)
	defer cancel()
	op, err := r.newOperation(
		running,
		request.State.Schema.Type(),
		request.State.Raw,
		request.State.Raw,
		tftypes.Value{},
		storedSerial(ctx, request.Private),
		diags,
	)
	var seen converge.Plan
	if err == nil {
		seen, err = op.plan(running)
	}
	if err != nil {
		diags.AddError(fmt.Sprintf("%s %q cannot be read", r.Kind, op.inventory.Name), err.Error())
		return
	}
	op.warn(diags, "Apply will not repair this", seen.WithSeverity(converge.Unrepairable, converge.Refusal))
	op.warn(diags, NoteTitle, seen.WithSeverity(converge.Warning))
	diags.Append(response.State.SetAttribute(ctx, path.Root("drift"), seen.Lines())...)
	diags.Append(response.State.SetAttribute(ctx, path.Root("host_keys"), op.hostKeys())...)
	// Otherwise a ref changes only in an apply, so that an output of it does not show in the plan after one.
	if refKeys(request.State.Raw) == nil {
		diags.Append(response.State.SetAttribute(ctx, refKeysPath, op.hostKeys())...)
	}
}
