package adapter

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// serialKey holds, in a resource's private state, the serial of the apply that wrote the state.
// Markers hold one too, which is how a state learns that it is older than its hosts.
const serialKey = "serial"

// privateState is the framework's, whose type is not exported.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func storedSerial(ctx context.Context, private privateState) int64 {
	var serial int64
	stored, _ := private.GetKey(ctx, serialKey) // It fails only for a key that is not valid.
	_ = json.Unmarshal(stored, &serial)         // A state without one has the serial 0.
	return serial
}

func storeSerial(ctx context.Context, private privateState, serial int64, diags *diag.Diagnostics) {
	diags.Append(private.SetKey(ctx, serialKey, Marshal(serial))...)
}
