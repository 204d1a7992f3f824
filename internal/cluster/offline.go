package cluster

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	ctr = host.BinDir + "/ctr -n k8s.io"
	// pinned keeps an image from the kubelet's garbage collection: offline, it could never be pulled again.
	pinned = "io.cri-containerd.pinned=pinned"
)

// pinnedImages prints their names, and fails while containerd is down.
const pinnedImages host.Script = "test -S /run/containerd/containerd.sock && " + ctr + ` images ls -q 'labels."io.cri-containerd.pinned"==pinned'`

func (r Reach) offlineProbe(cluster Ref) host.Probe {
	if !r.Offline {
		return ""
	}
	commands := []string{"iptables", "conntrack"}
	if cluster.Endpoint == "" {
		commands = append(commands, "haproxy")
	}
	return host.ProbeScript(
		"images",
		pinnedImages,
	) + host.ProbeScript(
		"packages",
		host.Script(host.Render(templates, "packages.sh", commands)),
	)
}

// checkPackages names what a host lacks and cannot get. The folder has no packages: they belong to the system, and to its updates.
func (r *review) checkPackages(n *node) {
	answer, asked := n.Answers["packages"]
	if missing := missingPackages(
		r.cluster,
		n.Facts,
	); asked && !answer.OK && missing != nil &&
		r.spec.Reach.Proxy == "" {
		r.plan.Report(n.Refuse("install them from the system's media, or give the host a package mirror",
			"lacks the packages %s, and its package sources do not have them", strings.Join(missing, ", ")))
	}
}

// checkFolder only warns, since the node may have a registry as well.
func (r *review) checkFolder(n *node) {
	held := r.spec.Reach.missingImages(n.Facts.Arch(), "")
	for _, name := range r.nodeImages() {
		if len(r.spec.Reach.Images) > 0 &&
			!slices.ContainsFunc(held, func(image artifact.Image) bool { return image.Name == name }) {
			r.plan.Note(
				n.Name,
				converge.Warning,
				"with no registry, fill the folder again",
				"must pull %s, which the folder lacks for %s",
				name,
				n.Facts.Arch(),
			)
		}
	}
}

func (r Reach) missingImages(arch artifact.Arch, loaded string) []artifact.Image {
	return slices.DeleteFunc(slices.Clone(r.Images), func(image artifact.Image) bool {
		return image.Arch != arch || slices.Contains(strings.Fields(loaded), image.Name)
	})
}

// checkImages holds an upgrade back whose DaemonSets would roll onto workers that lack their images: a pool is applied only
// after its control plane. Pools get the folder's images in the same apply as these nodes, which so speak for them.
func (r *planeReview) checkImages() {
	hasWorkers := slices.ContainsFunc(
		r.Nodes,
		func(object corev1.Node) bool { return object.Annotations[resourceNote] != r.ID },
	)
	for _, n := range r.where(func(n *node) bool { return r.HostConfigChanged && hasWorkers && r.owns(n) && n.Answers["images"].OK }) {
		for _, image := range r.spec.Reach.missingImages(n.Facts.Arch(), n.Answers["images"].Output) {
			if image.Name == r.cluster.image("kube-proxy") || image.Name == r.cluster.kubeRouterImage() {
				r.plan.Note(
					r.Name,
					converge.Refusal,
					"use two applies: the first, with the versions as they were, loads the folder's new images onto every node",
					"the workers have not been given %s",
					image.Name,
				)
				return
			}
		}
	}
}

// sideLoad plans to give a node the folder's images that it lacks.
func (r *review) sideLoad(n *node) []converge.Step {
	reach, answer := r.spec.Reach, n.Answers["images"]
	missing := reach.missingImages(n.Facts.Arch(), answer.Output)
	if len(missing) == 0 {
		return nil
	}
	if r.owns(n) && answer.OK {
		for _, image := range missing {
			r.plan.Drift(n.Name, "lacks the image %s; want it loaded", image.Name)
		}
	}
	return []converge.Step{{Subject: n.Name, Name: "load images", Do: func(ctx context.Context) error {
		// containerd may have been down at the look.
		loaded, err := n.host.Run(ctx, pinnedImages)
		for _, image := range reach.missingImages(n.Facts.Arch(), loaded) {
			if err == nil {
				err = load(ctx, n, image)
			}
		}
		return err
	}}}
}

func load(ctx context.Context, n *node, image artifact.Image) error {
	file, err := os.Open(image.Path)
	if err != nil {
		return err
	}
	script := host.Script(
		ctr+" images import --local - >/dev/null\n"+ctr+" images label ",
	) + host.Call(
		image.Name,
		pinned,
	)
	_, err = n.host.ChangeFrom(ctx, script, file)
	return errors.Join(err, file.Close())
}
