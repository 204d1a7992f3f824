package node

import "github.com/slipway/terraform-provider-slipway/internal/converge"

// MoveStrayFiles moves aside the files that take the place of Slipway's own.
func MoveStrayFiles(*Group) (plan converge.Plan) { return plan }
