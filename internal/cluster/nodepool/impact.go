package nodepool

import (
	"encoding/json"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Baseline returns the node.Baseline of an observation, as JSON. It is for node.ChangeImpact.
func (p *Pool) Baseline(o node.Observation) json.RawMessage {
	encoded, _ := json.Marshal(p.spec.Baseline(p.declared.Hosts, o)) // Strings always encode.
	return encoded
}

// DestroyImpact says what the end of a pool disrupts. It takes all nodes at once.
func DestroyImpact(spec node.Spec, hosts []host.Spec) []converge.Impact {
	spec.Drain.MaxUnavailable = 0
	return spec.LeaveImpact(hosts, node.Baseline{})
}
