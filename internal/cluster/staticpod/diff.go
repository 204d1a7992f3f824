package staticpod

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Difference is how the static pods of one node differ from the spec.
type Difference struct {
	Node      *node.Node
	Processes Processes
	// Problems are the faults to report. Those that follow from another fault are left out.
	Problems []host.Problem
	// Blocked names the components whose port another program holds. No restart can help them, so none is planned.
	Blocked []converge.Finding
	// Down lists the components that are not healthy, and Stale the others that need a restart.
	Down, Stale []kubeadm.Component
	// Unproved lists the components that a killed apply has changed, and has not proved.
	Unproved []kubeadm.Component
}

// Diff compares a node's static pods with the spec.
// RepairsKeys is set when the same plan repairs the node's keys or certificates, which explains its pods' faults.
func Diff(spec Spec, n *node.Node, processes Processes, repairsKeys bool) Difference {
	d := Difference{Node: n, Processes: processes}
	// What a stopped kubelet or a dead API server does to a component is not a fault of its own.
	unattended := n.Diff.Kubelet.Start || !n.Units[cluster.ContainerdUnit].Up()
	serverIsOlder := kubeadm.APIServer.Version(n.Snapshot).Minor < spec.Config.Cluster.Version.Minor
	serverIsBlocked := d.portTaken(kubeadm.APIServer) != ""
	for _, c := range kubeadm.Components {
		problem, follows := spec.staleness(n, c, repairsKeys)
		stale, healthy := problem.Text != "", processes[c].healthy()
		if stale && !follows {
			d.Problems = append(d.Problems, problem)
		}
		if _, saved := n.Files[LastGoodManifestPath(c)]; saved {
			d.Unproved = append(d.Unproved, c)
		}
		if cause := d.portTaken(c); cause != "" {
			d.Blocked = append(d.Blocked, converge.Finding{
				Kind: FindingPortTaken, Subject: n.Name, Severity: n.RestartBlockerSeverity(),
				Text: processes[c].problem(c, cause), Next: "stop that program, or give it another port",
			})
			continue
		}
		if serverIsBlocked {
			continue
		}
		explained := unattended || slices.Contains(d.Down, kubeadm.APIServer) ||
			spec.filesExplain(n, c, processes[c], stale, repairsKeys)
		if !healthy && !explained {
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
	}
	return d
}

// portTaken says which other program holds the port of a component that is not healthy, or is empty.
func (d Difference) portTaken(c kubeadm.Component) string {
	holder := d.Node.Facts.PortTakenFrom(string(c), ports[c])
	if holder == "" || d.Processes[c].healthy() {
		return ""
	}
	return fmt.Sprintf("port %d is in use by %s", ports[c], holder)
}

// filesExplain reports whether a finding about the component's files stands for its bad health too.
// Healthy peers may have the same finding, so a crash loop has a line of its own, with two exceptions:
// its cause is a key that is being repaired, or it has only just begun after an edit on the host.
func (s Spec) filesExplain(n *node.Node, c kubeadm.Component, process Process, stale, repairsKeys bool) bool {
	// With the kubelet's back-off, this many exits take about half a minute.
	const lastingExits = 3
	if !process.crashLoops() {
		return stale || repairsKeys
	}
	if repairsKeys && strings.Contains(process.TerminationMessage, cluster.KubernetesDir) {
		return true
	}
	edited := manifestProblem(c, n.Snapshot) != "" && s.RenderProblem(n) == ""
	return (edited || hasCopies(c, n.Snapshot)) && process.Exits < lastingExits
}

func hasCopies(c kubeadm.Component, snapshot host.Snapshot) bool {
	return len(node.ManifestCopies(c, snapshot)) > 0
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
	if text := s.Files[c].problem(c, n.Snapshot, pod.Labels[filesLabel]); text != "" {
		return host.Problem{Text: text}, false
	}
	if pod.Labels[CredentialsLabel] != CredentialsDigest(c, n.Snapshot, s.Config.Cluster.Restore) {
		problem.Text = fmt.Sprintf("%s was started with other certificates; want it restarted", c)
		return problem, repairsKeys
	}
	if hasCopies(c, n.Snapshot) {
		problem.Text = fmt.Sprintf("%s may run from a copy of its manifest", c)
	}
	return problem, true // node.MoveStrayFiles names the copies.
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
	otherFiles := pod.Labels[filesLabel] != s.Files[c].Digest()
	return manifestProblem(c, snapshot) != "" || otherFiles || hasCopies(c, snapshot)
}
