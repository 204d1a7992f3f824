package node

import (
	"context"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/health"
)

// HealthObservation is what the API shows of how the nodes work.
type HealthObservation = health.Nodes

// ReadHealth fills in o.Health. It needs the Nodes, and an API that is up.
func (o *Observation) ReadHealth(ctx context.Context, spec Spec, declared inventory.Inventory) {
	scope := health.NodeScope{Servers: ReadyServers(o.API)}
	scope.ServerIsDown = len(scope.Servers) < len(spec.Cluster.Servers)
	for _, h := range declared.Hosts {
		scope.Names = append(scope.Names, h.Name)
	}
	// The control plane reports a fault that its own nodes share, such as an API server that reaches no kubelet.
	for _, server := range spec.Cluster.Servers {
		if !slices.Contains(scope.Names, server.Name) {
			scope.Others = append(scope.Others, server.Name)
		}
	}
	o.Health = o.HealthReader(declared).ReadNodes(ctx, scope)
}

// ReadyServers returns a client for each API server that is ready, by name.
func ReadyServers(connection cluster.Connection) map[string]*kube.Client {
	clients := map[string]*kube.Client{}
	for name := range connection.Servers {
		if connection.IsReady(name) {
			clients[name] = connection.ClientOf(name)
		}
	}
	return clients
}

// HealthReader does not judge the nodes that are being drained or are in maintenance,
// or whose hosts show that they are not in service. Those have their findings already,
// and their Nodes stay Ready for nearly a minute.
func (o *Observation) HealthReader(declared inventory.Inventory) *health.Reader {
	outOfService := map[string]bool{}
	for _, h := range declared.Resolve(o.Hosts).HostStates {
		if h.Leaving || !isInService(h) {
			outOfService[h.Name] = true
		}
	}
	for _, object := range o.Nodes {
		isDrained := object.Annotations[CordonAnnotation] != "" && object.Spec.Unschedulable
		if isDrained || isInMaintenance(object) {
			outOfService[object.Name] = true
		}
	}
	return health.NewReader(o.API.Client(), o.Nodes, outOfService)
}

// isInService reports whether the host is a node that has passed a proof, and runs its services.
func isInService(h inventory.HostState) bool {
	isUp := func(unit string) bool { return h.Units[unit].Up() }
	return h.Usable && h.Marker != nil && h.Marker.Verified && isUp(cluster.KubeletUnit) && isUp(cluster.ContainerdUnit)
}

// CheckHealth reports nodes that are Ready and still do not work.
func CheckHealth(g *Group) (plan converge.Plan) {
	for _, finding := range g.Health.Findings(g.Name) {
		// Only drift that can be the cause may hide a symptom.
		finding.Symptom = finding.Symptom && g.Any(func(n *Node) bool {
			if finding.Kind == health.FindingKubelet {
				return n.Name == finding.Subject && n.mayHideItsKubelet()
			}
			return n.Name == finding.Subject && (n.mayKeepPodsFromStarting() || n.lacksProbe())
		})
		plan.Report(finding)
	}
	return plan
}

// mayHideItsKubelet reports whether the node has drift that can keep an API server from its kubelet.
func (n *Node) mayHideItsKubelet() bool {
	_, closed := n.group.Network.ClosedPorts[n.Route()]
	return closed || n.Diff.Kubelet.Restart
}

// mayKeepPodsFromStarting reports whether the node has drift that can keep a new pod from starting.
func (n *Node) mayKeepPodsFromStarting() bool {
	isUnfit := func(r host.Repair) bool { return r.Start || r.Restart }
	return n.Diff.Base.Needed() || slices.ContainsFunc(n.Diff.services(), isUnfit) ||
		len(n.strayCNIConfigs()) > 0 || n.cniConfigProblem() != "" ||
		len(n.repairPodRange().Findings)+len(n.freeLeakedAddresses().Findings) > 0
}

func (n *Node) lacksProbe() bool {
	result, tested := n.group.Network.Traffic.Results[n.Name]
	return tested && !result.Traffic.Running
}
