package nodepool

import (
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
)

type phase = converge.Phase[*node.Group]

// phases is how a pool is created, changed and repaired.
//
// An upgrade has no phase of its own. node.Diff finds that each kubelet needs a restart with another version,
// and node.Roll takes the nodes through that in turn: drain, install, restart, prove, uncordon.
var phases = []phase{
	{Name: "check the hosts' owner", Plan: node.CheckInventory, StopIf: (*node.Group).Untouchable},
	{Name: "wait for failed reads", Plan: node.WaitForReads, StopIf: (*node.Group).ReadFailed},
	{Name: "refuse to lose pods or volumes", Plan: node.CheckDataLoss},
	{Name: "check new hosts", Plan: preflight},
	{Name: "say what to open in firewalls", Plan: node.AdviseOnFirewalls},
	{Name: "check that the ports are open", Plan: node.CheckPorts, StopIf: clusterIsNotCreated},
	{Name: "check the nodes' names", Plan: node.CheckNames},
	{Name: "check new settings", Plan: checkSettings},
	{Name: "check that the nodes can be rebooted", Plan: node.CheckReboot},
	{Name: "check the control plane", Plan: checkControlPlane, ReportOnlyIf: controlPlaneIsUnfit},

	{Name: "remove replaced nodes", Gate: converge.AfterEarlierWork, Plan: node.RemoveReplaced},
	{Name: "claim the hosts", Plan: node.Claim},
	{Name: "update the firewalls", Plan: node.UpdateFirewalls},
	{Name: "move stray files aside", Plan: node.MoveStrayFiles},
	// A running node gets its new programs later, with its restart.
	{Name: "install programs and files", Plan: install},
	{Name: "start stopped kubelets", Plan: startKubelets},

	{Name: "set labels and taints", Gate: converge.AfterEarlierWork, Plan: node.Label},
	{Name: "recover NotReady nodes", Gate: converge.AfterEarlierWork, Plan: node.RecoverNotReady},
	{Name: "wait for the API", If: apiIsDown, Gate: converge.UnlessEarlierWork, Plan: node.WaitToRoll},
	{Name: "restart or upgrade nodes in turn", Gate: converge.AfterEarlierWork, Plan: node.Roll},
	{Name: "note which CAs the nodes trust", Gate: converge.AfterEarlierWork, Plan: node.NoteTrust},
	{Name: "wait for a renewed CA", Plan: node.AwaitCARenewal},
	{Name: "reboot nodes in turn", Gate: converge.AfterEarlierWork, Plan: node.RebootInTurn},
	{Name: "remove leaving nodes", Gate: converge.AfterEarlierWork, Plan: node.RemoveLeaving},
	{Name: "record the pods' way out", Gate: converge.AfterEarlierWork, Plan: node.CheckEgressRecords},
	{Name: "check pod traffic", Gate: converge.AfterEarlierWork, Plan: node.CheckTraffic},
	{Name: "check that the nodes work", Gate: converge.AfterEarlierWork, Plan: node.CheckHealth},
}

// destroyPhases is how a pool is destroyed.
var destroyPhases = []phase{
	{Name: "check the hosts' owner", Plan: node.CheckInventory, StopIf: (*node.Group).Untouchable},
	{Name: "wait for failed reads", Plan: node.WaitForReads, StopIf: (*node.Group).ReadFailed},
	{Name: "refuse to lose pods or volumes", Plan: node.CheckDataLoss},
	{Name: "warn that the API is down", Plan: warnOfNoDrain},
	{Name: "refuse to leave nodes behind", Plan: node.CheckUnknownNodes},
	{Name: "remove all nodes", Plan: node.RemoveAll},
	{Name: "update the other hosts' firewalls", Gate: converge.AfterEarlierWork, Plan: node.UpdateFirewalls},
}

// Compare implements converge.System.
func (p *Pool) Compare(o node.Observation) converge.Plan {
	if p.declared.Deleting() {
		return converge.PlanPhases(destroyPhases, p.Group(o))
	}
	// Only once a firewall is open does a closed port show that something else is in the way.
	return converge.PauseAfter(firewall.StepUpdate, converge.PlanPhases(phases, p.Group(o)))
}

// FindingSkew is the kind of the finding that the declared version does not fit the live API servers.
const FindingSkew converge.FindingKind = "version skew"

func clusterIsNotCreated(g *node.Group) bool { return g.Spec.Cluster.ID == "" }
func apiIsDown(g *node.Group) bool           { return !g.API.Up() }
func controlPlaneIsUnfit(g *node.Group) bool { return len(checkControlPlane(g).Findings) > 0 }

func preflight(g *node.Group) converge.Plan {
	return node.Preflight(g, node.Needs{Memory: 450 * host.MiB, Peers: g.Spec.Cluster.Servers})
}

func checkSettings(g *node.Group) converge.Plan { return node.CheckSettings(g) }

func install(g *node.Group) converge.Plan { return node.Install(g, nil) }

func startKubelets(g *node.Group) converge.Plan { return node.StartKubelets(g, node.StartKubeletStep) }

// checkControlPlane requires an API that is up, and servers that allow the declared kubelet.
func checkControlPlane(g *node.Group) (plan converge.Plan) {
	if !g.API.Up() {
		return node.ReportAPIDown(g)
	}
	if violation := g.Servers.Skew(g.Spec.Version); violation != nil {
		plan.Note(g.Name, g.BlockingSeverity(), violation.Remedy, "as declared, %s", violation.Rule)
	}
	return converge.WithKind(FindingSkew, plan)
}

func warnOfNoDrain(g *node.Group) (plan converge.Plan) {
	if !g.API.Up() {
		const text = "%s, so the nodes are not drained, and their Node objects stay"
		plan.Note(g.Name, converge.Warning, "", text, g.API.Problem)
	}
	return converge.WithKind(node.FindingAPIDown, plan)
}
