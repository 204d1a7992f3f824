package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func (r *planeReview) componentStep(n *node, components []Component) converge.Step {
	names := make([]string, len(components))
	for i, c := range components {
		names[i] = string(c)
	}
	return converge.Step{
		Subject:    n.Name,
		Name:       "restart " + strings.Join(names, ", "),
		Disruptive: true,
		Do: func(ctx context.Context) error {
			if r.recovers(converge.Interruptible(ctx), n, components) {
				return nil // The next look decides afresh.
			}
			if err := r.prepareComponents(converge.Interruptible(ctx), n, components); err != nil {
				return err
			}
			// The API server goes first and alone: the other two talk only to it.
			if components[0] != APIServer || len(components) == 1 {
				return r.changeComponents(ctx, n, components)
			}
			if err := r.changeComponents(ctx, n, components[:1]); err != nil {
				return err
			}
			return r.changeComponents(ctx, n, components[1:])
		},
	}
}

// changeComponents restarts components with the wanted manifests. If they fail, it takes the change back.
func (r *planeReview) changeComponents(ctx context.Context, n *node, components []Component) error {
	if _, err := n.host.Change(ctx, r.saveLastGood(n, components)); err != nil {
		return err
	}
	start, err := r.writeManifests(ctx, n, components)
	if err == nil {
		err = r.startComponents(ctx, n, components, start)
	}
	if err != nil {
		return r.takeBack(ctx, n, components, err)
	}
	return r.finishChange(ctx, n, components)
}

// startComponents waits for the pods of manifests that have just been written.
func (r *planeReview) startComponents(ctx context.Context, n *node, components []Component, start string) error {
	// A kubelet that has not reached the API since it started removes no pod, and so replaces none.
	if !r.apiWorks() || r.down(n) || r.kubeletCertProblem(n) != "" {
		if _, err := r.startKubelet(ctx, n, removePods(components)); err != nil {
			return err
		}
	}
	return r.awaitComponents(ctx, n, components, start)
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
	start = newStartLabel()
	var script host.Script
	for _, c := range components {
		pod, ok := parsePod(snapshot.Files[c.referencePath()].Content)
		if !ok {
			return "", errors.New(c.referencePath() + " is not a pod")
		}
		if c == APIServer {
			script += r.plane.writeFiles(snapshot)
		}
		if digest := r.plane.filesDigest(); c == APIServer && digest != "" {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, filesLabel, digest)
		}
		script += c.putManifest(pod, c.credentials(snapshot, r.cluster.Restore), start)
	}
	_, err = n.host.Change(ctx, script)
	return start, err
}

func newStartLabel() string { return strings.ToLower(rand.Text()[:8]) }

// putManifest is a script that gives the pod to the kubelet, with Slipway's labels on it.
func (c Component) putManifest(pod corev1.Pod, credentials, start string) host.Script {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, credentialsLabel, credentials)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, startLabel, start)
	return host.Put(host.File{Path: c.manifestPath(), Content: banner + toYAML(pod), Mode: host.Private})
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
	client, err := apiClient(r.connector, r.API.Authority(), n.Spec)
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
				process, asked = c.process(n.host.Observe(ctx, processProbe(c)+filesProbe())), time.Now()
			}
			if !isNew(process) {
				return fmt.Errorf("the kubelet has not started the new %s", c)
			}
			process.Unhealthy = c.askAnyHealth(ctx, n.host, client)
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

// launchStep starts a control-plane node whose kubelet is down, with its manifests in place if it has none.
func (r *planeReview) launchStep(n *node) converge.Step {
	missing := slices.DeleteFunc(
		slices.Clone(Components),
		func(c Component) bool { _, exists := n.Files[c.manifestPath()]; return exists },
	)
	if len(missing) == 0 {
		return r.startStep(n)
	}
	return converge.Step{Subject: n.Name, Name: "start the control plane", Do: func(ctx context.Context) error {
		if err := r.prepareComponents(ctx, n, missing, r.nodeImages()...); err != nil {
			return err
		}
		start, err := r.writeManifests(ctx, n, missing)
		if err != nil {
			return err
		}
		if r.apiWorks() {
			err = r.bringBack(ctx, n)
		} else if err = r.checkKubeletSettings(ctx, n); err == nil {
			_, err = r.startKubelet(ctx, n, "")
		}
		if err != nil {
			return err
		}
		return r.awaitComponents(ctx, n, missing, start)
	}}
}
