package etcd

import (
	"context"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
)

// findClosedPorts tries each member's ports from the other members' hosts.
func (c *Cluster) findClosedPorts(ctx context.Context, hosts host.Snapshots) map[string]firewall.Closure {
	var targets []firewall.Target
	var sources []host.Spec
	for _, state := range c.inventory.Resolve(hosts).HostStates {
		if state.Down == nil && !state.Leaving {
			ports := []int{c.spec.ClientPort, c.spec.PeerPort}
			targets = append(targets, firewall.NewTarget(state.Spec, state.Facts, state.Marker != nil, ports))
			sources = append(sources, state.Spec)
		}
	}
	return firewall.FindClosed(ctx, c.connector, targets, sources)
}

// checkPorts refuses a new host whose ports the others cannot reach, and names a member whose ports have been closed.
func checkPorts(d *diff) (plan converge.Plan) {
	for _, m := range d.members {
		// Members need only each other's peer port. The client port may be open to the control plane's hosts alone.
		if closure := d.closedPorts[m.Route()]; slices.Contains(closure.Ports, d.spec.PeerPort) && !m.Leaving {
			plan.Report(closure.Finding(m.Name, !m.Joining))
		}
	}
	return plan
}
