package node

import (
	"embed"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/imagesource"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

// Program is a release whose one program has the component's name, and is in host.BinDir.
func Program(c artifact.Component, version compat.Version, versionArgs ...string) host.Release {
	return host.Release{Component: c, Version: version, Dir: host.BinDir, Main: string(c), VersionArgs: versionArgs}
}

func (s Spec) cni() addon.CNI { return addon.CNIOf(s.Cluster) }

// Services are the programs, files and units of a node, in the order in which they start.
func (s Spec) Services(h host.Spec, snapshot host.Snapshot) []host.Service {
	services := []host.Service{s.base(snapshot), s.containerd(h, snapshot)}
	if s.Cluster.Endpoint == "" {
		services = append(services, s.balancer(snapshot))
	}
	return append(services, s.kubelet(h, snapshot))
}

// base is the programs and files that no unit holds open, so that their repair restarts nothing.
func (s Spec) base(snapshot host.Snapshot) host.Service {
	runc := Program(artifact.Runc, s.Components.Runc, "--version")
	runc.Dir = "/usr/local/sbin"
	plugins := host.Release{
		Component: artifact.CNIPlugins, Version: s.Components.CNIPlugins, Dir: "/opt/cni/bin",
		Main: "bridge", VersionArgs: []string{"--version"}, Others: []string{"host-local", "loopback", "portmap"},
	}
	releases := []host.Release{runc, Program(artifact.Crictl, s.Components.Crictl, "--version")}
	// The user's own CNI may bring its own copies of the plugins.
	if _, present := snapshot.Programs[plugins.Path()]; !present || s.Cluster.CNI != addon.NoCNI {
		releases = append(releases, plugins)
	}
	return host.Service{Releases: releases, Files: s.baseFiles(snapshot)}
}

// PauseImage is the image of every pod's sandbox.
func (s Spec) PauseImage() string {
	return s.Cluster.ImageRepository + "/pause:" + compat.PauseTag(s.Version)
}

// Images are pulled before a new node's kubelet starts, so that a registry's refusal is that step's error.
func (s Spec) Images() []string {
	images := []string{s.PauseImage()}
	if s.Cluster.HasKubeProxy() {
		images = append(images, s.Cluster.Image(addon.KubeProxy))
	}
	return append(images, s.cni().Images...)
}

func (s Spec) kubelet(h host.Spec, snapshot host.Snapshot) host.Service {
	config := host.File{
		Path: cluster.KubeletConfigPath, Mode: host.Private, Parse: configdiff.YAML,
		Content: s.kubeletConfig(snapshot),
		Shown: configdiff.Named("maxPods", "cgroupDriver", "clusterDomain", "clusterDNS[0]",
			"staticPodPath", "rotateCertificates", "resolvConf"),
	}
	kubeconfig := host.File{
		Path: cluster.KubeletKubeconfigPath, Mode: host.Private, Parse: configdiff.YAML,
		Content: host.Render(templates, "kubelet.conf", s.Cluster.NodeEndpoint()),
		Shown:   configdiff.Named("clusters[cluster].cluster.server"),
	}
	unit := host.Render(templates, "kubelet.service", s.kubeletFlags(h))
	programs := []host.Release{Program(artifact.Kubelet, s.Version, "--version")}
	service := host.NewService(cluster.KubeletUnit, unit, programs, config, kubeconfig)
	if s.Cluster.Hardened {
		service.Files[0].Mode = host.Private // This is the unit's file.
	}
	return service
}

// packagedCommands are those that a node gets from the system's packages.
func (s Spec) packagedCommands() []string {
	if s.Cluster.Endpoint == "" {
		return []string{"iptables", "conntrack", "haproxy"}
	}
	return []string{"iptables", "conntrack"}
}

// missingPackages names, for the host's package manager, those whose commands it lacks.
func (s Spec) missingPackages(facts host.Facts) []string {
	var missing []string
	for _, command := range s.packagedCommands() {
		switch {
		case facts.Has(command):
		case command == "conntrack" && facts.PackageManager() != "apt-get":
			missing = append(missing, "conntrack-tools")
		default:
			missing = append(missing, command)
		}
	}
	return missing
}

// proxyVariables keep the cluster's own traffic off the proxy.
// They name no other node, so that adding one changes nothing here.
func (s Spec) proxyVariables(h host.Spec, facts host.Facts) []string {
	if s.Sources.Proxy == "" {
		return nil
	}
	direct := []string{
		"localhost", "127.0.0.1", facts.Network(h.InternalAddress),
		s.Cluster.PodRanges().String(), s.Cluster.ServiceRanges().String(), ".svc", "." + s.Cluster.DNSDomain,
	}
	return []string{
		"http_proxy=" + s.Sources.Proxy,
		"https_proxy=" + s.Sources.Proxy,
		"no_proxy=" + strings.Join(slices.Concat(direct, s.Cluster.EndpointHost(), s.Sources.NoProxy), ","),
	}
}

// exportProxy is the lines that give the proxy to a package manager.
func (s Spec) exportProxy(h host.Spec, facts host.Facts) (script host.Script) {
	for _, variable := range s.proxyVariables(h, facts) {
		script += host.Call("export", variable)
	}
	return script
}

// proxyFiles holds containerd's environment file, if there is a proxy.
func (s Spec) proxyFiles(h host.Spec, facts host.Facts) []host.File {
	if s.Sources.Proxy == "" {
		return nil
	}
	text := cluster.Banner
	for _, variable := range s.proxyVariables(h, facts) {
		name, value, _ := strings.Cut(variable, "=")
		// Go prefers the upper-case names, so lower-case ones would lose to those of an older drop-in.
		text += host.Assignment(strings.ToUpper(name), value)
	}
	shown := configdiff.Named("NO_PROXY")
	return []host.File{{
		Path: imagesource.ProxyPath, Content: text, Mode: host.Private, Parse: configdiff.Lines, Shown: shown,
	}}
}
