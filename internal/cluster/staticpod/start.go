package staticpod

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// StartStep starts a node whose kubelet is down, after putting in place the manifests that it lacks.
func (s Spec) StartStep(n *node.Node) converge.Step {
	missing := slices.DeleteFunc(slices.Clone(kubeadm.Components), func(c kubeadm.Component) bool {
		_, exists := n.Files[c.ManifestPath()]
		return exists
	})
	if len(missing) == 0 {
		return node.StartKubeletStep(n)
	}
	var impacts []converge.Impact
	if !n.Owned { // Roll tells of the components of a node that is ours.
		impacts = StartImpact(n.Name)
	}
	return n.Step(StepStart, "start the control plane", func(ctx context.Context) error {
		if err := s.Prepare(ctx, n, missing, n.Group().Spec.Images()...); err != nil {
			return err
		}
		start, err := s.writeManifests(ctx, n, missing)
		if err != nil {
			return err
		}
		if err := startKubelet(ctx, n); err != nil {
			return err
		}
		return awaitHealthy(ctx, n, missing, start)
	}).WithImpact(impacts...)
}

// startKubelet waits for the kubelet only if there is an API that it can report to.
func startKubelet(ctx context.Context, n *node.Node) error {
	if n.Group().API.Up() {
		return n.RestartKubelet(ctx)
	}
	if err := n.CheckKubeletSettings(ctx); err != nil {
		return err
	}
	_, err := n.RestartKubeletUnit(ctx, "")
	return err
}

// Prepare pulls the components' images and any others, and then has each component check its flags.
func (s Spec) Prepare(ctx context.Context, n *node.Node, components []kubeadm.Component, others ...string) error {
	var images []string
	for _, c := range components {
		images = append(images, s.Config.Cluster.Image(string(c)))
	}
	if err := n.Pull(ctx, append(images, others...)...); err != nil {
		return err
	}
	return n.RunChecks(ctx, s.FlagChecks(components))
}

func (s Spec) restartStep(d Difference, components []kubeadm.Component) converge.Step {
	names := make([]string, len(components))
	for i, c := range components {
		names[i] = string(c)
	}
	step := d.Node.Step(StepRestart, "restart "+strings.Join(names, ", "), func(ctx context.Context) error {
		if d.recovers(converge.Interruptible(ctx), components) {
			return nil // The next observation decides afresh.
		}
		if err := s.Prepare(converge.Interruptible(ctx), d.Node, components); err != nil {
			return err
		}
		if components[0] != kubeadm.APIServer {
			return s.change(ctx, d, components)
		}
		// The API server goes first and alone: the other two talk only to it.
		// It has restarted even if its change was taken back.
		err := s.change(ctx, d, components[:1])
		if err = errors.Join(err, s.restartLeader(ctx, d)); err != nil || len(components) == 1 {
			return err
		}
		return s.change(ctx, d, components[1:])
	})
	step.Disruptive = true
	return step
}

// recovers waits a while for any of the components that ran, and failed a health check, to pass one.
// One failed check does not show that a component is down, and restarting one that serves is a disruption.
func (d Difference) recovers(ctx context.Context, components []kubeadm.Component) bool {
	const patience = 15 * time.Second
	doubtful := slices.DeleteFunc(slices.Clone(components), func(c kubeadm.Component) bool {
		return d.Processes[c].Health() != converge.HealthUnknown
	})
	if len(doubtful) == 0 {
		return false
	}
	client, err := ownClient(d.Node)
	if err != nil {
		return false
	}
	return converge.Await(ctx, patience, func(ctx context.Context) error {
		for _, c := range doubtful {
			if probeHealth(ctx, c, d.Node.Host, client) == "" {
				return nil
			}
		}
		return errors.New("none is healthy")
	}) == nil
}

// ownClient talks to the node's own API server alone.
func ownClient(n *node.Node) (*kube.Client, error) {
	return n.Group().API.NewClient(n.Group().Connector, n.Spec)
}

// change restarts components with the wanted manifests. If they fail, it takes the change back.
func (s Spec) change(ctx context.Context, d Difference, components []kubeadm.Component) error {
	n := d.Node
	if err := n.Change(ctx, d.saveLastGood(components)); err != nil {
		return err
	}
	start, err := s.writeManifests(ctx, n, components)
	if err == nil && d.awaitOldPods(ctx, components, start) {
		start, err = s.writeManifests(ctx, n, components)
	}
	if err == nil {
		err = replacePods(ctx, n, components, start)
	}
	if err != nil {
		return s.takeBack(ctx, n, components, err)
	}
	return s.finishChange(ctx, n, components)
}

