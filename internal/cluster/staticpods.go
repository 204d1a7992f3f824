package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func staticPodProbe() host.Probe {
	paths := append(credentialPaths(), renderedPath)
	for _, c := range Components {
		paths = append(paths, c.manifestPath(), c.referencePath(), c.lastGoodManifestPath(), c.repairNotePath())
	}
	return host.ProbeFiles(paths...) + filesProbe()
}

// renderProblem says why kubeadm must write the node's manifests again, or is empty.
func (r *planeReview) renderProblem(n *node) string {
	rendered, wanted := n.Files[renderedPath].Content, r.plane.localConfig(n.Spec)
	missing := slices.ContainsFunc(
		Components,
		func(c Component) bool { _, ok := parsePod(n.Files[c.referencePath()].Content); return !ok },
	)
	switch {
	case missing || rendered == "":
		return "Slipway's copies of the manifests in " + kubeadmDir + " are missing"
	case rendered == wanted:
		return ""
	}
	shown := func(key string) bool {
		return key == "kubernetesVersion" || strings.HasPrefix(key, "etcd.external.endpoints")
	}
	return "the control plane has other settings: " + configdiff.Explain(
		configdiff.YAML(rendered),
		configdiff.YAML(wanted),
		shown,
	)
}

func (r *planeReview) renderStep(n *node) converge.Step {
	config := host.File{
		Path:    kubeadmDir + "/config-manifests.yaml",
		Content: r.plane.localConfig(n.Spec),
		Mode:    host.Private,
	}
	script := host.Call("rm", "-f", renderedPath) + host.Put(config) +
		host.Script(host.Render(templates, "render.sh", struct{ Dir, Config string }{kubeadmDir, config.Path})) +
		host.Call("mv", config.Path, renderedPath)
	return n.change("have kubeadm write the manifests", script)
}

// staleness says why a component needs a new manifest. Explained is set when that follows from another finding.
func (r *planeReview) staleness(n *node, c Component) (problem host.Problem, explained bool) {
	if text := c.manifestProblem(n.Snapshot); text != "" {
		problem.Text = text
		_, exists := n.Files[c.manifestPath()]
		live := c.version(n.Snapshot)
		if live.IsZero() || live == r.cluster.Version {
			return problem, exists && r.renderProblem(n) != ""
		}
		is := fmt.Sprintf("%s is %s", c, live.Tag())
		problem.Text = is
		oldest, newest := r.API.versions()
		if c == APIServer {
			oldest = newest
		}
		if violation, ok := errors.AsType[*compat.Violation](
			compat.CheckComponent(string(c), live, oldest),
		); ok &&
			!oldest.IsZero() {
			problem.Text = violation.Rule
		}
		problem.Text += "; want " + r.cluster.Version.Tag()
		if live.Compare(r.cluster.Version) > 0 {
			problem.RequiresApproval = is
		}
		return problem, false
	}
	pod, _ := parsePod(n.Files[c.manifestPath()].Content)
	if text := r.plane.filesProblem(n.Snapshot, pod.Labels[filesLabel]); c == APIServer && text != "" {
		return host.Problem{Text: text}, false
	}
	if pod.Labels[credentialsLabel] != c.credentials(n.Snapshot, r.cluster.Restore) {
		problem.Text = fmt.Sprintf("%s was started with other certificates; want it restarted", c)
	}
	return problem, r.mended[n]
}

// runComponents restarts static pods, and adds the first of these stages that has a step:
//
//  1. Those that have stopped, on all hosts together, if they get the manifests that they had.
//  2. Any others that are not healthy, on one host. They may still serve, or get a change that is bad.
//  3. The proof of a change that a killed apply has left unproved.
//  4. Healthy ones that need a change, on one host, while another host's API server is ready.
func (r *planeReview) runComponents() {
	var stopped, unhealthy, unproved, healthy []converge.Step
	ready := r.where(func(n *node) bool { return n.Usable && r.process(n, APIServer).healthy() })
	if len(ready) == 0 {
		r.refuseUpgradeDuringOutage()
	}
	for _, n := range r.where(func(n *node) bool { return n.stays() && r.owns(n) }) {
		down, stale := r.compareComponents(n)
		risky := func(c Component) bool { return r.process(n, c).doubtful() || r.getsChange(n, c) }
		switch {
		case slices.ContainsFunc(down, risky):
			unhealthy = append(unhealthy, r.componentStep(n, down))
		case len(down) > 0:
			stopped = append(stopped, r.componentStep(n, down))
		case len(n.unproved()) > 0:
			r.plan.Drift(n.Name, "an interrupted apply has changed its static pods; want them proved")
			unproved = append(unproved, r.finishStep(n))
		}
		switch {
		case len(stale) == 0:
		case !slices.Contains(stale, APIServer) || len(ready) > 1 || len(r.Inventory.Hosts) == 1:
			healthy = append(healthy, r.componentStep(n, stale))
		case len(r.where((*node).stays)) == 1:
			r.plan.Note(
				n.Name,
				r.BlockingSeverity(),
				"bring another control-plane host back",
				"%s needs a restart, which is held back: it is the only one that is ready",
				APIServer,
			)
		}
	}
	r.plan.Otherwise(stopped...)
	for _, steps := range [][]converge.Step{unhealthy, unproved, healthy} {
		r.plan.Otherwise(steps[:min(1, len(steps))]...)
	}
}

// refuseUpgradeDuringOutage keeps a new minor from being the repair of an API that is down: there is no way back from one.
func (r *planeReview) refuseUpgradeDuringOutage() {
	installed := r.store.Record.Version
	// A restore takes the record back to the snapshot's version, while the control plane has run the declared one.
	restoring := r.store.Record.Restore != r.cluster.Restore
	if r.store.HasKubernetes && installed.Minor < r.cluster.Version.Minor && !restoring {
		r.plan.Note(
			r.Name,
			converge.Refusal,
			fmt.Sprintf("apply with the version %s, which repairs the API, and then upgrade", installed),
			"no %s is ready, so the upgrade to %s cannot begin",
			APIServer,
			r.cluster.Version.Tag(),
		)
	}
}

// getsChange reports whether a restart would give the component other flags, files or another version than it has.
func (r *planeReview) getsChange(n *node, c Component) bool {
	pod, exists := parsePod(n.Files[c.manifestPath()].Content)
	if !exists {
		return false
	}
	return c.manifestProblem(n.Snapshot) != "" || c == APIServer && pod.Labels[filesLabel] != r.plane.filesDigest()
}

func (r *planeReview) compareComponents(n *node) (down, stale []Component) {
	// What a stopped kubelet, a missing key or a dead API server does to a component is not a fault of its own.
	explained := r.mended[n] || n.kubelet().Start || !n.Units[containerdUnit].Up()
	for _, c := range Components {
		problem, follows := r.staleness(n, c)
		process := r.process(n, c)
		switch {
		case problem.Text != "" && !follows:
			r.plan.Report(
				converge.Finding{Subject: n.Name, Text: problem.Text, RequiresApproval: problem.RequiresApproval},
			)
		case problem.Text == "" && !process.healthy() && !explained && !slices.Contains(down, APIServer):
			r.plan.Drift(n.Name, "%s", process.problem(c))
		}
		// In an upgrade, the others must not get ahead of the host's API server.
		ahead := slices.Contains(stale, APIServer) && APIServer.version(n.Snapshot).Minor < r.cluster.Version.Minor
		if !process.healthy() && !ahead {
			down = append(down, c)
		} else if problem.Text != "" || !process.healthy() {
			stale = append(stale, c)
		}
	}
	return down, stale
}
