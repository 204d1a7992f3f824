package cluster

import (
	"embed"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	banner = "# Written by Slipway. Edits show in terraform plan, and apply undoes them.\n"

	containerdUnit = "containerd"
	balancerUnit   = "slipway-haproxy"
	kubeletUnit    = "kubelet"

	kubernetesDir         = "/etc/kubernetes"
	manifestDir           = kubernetesDir + "/manifests"
	pkiDir                = kubernetesDir + "/pki"
	caPath                = pkiDir + "/ca.crt"
	caKeyPath             = pkiDir + "/ca.key"
	kubeletKubeconfigPath = kubernetesDir + "/kubelet.conf"
	kubeletDir            = "/var/lib/kubelet"
	kubeletConfigPath     = kubeletDir + "/config.yaml"
	kubeletCertPath       = kubeletDir + "/pki/kubelet-client-current.pem"
	containerdDir         = "/var/lib/containerd"
	networksDir           = "/etc/cni/net.d"
	networkPath           = networksDir + "/10-kuberouter.conflist"
	networkManagerPath    = "/etc/NetworkManager/conf.d/99-slipway.conf"
	criSocket             = "unix:///run/containerd/containerd.sock"
	kubeadmPath           = host.BinDir + "/kubeadm"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)

	// sysctls must all be 1.
	sysctls = []string{"net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"}
)

func sysctlPath(name string) string { return "/proc/sys/" + strings.ReplaceAll(name, ".", "/") }

func release(component artifact.Component, version compat.Version, versionArgs ...string) host.Release {
	return host.Release{
		Component:   component,
		Version:     version,
		Dir:         host.BinDir,
		Main:        string(component),
		VersionArgs: versionArgs,
	}
}

// services are what every node has, in the order in which they start.
func (n NodeSpec) services(cluster Ref, node host.Spec, snapshot host.Snapshot) []host.Service {
	services := []host.Service{n.base(cluster, snapshot), n.containerd(cluster, node, snapshot.Facts)}
	if cluster.Endpoint == "" {
		services = append(services, balancer(cluster, snapshot.Facts))
	}
	return append(services, n.kubelet(cluster, node, snapshot))
}

// base is what no unit holds open, so that its repair restarts nothing.
func (n NodeSpec) base(cluster Ref, snapshot host.Snapshot) host.Service {
	runc := release(artifact.Runc, n.Components.Runc, "--version")
	runc.Dir = "/usr/local/sbin"
	plugins := host.Release{
		Component: artifact.CNIPlugins, Version: n.Components.CNIPlugins, Dir: "/opt/cni/bin",
		Main: "bridge", VersionArgs: []string{"--version"}, Others: []string{"host-local", "loopback", "portmap"},
	}
	releases := []host.Release{runc, release(artifact.Crictl, n.Components.Crictl, "--version")}
	// The user's own CNI may bring its own copies of the plugins.
	if _, present := snapshot.Programs[plugins.Path()]; !present || cluster.CNI != NoCNI {
		releases = append(releases, plugins)
	}
	files := n.Reach.registryFiles()
	if snapshot.Facts.NetworkManager {
		// It would otherwise take the bridge's address and routes away.
		files = append(files, host.File{
			Path:    networkManagerPath,
			Content: banner + "[device-slipway]\nmatch-device=interface-name:kube-*;interface-name:veth*;interface-name:tun-*\nmanaged=0\n",
			Mode:    host.Public,
			Parse:   configdiff.Lines,
			After:   "systemctl reload NetworkManager 2>/dev/null || true\n",
		})
	}
	return host.Service{Releases: releases, Files: append(files, []host.File{
		{
			Path:    "/etc/crictl.yaml",
			Content: banner + "runtime-endpoint: " + criSocket + "\n",
			Mode:    host.Public,
			Parse:   configdiff.YAML,
		},
		{
			Path:    "/etc/modules-load.d/slipway.conf",
			Content: banner + "overlay\nbr_netfilter\n",
			Mode:    host.Public,
			Parse:   configdiff.Lines,
		},
		{
			// The name sorts after 99-sysctl.conf, where hardening guides turn forwarding off.
			Path: "/etc/sysctl.d/99-zz-slipway.conf", Content: banner + strings.Join(sysctls, " = 1\n") + " = 1\n",
			Mode: host.Public, Parse: configdiff.Lines, Shown: configdiff.Named(sysctls...),
		},
	}...)}
}

func (n NodeSpec) pauseImage(cluster Ref) string {
	return cluster.ImageRepository + "/pause:" + compat.PauseTag(n.Version)
}

