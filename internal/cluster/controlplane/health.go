package controlplane

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// ClusterHealth is what the API shows of how the cluster as a whole works.
type ClusterHealth struct{}

func (p *ControlPlane) readClusterHealth(context.Context, *Observation) (health ClusterHealth) {
	return health
}

func checkClusterHealth(*input) (plan converge.Plan) { return plan }