// awaitOldPods reports whether the components' old pods have stopped, and no new one has started.
//
// A kubelet that gets a static pod while the old one still runs tries it again only after 10 to 15 seconds.
// It starts one at once that it gets later. So writing the manifests a second time then shortens the outage.
// Some kubelets of 1.22 and 1.23 never start a static pod that is replaced so quickly, so those are left to wait.
func (d Difference) awaitOldPods(ctx context.Context, components []kubeadm.Component, start string) bool {
	isDown := func(c kubeadm.Component) bool { return !d.Processes[c].Running }
	isOld := !d.Node.Diff.RunningKubelet.AtLeast(1, 24)
	if isOld || restartsKubelet(d.Node) || slices.ContainsFunc(components, isDown) {
		return false
	}
	script := host.Render(templates, "await-stop.sh", struct {
		Components []kubeadm.Component
		NewPods    string
	}{components, startLabel + "=" + start})
	out, err := d.Node.Host.Run(ctx, host.Script(script))
	return err == nil && strings.TrimSpace(out) == "stopped" // The wait for the new pods names any fault.
}

// writeManifests gives the kubelet the manifests that kubeadm has made, and returns their start label.
// It reads the host afresh, since earlier steps have made what it needs.
func (s Spec) writeManifests(ctx context.Context, n *node.Node, components []kubeadm.Component) (string, error) {
	snapshot := n.Host.Observe(ctx, manifestsProbe())
	if snapshot.Down != nil {
		return "", errors.New(snapshot.Down.Text)
	}
	start := newStartLabel()
	var script host.Script
	for _, c := range components {
		pod, ok := kubeadm.ParsePod(snapshot.Files[c.ReferencePath()].Content)
		if !ok {
			return "", errors.New(c.ReferencePath() + " is not a pod")
		}
		script += s.Files[c].writeScript(c, snapshot)
		if digest := s.Files[c].Digest(); digest != "" {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, filesLabel, digest)
		}
		script += s.putManifest(c, pod, snapshot, start)
	}
	return start, n.Change(ctx, script)
}

// restartsKubelet reports whether the kubelet must be restarted for a manifest to take effect.
// A kubelet that has not reached the API since it started removes no pod, and so replaces none.
func restartsKubelet(n *node.Node) bool {
	return !n.Group().API.Up() || n.IsDown() || n.Diff.KubeletIsRejected
}

// replacePods waits for the pods of manifests that have just been written.
func replacePods(ctx context.Context, n *node.Node, components []kubeadm.Component, start string) error {
	if restartsKubelet(n) {
		if _, err := n.RestartKubeletUnit(ctx, removeScript(components)); err != nil {
			return err
		}
	}
	return awaitHealthy(ctx, n, components, start)
}

// removeScript stops and removes the components' pods. The kubelet must be stopped, or it would start them again.
func removeScript(components []kubeadm.Component) host.Script {
	return host.Script(host.Render(templates, "remove-pods.sh", components))
}

// anyStart accepts a pod with any start label. It is for when the old pods have been removed.
const anyStart = ""

// awaitHealthy waits until each component is healthy in a pod with the start label.
func awaitHealthy(ctx context.Context, n *node.Node, components []kubeadm.Component, start string) error {
	// Asking containerd costs a busy host far more than asking a health endpoint.
	const mostExits, pause = 2, time.Second
	client, err := ownClient(n)
	if err != nil {
		return err
	}
	isNew := func(process Process) bool { return start == anyStart || process.Start == start }
	for _, c := range components {
		var process Process
		var asked time.Time
		err := n.Host.AwaitUnit(ctx, cluster.KubeletUnit, cluster.NodeTimeout, func(ctx context.Context) error {
			// The process is read first: the old one's good health must not pass for the new one's.
			if (!isNew(process) || !process.Running) && time.Since(asked) > pause || time.Since(asked) > 5*pause {
				process = readProcess(c, n.Host.Observe(ctx, processProbe(c)+startLabelProbe()+filesProbe()))
				asked = time.Now()
			}
			if !isNew(process) {
				return fmt.Errorf("the kubelet has not started the new %s", c)
			}
			process.Unhealthy = probeHealth(ctx, c, n.Host, client)
			switch {
			case process.healthy():
				return nil
			case process.Exits >= mostExits && process.Exited:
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
