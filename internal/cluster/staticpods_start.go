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

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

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
