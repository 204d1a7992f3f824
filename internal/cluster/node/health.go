package node

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// HealthObservation is what the API shows of how the nodes and their system pods work.
type HealthObservation struct{}

// ReadHealth fills in o.Health. It needs the Nodes, and an API that is up.
func (o *Observation) ReadHealth(context.Context, Spec, inventory.Inventory) {}

// CheckHealth reports nodes that are Ready and still do not work.
func CheckHealth(*Group) (plan converge.Plan) { return plan }
