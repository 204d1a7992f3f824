package staticpod

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// manifestInputs are the parts of kubeadm's configuration that each component's manifest is made from.
var manifestInputs = map[kubeadm.Component][]string{
	kubeadm.APIServer:         {"apiServer.extraArgs", "apiServer.extraVolumes", "etcd."},
	kubeadm.ControllerManager: {"controllerManager."},
	kubeadm.Scheduler:         {"scheduler."},
}

// manifestChanges reports whether two of kubeadm's configurations give the component different manifests.
func manifestChanges(c kubeadm.Component, from, to string) bool {
	prefixes := append([]string{"kubernetesVersion", "imageRepository"}, manifestInputs[c]...)
	inputs := func(config string) configdiff.List {
		settings := configdiff.YAML(config)
		maps.DeleteFunc(settings, func(key, _ string) bool {
			return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
		return settings
	}
	return !maps.Equal(inputs(from), inputs(to))
}

// Restarted lists the components of a host that restart when the settings change. It looks at no host.
func Restarted(stored, wanted Spec, storedHost, wantedHost host.Spec) []kubeadm.Component {
	from, to := stored.Config, wanted.Config
	names := func(config kubeadm.Config, server host.Spec) []string {
		return slices.Compact(slices.Sorted(slices.Values(config.ServingNames(server))))
	}
	newCertificate := !slices.Equal(names(from, storedHost), names(to, wantedHost))
	return slices.DeleteFunc(slices.Clone(kubeadm.Components), func(c kubeadm.Component) bool {
		restarts := from.Cluster.Restore != to.Cluster.Restore ||
			manifestChanges(c, from.Local(storedHost), to.Local(wantedHost)) ||
			stored.Files[c].Digest() != wanted.Files[c].Digest() ||
			c == kubeadm.APIServer && newCertificate
		return !restarts
	})
}

// staleImpact is that of restarting the node's healthy components.
func (s Spec) staleImpact(d Difference) []converge.Impact {
	n := d.Node
	restarted := slices.DeleteFunc(slices.Clone(kubeadm.Components), func(c kubeadm.Component) bool {
		switch {
		case slices.Contains(d.Down, c):
			return true
		case s.RenderProblem(n) == "":
			return !slices.Contains(d.Stale, c)
		}
		return !s.staleAfterRender(c, n)
	})
	return node.ComponentRestarts(n.Name, restarted, n.Group().HadOneHost())
}

// staleAfterRender foresees whether a component will differ from the manifest that kubeadm has yet to write.
// The present copy cannot tell: after a change that was taken back, it is the copy that is wrong.
func (s Spec) staleAfterRender(c kubeadm.Component, n *node.Node) bool {
	pod, isPod := kubeadm.ParsePod(n.Files[c.ManifestPath()].Content)
	if !isPod || s.lacksSettings(c, pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Command) {
		return true
	}
	if s.Files[c].problem(c, n.Snapshot, pod.Labels[filesLabel]) != "" {
		return true
	}
	if pod.Labels[CredentialsLabel] != CredentialsDigest(c, n.Snapshot, s.Config.Cluster.Restore) {
		return true
	}
	rendered := n.Files[kubeadm.RenderedPath].Content
	if _, hasCopy := kubeadm.ParsePod(n.Files[c.ReferencePath()].Content); !hasCopy || rendered == "" {
		return false
	}
	copyChanges := manifestChanges(c, rendered, s.Config.Local(n.Spec))
	matchesCopy := manifestProblem(c, n.Snapshot) == ""
	return copyChanges == matchesCopy
}

// lacksSettings reports whether a component runs without its wanted image, or without one of its declared flags.
func (s Spec) lacksSettings(c kubeadm.Component, image string, command []string) bool {
	isMissing := func(flag string) bool { return !slices.Contains(command, flag) }
	return image != s.Config.Cluster.Image(string(c)) ||
		slices.ContainsFunc(cluster.Flags(s.Config.DeclaredArgs(c)), isMissing)
}

// downImpact is that of bringing back the node's components that are not healthy.
func (s Spec) downImpact(d Difference) (impacts []converge.Impact) {
	n := d.Node
	for _, c := range d.Down {
		// Without containerd nothing is known of a component, which outlives it and may well be running.
		if problem, _ := s.staleness(n, c, false); problem.Text == "" && !n.Units[cluster.ContainerdUnit].Up() {
			continue
		}
		kind := converge.Start
		if d.Processes[c].Running {
			kind = converge.Restart
		}
		impacts = append(impacts, converge.Impact{Kind: kind, Object: string(c), Host: n.Name})
	}
	if len(impacts) > 0 && restartsKubelet(n) && !n.Diff.Kubelet.Start {
		impacts = append(impacts, converge.Impact{Kind: converge.Restart, Object: cluster.KubeletUnit, Host: n.Name})
	}
	return impacts
}

// StartImpact is that of starting the components on new hosts.
func StartImpact(names ...string) (impacts []converge.Impact) {
	for _, c := range kubeadm.Components {
		impacts = append(impacts, converge.Impact{Kind: converge.Start, Object: string(c)}.On(names...)...)
	}
	return impacts
}
