package adapter

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// The keys of a resource's private state.
const (
	// serialKey holds the serial of the apply that wrote the state.
	// Markers hold one too, which is how a state learns that it is older than its hosts.
	serialKey = "serial"
	// approvalsKey holds the risky repairs among the stored drift. A user who approves a plan approves these.
	approvalsKey = "approvals"
	// repairsKey holds what the repair of the stored drift would disrupt.
	repairsKey = "repair_impact"
	// missedKey holds what hosts in maintenance were spared, and will get when it ends.
	missedKey = "missed_impact"
	// maintenanceKey holds the maintenance of the resources that this one builds on, as the last refresh knew it.
	maintenanceKey = "maintenance"
	// baselineKey holds what a Baseliner keeps of the last observation.
	baselineKey = "baseline"
)

// privateState is the framework's, whose type is not exported.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// getPrivate returns the value under a key, or the zero value if the state has none.
func getPrivate[T int64 | []converge.Approval | []converge.Impact | json.RawMessage | maintenance](
	ctx context.Context, private privateState, key string,
) T {
	var value T
	stored, _ := private.GetKey(ctx, key) // It fails only for a key that is not valid.
	_ = json.Unmarshal(stored, &value)
	return value
}

func storedSerial(ctx context.Context, private privateState) int64 {
	return getPrivate[int64](ctx, private, serialKey)
}

func storeSerial(ctx context.Context, private privateState, serial int64, diags *diag.Diagnostics) {
	diags.Append(private.SetKey(ctx, serialKey, Marshal(serial))...)
}

// storeDrift stores a plan's drift lines, and with them what the next plan must know of their repair.
func storeDrift(
	ctx context.Context, state *tfsdk.State, private privateState, plan outcome, diags *diag.Diagnostics,
) {
	diags.Append(state.SetAttribute(ctx, path.Root("drift"), plan.Lines())...)
	diags.Append(private.SetKey(ctx, approvalsKey, Marshal(plan.Approvals()))...)
	diags.Append(private.SetKey(ctx, repairsKey, Marshal(plan.Impacts()))...)
	diags.Append(private.SetKey(ctx, baselineKey, plan.baseline)...)
}
