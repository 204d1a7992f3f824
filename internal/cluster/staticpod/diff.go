package staticpod

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Difference is how the static pods of one node differ from the spec.
type Difference struct {
	Node      *node.Node
	Processes Processes
	// Problems are the faults to report. Those that follow from another fault are left out.
	Problems []host.Problem
	// Down lists the components that are not healthy, and Stale the others that need a restart.
	Down, Stale []kubeadm.Component
	// Unproved lists the components that a killed apply has changed, and has not proved.
	Unproved []kubeadm.Component
}

// Diff compares a node's static pods with the spec.
// RepairsKeys is set when the same plan repairs the node's keys or certificates, which explains its pods' faults.
func Diff(spec Spec, n *node.Node, processes Processes, repairsKeys bool) Difference {
	d := Difference{Node: n, Processes: processes}
	// What a stopped kubelet, a missing key or a dead API server does to a component is not a fault of its own.
	explained := repairsKeys || n.Diff.Kubelet.Start || !n.Units[cluster.ContainerdUnit].Up()
	serverIsOlder := kubeadm.APIServer.Version(n.Snapshot).Minor < spec.Config.Cluster.Version.Minor
	for _, c := range kubeadm.Components {
		problem, follows := spec.staleness(n, c, repairsKeys)
		stale, healthy := problem.Text != "", processes[c].healthy()
		switch {
		case stale && !follows:
			d.Problems = append(d.Problems, problem)
		case !stale && !healthy && !explained && !slices.Contains(d.Down, kubeadm.APIServer):
			d.Problems = append(d.Problems, host.Problem{Text: processes[c].problem(c)})
		}
		// In an upgrade, the others must not get ahead of the host's API server, so they wait for its turn.
		waitsForServer := serverIsOlder && slices.Contains(d.Stale, kubeadm.APIServer)
		switch {
		case !healthy && !waitsForServer:
			d.Down = append(d.Down, c)
		case stale || !healthy:
			d.Stale = append(d.Stale, c)
		}
		if _, saved := n.Files[LastGoodManifestPath(c)]; saved {
			d.Unproved = append(d.Unproved, c)
		}
	}
	return d
}

// staleness says why a component needs a new manifest, if it does, and whether that follows from another finding.
func (s Spec) staleness(n *node.Node, c kubeadm.Component, repairsKeys bool) (problem host.Problem, follows bool) {
	manifest, exists := n.Files[c.ManifestPath()]
	if text := manifestProblem(c, n.Snapshot); text != "" {
		if live := c.Version(n.Snapshot); !live.IsZero() && live != s.Config.Cluster.Version {
			return s.versionProblem(c, live, n.Group().API.Versions()), false
		}
		return host.Problem{Text: text}, exists && s.RenderProblem(n) != ""
	}
	pod, _ := kubeadm.ParsePod(manifest.Content)
	if text := s.Files.problem(n.Snapshot, pod.Labels[filesLabel]); c == kubeadm.APIServer && text != "" {
		return host.Problem{Text: text}, false
	}
	if pod.Labels[CredentialsLabel] != CredentialsDigest(c, n.Snapshot, s.Config.Cluster.Restore) {
		problem.Text = fmt.Sprintf("%s was started with other certificates; want it restarted", c)
	}
	return problem, repairsKeys
}

// versionProblem names a component of another version than wanted, with any rule of the skew policy that it breaks.
func (s Spec) versionProblem(c kubeadm.Component, live compat.Version, servers cluster.VersionRange) host.Problem {
	wanted := s.Config.Cluster.Version
	server := servers.Oldest
	if c == kubeadm.APIServer {
		server = servers.Newest
	}
	problem := host.Problem{Text: fmt.Sprintf("%s is %s", c, live.Tag())}
	violation, broken := errors.AsType[*compat.Violation](compat.CheckComponent(string(c), live, server))
	if broken && !server.IsZero() {
		problem.Text = violation.Rule
	}
	problem.Text += "; want " + wanted.Tag()
	if live.Compare(wanted) > 0 {
		problem.RequiresApproval = host.LowersVersion(string(c), live)
	}
	return problem
}

// getsChange reports whether a restart would give the component other flags, files or another version than it has.
func (s Spec) getsChange(c kubeadm.Component, snapshot host.Snapshot) bool {
	pod, exists := kubeadm.ParsePod(snapshot.Files[c.ManifestPath()].Content)
	if !exists {
		return false
	}
	return manifestProblem(c, snapshot) != "" || c == kubeadm.APIServer && pod.Labels[filesLabel] != s.Files.Digest()
}
