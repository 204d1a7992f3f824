package staticpod

import (
	"context"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const bringAHostBack = "bring another control-plane host back"

// Roll restarts static pods. It plans the first of these stages that has a step:
//
//  1. Those that have stopped, on all hosts together, if they get the manifests that they had.
//  2. Any others that are not healthy, on one host. They may still serve, or get a change that is bad.
//  3. The proof of a change that a killed apply has left unproved.
//  4. Healthy ones that need a change, on one host, while another host's API server is ready.
//
// Servers holds the health of each host's API server.
func Roll(spec Spec, g *node.Group, diffs []Difference, servers []converge.Health) (plan converge.Plan) {
	var stopped, unhealthy, unproved, healthy []converge.Step
	mayRestartAServer := len(g.Inventory.Hosts) == 1 || converge.KeepOneHealthy(servers).Room() > 0
	for _, d := range diffs {
		n := d.Node
		plan.Report(host.Repair{Problems: d.Problems}.Findings(n.Name)...)
		risky := func(c kubeadm.Component) bool {
			return d.Processes[c].Health() == converge.HealthUnknown || spec.getsChange(c, n.Snapshot)
		}
		switch {
		case slices.ContainsFunc(d.Down, risky):
			unhealthy = append(unhealthy, spec.restartStep(d, d.Down))
		case len(d.Down) > 0:
			stopped = append(stopped, spec.restartStep(d, d.Down))
		case len(d.Unproved) > 0:
			plan.Drift(n.Name, "an interrupted apply has changed its static pods; want them proved")
			finish := func(ctx context.Context) error { return spec.finishChange(ctx, n, d.Unproved) }
			unproved = append(unproved, n.Step(StepProve, "prove the last change", finish))
		}
		plan.Expect(spec.downImpact(d)...)
		if mayRestartAServer || !slices.Contains(d.Stale, kubeadm.APIServer) || len(g.Active()) > 1 {
			plan.Expect(spec.staleImpact(d)...)
		}
		switch {
		case len(d.Stale) == 0:
		case mayRestartAServer || !slices.Contains(d.Stale, kubeadm.APIServer):
			healthy = append(healthy, spec.restartStep(d, d.Stale))
		default:
			plan.Report(reportHeld(n, "%s needs a restart, which is held back: it is the only one that is ready")...)
		}
	}
	oneHost := converge.Budget{MaxUnavailable: 1}
	onOneHost := oneHost.Limit(converge.FirstStage(unhealthy, unproved, healthy))
	plan.Then(converge.FirstStage(stopped, onOneHost)...)
	return converge.WithKind(FindingDrift, plan)
}

// reportHeld says why the last ready API server is not restarted, when only the user can bring another one back.
// While another host can be worked on there is no finding, since Roll starts that host's server.
func reportHeld(n *node.Node, format string) []converge.Finding {
	var plan converge.Plan
	if g := n.Group(); len(g.Active()) == 1 {
		plan.Note(n.Name, g.BlockingSeverity(), bringAHostBack, format, kubeadm.APIServer)
	}
	return converge.WithKind(FindingLastServer, plan).Findings
}

// UnderKubelet is the node.StaticPods of a control plane: what a restart of its kubelets must take care of.
type UnderKubelet struct{}

// RemoveScript implements node.StaticPods.
func (UnderKubelet) RemoveScript() host.Script { return removeScript(kubeadm.Components) }

// Await implements node.StaticPods.
func (UnderKubelet) Await(ctx context.Context, n *node.Node) error {
	return awaitHealthy(ctx, n, kubeadm.Components, anyStart)
}

// HoldRestart implements node.StaticPods. It spares the only one of several API servers that is ready.
func (UnderKubelet) HoldRestart(n *node.Node) (bool, []converge.Finding) {
	g := n.Group()
	serverHealth := func(n *node.Node) converge.Health {
		if g.API.IsReady(n.Name) {
			return converge.Healthy
		}
		return converge.Unhealthy
	}
	var servers []converge.Health
	for _, member := range g.Members {
		servers = append(servers, serverHealth(member))
	}
	if len(g.Inventory.Hosts) == 1 || converge.KeepOneHealthy(servers).Allows(serverHealth(n), 0) {
		return false, nil
	}
	const text = "the kubelet needs a restart, which is held back: it would restart the only %s that is ready"
	return true, reportHeld(n, text)
}
