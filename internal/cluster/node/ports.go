package node

import (
	"context"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
)

// findClosedPorts tries the nodes' ports from the control plane's hosts.
func findClosedPorts(ctx context.Context, g *Group) map[string]firewall.Closure {
	if g.Deleting() || g.Untouchable() {
		return nil
	}
	ports := []int{cluster.KubeletPort}
	if g.Spec.StaticPods != nil {
		ports = []int{cluster.APIPort, cluster.KubeletPort}
	}
	var targets []firewall.Target
	for _, n := range g.Staying() {
		// A running CNI would take the connection for a peer's, and BGP would then start over.
		wanted := slices.Concat(g.CNI.Ports, ports)
		if n.Owned {
			wanted = ports
		}
		targets = append(targets, firewall.NewTarget(n.Spec, n.Facts, n.Owned, wanted))
	}
	isDown := func(server host.Spec) bool { return g.Hosts.Of(server).Down != nil }
	serversUp := slices.DeleteFunc(slices.Clone(g.Spec.Cluster.Servers), isDown)
	return firewall.FindClosed(ctx, g.Connector, targets, serversUp)
}

// CheckPorts refuses a new host whose ports the cluster cannot reach, and names a node whose ports have been closed.
func CheckPorts(g *Group) (plan converge.Plan) {
	for _, n := range g.Staying() {
		if closure, closed := g.Network.ClosedPorts[n.Route()]; closed {
			plan.Report(closure.Finding(n.Name, n.Verified()))
		}
	}
	return plan
}
