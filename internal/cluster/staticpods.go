package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/settings"
)

func staticPodProbe() host.Probe {
	paths := append(credentialPaths(), renderedPath)
	for _, c := range Components {
		paths = append(paths, c.manifestPath(), c.referencePath())
	}
	return host.ProbeFiles(paths...) + filesProbe()
}

// renderProblem says why kubeadm must write the node's manifests again, or is empty.
func (r *planeReview) renderProblem(n *node) string {
	rendered, wanted := n.Files[renderedPath].Content, r.plane.localConfig(n.Spec)
	missing := slices.ContainsFunc(Components, func(c Component) bool { _, ok := parsePod(n.Files[c.referencePath()].Content); return !ok })
	switch {
	case missing || rendered == "":
		return "Slipway's copies of the manifests in " + kubeadmDir + " are missing"
	case rendered == wanted:
		return ""
	}
	shown := func(key string) bool {
		return key == "kubernetesVersion" || strings.HasPrefix(key, "etcd.external.endpoints")
	}
	return "the control plane has other settings: " + settings.Explain(settings.YAML(rendered), settings.YAML(wanted), shown)
}

func (r *planeReview) renderStep(n *node) converge.Step {
	config := host.File{Path: kubeadmDir + "/config-manifests.yaml", Content: r.plane.localConfig(n.Spec), Mode: host.Private}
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
		if violation, ok := errors.AsType[*compat.Violation](compat.CheckComponent(string(c), live, oldest)); ok && !oldest.IsZero() {
			problem.Text = violation.Rule
		}
		problem.Text += "; want " + r.cluster.Version.Tag()
		if live.Compare(r.cluster.Version) > 0 {
			problem.Consent = is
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

// runComponents restarts together those that are down, and then the healthy ones of one host.
func (r *planeReview) runComponents() {
	var urgent, gated []converge.Step
	ready := r.where(func(n *node) bool { return n.Usable && r.process(n, APIServer).healthy() })
	for _, n := range r.where(func(n *node) bool { return n.stays() && r.owns(n) }) {
		down, stale := r.compareComponents(n)
		if len(down) > 0 {
			urgent = append(urgent, r.componentStep(n, down))
		}
		switch {
		case len(stale) == 0:
		case !slices.Contains(stale, APIServer) || len(ready) > 1 || len(r.Roster.Hosts) == 1:
			gated = append(gated, r.componentStep(n, stale))
		case len(r.where((*node).stays)) == 1:
			r.report(n.Name, r.Obstacle(), "bring another control-plane host back", "%s needs a restart, which is held back: it is the only one that is ready", APIServer)
		}
	}
	r.plan.Otherwise(urgent...)
	r.plan.Otherwise(gated[:min(1, len(gated))]...)
}

func (r *planeReview) compareComponents(n *node) (down, stale []Component) {
	// What a stopped kubelet, a missing key or a dead API server does to a component is not a fault of its own.
	explained := r.mended[n] || n.kubelet().Start || !n.Units[containerdUnit].Up()
	for _, c := range Components {
		problem, follows := r.staleness(n, c)
		process := r.process(n, c)
		switch {
		case problem.Text != "" && !follows:
			r.plan.Report(converge.Finding{Subject: n.Name, Text: problem.Text, Consent: problem.Consent})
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

func (r *planeReview) componentStep(n *node, components []Component) converge.Step {
	names := make([]string, len(components))
	for i, c := range components {
		names[i] = string(c)
	}
	return converge.Step{Subject: n.Name, Name: "restart " + strings.Join(names, ", "), Disruptive: true, Do: func(ctx context.Context) error {
		if err := pull(ctx, n, r.images(components)...); err != nil {
			return err
		}
		// The API server goes first and alone: the other two talk only to it.
		groups := [][]Component{components}
		if components[0] == APIServer {
			groups = [][]Component{components[:1], components[1:]}
		}
		for i, group := range groups {
			start, err := r.writeManifests(ctx, n, group)
			// A kubelet that has not reached the API since it started removes no pod, and so replaces none.
			if err == nil && i == 0 && (!r.apiWorks() || r.down(n) || r.kubeletCertProblem(n) != "") {
				_, err = r.startKubelet(ctx, n, removePods(group))
			}
			if err != nil {
				return err
			}
			if err := r.awaitComponents(ctx, n, group, start); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (r *planeReview) images(components []Component) []string {
	images := make([]string, len(components))
	for i, c := range components {
		images[i] = r.cluster.image(string(c))
	}
	return images
}

// writeManifests reads the host afresh, since earlier steps have made what it needs.
// The new start label gives each a new pod, free of the old one's back-off.
func (r *planeReview) writeManifests(ctx context.Context, n *node, components []Component) (start string, err error) {
	snapshot := n.host.Observe(ctx, staticPodProbe())
	if snapshot.Down != nil {
		return "", errors.New(snapshot.Down.Text)
	}
	start = strings.ToLower(rand.Text()[:8])
	var script host.Script
	for _, c := range components {
		pod, ok := parsePod(snapshot.Files[c.referencePath()].Content)
		if !ok {
			return "", errors.New(c.referencePath() + " is not a pod")
		}
		metav1.SetMetaDataLabel(&pod.ObjectMeta, credentialsLabel, c.credentials(snapshot, r.cluster.Restore))
		metav1.SetMetaDataLabel(&pod.ObjectMeta, startLabel, start)
		if c == APIServer {
			script += r.plane.writeFiles(snapshot)
		}
		if digest := r.plane.filesDigest(); c == APIServer && digest != "" {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, filesLabel, digest)
		}
		script += host.Put(host.File{Path: c.manifestPath(), Content: banner + toYAML(pod), Mode: host.Private})
	}
	_, err = n.host.Change(ctx, script)
	return start, err
}

// removePods is for while the kubelet is stopped.
func removePods(components []Component) host.Script {
	if len(components) == 0 {
		return ""
	}
	return host.Script(host.Render(templates, "remove-pods.sh", components))
}

// anyStart is for when the old pods have been removed, so that any pod is a new one.
const anyStart = ""

func (r *review) awaitComponents(ctx context.Context, n *node, components []Component, start string) error {
	if len(components) == 0 {
		return nil
	}
	// Asking containerd costs a busy host far more than asking a health endpoint.
	const mostExits, pause = 2, time.Second
	client, err := apiClient(r.fleet, r.API.Authority(), n.Spec)
	if err != nil {
		return err
	}
	isNew := func(process Process) bool { return start == anyStart || process.Start == start }
	for _, c := range components {
		var process Process
		var asked time.Time
		err := n.host.AwaitUnit(ctx, kubeletUnit, nodeWait, func(ctx context.Context) error {
			// The process is read first: the old one's good health must not pass for the new one's.
			if (!isNew(process) || !process.Running) && time.Since(asked) > pause || time.Since(asked) > 5*pause {
				process, asked = c.process(n.host.Observe(ctx, processProbe(c))), time.Now()
			}
			if !isNew(process) {
				return fmt.Errorf("the kubelet has not started the new %s", c)
			}
			if c == APIServer {
				process.Unhealthy = askServer(ctx, client).Unready
			} else {
				process.Unhealthy = c.askHealth(ctx, n.host)
			}
			switch {
			case process.healthy():
				return nil
			case process.Exits >= mostExits && !process.Running:
				return converge.Final(errors.New(process.problem(c)))
			}
			return errors.New(process.problem(c))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// launchStep starts a control-plane node whose kubelet is down, with its manifests in place if it has none.
func (r *planeReview) launchStep(n *node) converge.Step {
	missing := slices.DeleteFunc(slices.Clone(Components), func(c Component) bool { _, exists := n.Files[c.manifestPath()]; return exists })
	if len(missing) == 0 {
		return r.startStep(n)
	}
	return converge.Step{Subject: n.Name, Name: "start the control plane", Do: func(ctx context.Context) error {
		if err := pull(ctx, n, append(r.images(missing), r.nodeImages()...)...); err != nil {
			return err
		}
		start, err := r.writeManifests(ctx, n, missing)
		if err != nil {
			return err
		}
		if r.apiWorks() {
			err = r.bringBack(ctx, n)
		} else {
			_, err = r.startKubelet(ctx, n, "")
		}
		if err != nil {
			return err
		}
		return r.awaitComponents(ctx, n, missing, start)
	}}
}
