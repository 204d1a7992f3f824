package controlplane

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func preflight(in *input) converge.Plan {
	ports := []int{cluster.APIPort, cluster.ControllerManagerPort, cluster.SchedulerPort}
	plan := node.Preflight(in.Group, node.Needs{Memory: 1700 * host.MiB, Ports: ports})
	for _, pods := range in.staticPods {
		plan.Report(pods.Blocked...)
	}
	return plan
}

func checkForwarding(in *input) (plan converge.Plan) {
	for _, n := range in.Staying() {
		if in.API.Servers[n.Name].NoForwarding {
			plan.Report(n.Refuse("set AllowTcpForwarding yes and DisableForwarding no for this user in sshd_config",
				"sshd forbids TCP forwarding, through which Slipway reaches the API"))
		}
	}
	return converge.WithKind(node.FindingPreflight, plan)
}

// checksLackReads reports whether a read has failed in an apply that adds, removes, upgrades or verifies nodes.
// Those changes are checked against the API before any step runs.
func checksLackReads(in *input) bool {
	joinsOrLeaves := func(n *node.Node) bool { return n.Leaving || n.Stays() && !n.Verified() }
	newVersion := hasRecord(in) && in.store.Record.Version.Compare(in.spec.Cluster.Version) < 0
	return in.ReadFailed() && (in.Any(joinsOrLeaves) || newVersion || in.spec.Upgrading || beginsToVerifyKubelets(in))
}

// checkKnownServerStays refuses to remove every API server that the workers' HAProxy knows.
// A restore is exempt, since the old ones are lost anyway.
func checkKnownServerStays(in *input) (plan converge.Plan) {
	if in.Creating() || in.isRestoring() || len(in.Leaving()) == 0 {
		return plan
	}
	// The record lists the new hosts once a restore has come that far.
	recorded := func(n *node.Node) bool { return maps.Equal(in.store.Record.Hosts[n.Name], n.Entry) }
	if !in.Any(func(n *node.Node) bool { return n.Stays() && (!n.Joining || recorded(n)) }) {
		const next = "use two applies: add the new hosts in the first, and remove the old ones in the second"
		plan.Note(in.Name, converge.Refusal, next, "this would remove every working API server that the nodes know")
	}
	return converge.WithKind(FindingStranded, plan)
}

// checkWorkersHaveImages refuses an offline upgrade whose DaemonSets would roll onto workers that lack their images.
// A pool is applied only after its control plane. It gets the folder's images in the same apply as these nodes,
// so an image that these lack is one that the workers lack too.
func checkWorkersHaveImages(in *input) (plan converge.Plan) {
	const next = "use two applies: the first, with the versions as they were, " +
		"loads the folder's new images onto every node"
	if !in.HostConfigChanged || !in.HasOtherNodes() {
		return plan
	}
	for _, n := range in.Where(func(n *node.Node) bool { return n.Owned && n.ImagesKnown() }) {
		for _, image := range in.spec.Sources.MissingImages(n.Snapshot) {
			if slices.Contains(addon.DaemonSetImages(in.spec.Cluster), image.Name) {
				plan.Note(in.Name, converge.Refusal, next, "the workers have not been given %s", image.Name)
				return converge.WithKind(FindingMissingImages, plan)
			}
		}
	}
	return plan
}

// beginsToVerifyKubelets reports whether this apply gives a running API server the flag for that.
func beginsToVerifyKubelets(in *input) bool {
	lacksFlag := func(n *node.Node) bool {
		return n.Verified() && !strings.Contains(n.Files[kubeadm.APIServer.ManifestPath()].Content, verifyKubeletsFlag)
	}
	return in.spec.Cluster.VerifyKubelets && in.HostConfigChanged && in.API.Up() && in.Any(lacksFlag)
}

func checkFiles(in *input) converge.Plan { return in.spec.StaticPods().CheckFiles(in.Group) }

func checkSettings(in *input) converge.Plan {
	return node.CheckSettings(in.Group, in.spec.StaticPods().FlagChecks(kubeadm.Components)...)
}