func (n NodeSpec) containerd(cluster Ref, node host.Spec, facts host.Facts) host.Service {
	programs := release(artifact.Containerd, n.Components.Containerd, "--version")
	programs.Others = []string{"containerd-shim-runc-v2", "ctr"}
	config := host.Render(templates, "containerd.toml", struct {
		Pause string
		// Split is set from containerd 2, which has one plugin for images and one for the runtime.
		Split, RestrictOOMScore bool
		// Sync keeps a power cut from truncating a fresh image. In a container it would flush the whole machine's disk for each layer.
		Sync   bool
		Logins map[string]string
	}{n.pauseImage(cluster), n.Components.Containerd.Major >= 2, !facts.MayLowerOOMScore, !facts.Container, n.Reach.logins()})
	mode := host.Public
	if len(n.Reach.logins()) > 0 {
		mode = host.Private
	}
	proxy := n.Reach.proxyFile(cluster, node, facts)
	return host.NewService(
		containerdUnit,
		host.Render(templates, "containerd.service", proxy),
		[]host.Release{programs},
		append(proxy, host.File{
			Path:    "/etc/containerd/config.toml",
			Content: config,
			Mode:    mode,
			Parse:   configdiff.Lines,
			Shown: configdiff.Named(
				"version",
				"SystemdCgroup",
				"sandbox",
				"sandbox_image",
				"restrict_oom_score_adj",
				"runtime_type",
				"config_path",
			),
		})...)
}

func balancer(cluster Ref, facts host.Facts) host.Service {
	config := host.Render(templates, "haproxy.cfg", struct {
		Listen  string
		Servers []host.Spec
		// Old is for HAProxy 1.5, which release 7 of the Red Hat family has.
		Old bool
	}{cluster.nodeEndpoint(), cluster.Servers, facts.PackageManager() == "yum" || facts.PackageManager() == "dnf" && strings.HasPrefix(facts.OSVersion, "7")})
	return host.NewService(balancerUnit, host.Render(templates, "haproxy.service", ""), nil, host.File{
		Path:    "/etc/slipway/haproxy.cfg",
		Content: config,
		Mode:    host.Public,
		Parse:   configdiff.Lines,
		Shown:   configdiff.Named("server", "bind"),
	})
}

func (n NodeSpec) kubelet(cluster Ref, node host.Spec, snapshot host.Snapshot) host.Service {
	return host.NewService(kubeletUnit, host.Render(templates, "kubelet.service", n.kubeletFlags(node)),
		[]host.Release{release(artifact.Kubelet, n.Version, "--version")},
		host.File{
			Path:    kubeletConfigPath,
			Content: n.kubeletConfig(cluster, snapshot),
			Mode:    host.Private,
			Parse:   configdiff.YAML,
			Shown: configdiff.Named(
				"maxPods",
				"cgroupDriver",
				"clusterDomain",
				"clusterDNS[0]",
				"staticPodPath",
				"rotateCertificates",
				"resolvConf",
			),
		},
		host.File{
			Path:    kubeletKubeconfigPath,
			Content: host.Render(templates, "kubelet.conf", cluster.nodeEndpoint()),
			Mode:    host.Private,
			Parse:   configdiff.YAML,
			Shown:   configdiff.Named("clusters[cluster].cluster.server"),
		})
}

// missingPackages names, for the host's package manager, those whose commands it lacks.
func missingPackages(cluster Ref, facts host.Facts) []string {
	var missing []string
	for _, command := range []string{"iptables", "conntrack", "haproxy"} {
		switch {
		case facts.Has(command) || command == "haproxy" && cluster.Endpoint != "":
		case command == "conntrack" && facts.PackageManager() != "apt-get":
			missing = append(missing, "conntrack-tools")
		default:
			missing = append(missing, command)
		}
	}
	return missing
}

func (n NodeSpec) probe(cluster Ref) host.Probe {
	probe := host.ProbeFacts() + host.ProbeFiles(
		host.RoleKubelet.MarkerPath(),
		caPath,
		kubeletCertPath,
		networkPath,
		adminKubeconfigPath,
		networkManagerPath,
		unprovedPath,
	) +
		reachProbe() + n.Reach.offlineProbe(
		cluster,
	)
	for _, dir := range []string{kubeletDir, containerdDir, manifestDir, pkiDir, networksDir} {
		probe += host.ProbeDir(dir)
	}
	for _, name := range sysctls {
		probe += host.ProbeFiles(sysctlPath(name))
	}
	for _, service := range n.services(cluster, host.Spec{}, host.Snapshot{}) {
		probe += service.Probe()
	}
	return probe
}
