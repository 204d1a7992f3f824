package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// lastGoodDir holds the manifest with which the component last worked, and an API server's files, while a change is tried.
// It is on the host, so that the change can be taken back after a kill too.
func (c Component) lastGoodDir() string { return path.Join(kubeadmDir, "last-good", string(c)) }

func (c Component) lastGoodManifestPath() string { return path.Join(c.lastGoodDir(), "manifest.yaml") }

var lastGoodFilesDir = path.Join(APIServer.lastGoodDir(), "files")

// saveLastGood copies what the healthy ones among the components run with. Others keep the copy that they may have.
func (r *planeReview) saveLastGood(n *node, components []Component) host.Script {
	type staticPod struct{ Manifest, Copy, Files string }
	var pods []staticPod
	for _, c := range components {
		if _, ok := parsePod(n.Files[c.manifestPath()].Content); !ok || !r.process(n, c).healthy() {
			continue
		}
		pod := staticPod{Manifest: c.manifestPath(), Copy: c.lastGoodDir()}
		if c == APIServer {
			pod.Files = FilesDir
		}
		pods = append(pods, pod)
	}
	return host.Script(host.Render(templates, "save-static-pods.sh", pods))
}

// unproved lists the components that a killed apply has changed on the node, and has not proved.
func (n *node) unproved() []Component {
	return slices.DeleteFunc(slices.Clone(Components), func(c Component) bool {
		_, saved := n.Files[c.lastGoodManifestPath()]
		return !saved
	})
}

func (r *planeReview) finishStep(n *node) converge.Step {
	return converge.Step{Subject: n.Name, Name: "prove the last change", Do: func(ctx context.Context) error {
		return r.finishChange(ctx, n, n.unproved())
	}}
}

// finishChange proves components that are healthy with their new manifests, and takes the change back if that fails.
// An API server can be ready and yet take no write, for example with a wrong admission plugin.
func (r *planeReview) finishChange(ctx context.Context, n *node, components []Component) error {
	if slices.Contains(components, APIServer) {
		if err := r.proveAPIServer(ctx, n); err != nil {
			return r.takeBack(ctx, n, components, err)
		}
	}
	return dropLastGood(ctx, n, components)
}

// proveAPIServer has the node's own API server authorize, admit and validate a write. The write is a dry run.
func (r *planeReview) proveAPIServer(ctx context.Context, n *node) error {
	const patience = 30 * time.Second
	client, err := apiClient(r.connector, r.API.Authority(), n.Spec)
	if err != nil {
		return err
	}
	trial := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "slipway-proof-"}}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	return converge.Await(ctx, patience, func(ctx context.Context) error {
		if _, err := client.CoreV1().ConfigMaps(kube.System).Create(ctx, trial, dryRun); err != nil {
			return fmt.Errorf("%s is ready, and takes no write: %s", APIServer, kube.Cause(err))
		}
		return nil
	})
}

func dropLastGood(ctx context.Context, n *node, components []Component) error {
	var script host.Script
	for _, c := range components {
		script += host.Call("rm", "-rf", c.lastGoodDir())
	}
	_, err := n.host.Change(ctx, script)
	return err
}

// takeBack returns components that have failed to start to their last good manifests, and says so after the cause.
// It goes on after Ctrl-C or a timeout, which would otherwise leave the host without them.
func (r *planeReview) takeBack(ctx context.Context, n *node, components []Component, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), nodeWait+time.Minute)
	defer cancel()
	snapshot := n.host.Observe(ctx, staticPodProbe()+host.Probe("files "+lastGoodFilesDir+"/*\n"))
	if snapshot.Down != nil {
		return fmt.Errorf("%w\nThe change could not be taken back: %s", cause, snapshot.Down.Text)
	}
	start := newStartLabel()
	restored, script := r.lastGoodScript(snapshot, components, start)
	if len(restored) == 0 {
		return cause
	}
	_, err := n.host.Change(ctx, script)
	if err == nil {
		err = r.startComponents(ctx, n, restored, start)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe former settings are back, and fail too: %w", cause, err)
	}
	takenBack := fmt.Errorf("%w\nThe change was taken back: %s runs with its former settings again", cause, n.Name)
	return errors.Join(takenBack, dropLastGood(ctx, n, restored))
}

// lastGoodScript puts back those of the components that have a last good manifest, and returns which they are.
// An API server of a new minor stays: it may have written to etcd what the old one cannot read.
func (r *planeReview) lastGoodScript(
	snapshot host.Snapshot,
	components []Component,
	start string,
) ([]Component, host.Script) {
	var restored []Component
	var script host.Script
	for _, c := range components {
		pod, saved := parsePod(snapshot.Files[c.lastGoodManifestPath()].Content)
		if !saved || c == APIServer && imageVersion(pod).Minor < c.version(snapshot).Minor {
			continue
		}
		if c == APIServer {
			script += ControlPlaneSpec{Files: lastGoodFiles(snapshot)}.writeFiles(snapshot)
		}
		script += c.putManifest(pod, c.credentials(snapshot, r.cluster.Restore), start)
		restored = append(restored, c)
	}
	return restored, script
}

func lastGoodFiles(snapshot host.Snapshot) []File {
	var files []File
	for _, name := range slices.Sorted(maps.Keys(snapshot.Files)) {
		if path.Dir(name) == lastGoodFilesDir {
			files = append(files, File{Name: path.Base(name), Content: snapshot.Files[name].Reveal()})
		}
	}
	return files
}

// recovers waits a while for any of the components that ran, and failed a health check, to pass one.
// One failed check does not show that a component is down, and restarting one that serves is a disruption.
func (r *planeReview) recovers(ctx context.Context, n *node, components []Component) bool {
	const patience = 15 * time.Second
	doubtful := slices.DeleteFunc(
		slices.Clone(components),
		func(c Component) bool { return !r.process(n, c).doubtful() },
	)
	if len(doubtful) == 0 {
		return false
	}
	client, err := apiClient(r.connector, r.API.Authority(), n.Spec)
	if err != nil {
		return false
	}
	return converge.Await(ctx, patience, func(ctx context.Context) error {
		for _, c := range doubtful {
			if c.askAnyHealth(ctx, n.host, client) == "" {
				return nil
			}
		}
		return errors.New("none is healthy")
	}) == nil
}
