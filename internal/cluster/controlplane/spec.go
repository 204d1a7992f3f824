package controlplane

import (
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/imagesource"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Spec is what is wanted of a control plane.
type Spec struct {
	Cluster cluster.Ref
	Etcd    store.Ref
	Kubelet node.Kubelet
	Drain   node.Drain
	Sources imagesource.Sources
	// Upgrading is set when the plan showed a new minor version.
	Upgrading      bool
	AllowWorkloads bool
	ProxyMode      string
	// ExtraNames are the user's names for the API servers' certificates.
	ExtraNames []string
	// ExtraArgs holds flags, without their dashes, by component.
	ExtraArgs   map[kubeadm.Component]map[string]string
	RenewBefore time.Duration
	Files       staticpod.Files
}

// Nodes is what is wanted of the control plane's hosts as nodes.
func (s Spec) Nodes() node.Spec {
	const role = "node-role.kubernetes.io/control-plane"
	spec := node.Spec{
		Cluster:        s.Cluster,
		Version:        s.Cluster.Version,
		Components:     s.Cluster.Components,
		Kubelet:        s.Kubelet,
		Drain:          s.Drain,
		Upgrading:      s.Upgrading,
		Sources:        s.Sources,
		Labels:         map[string]string{role: ""},
		StaticPods:     staticpod.UnderKubelet{},
		SelfSufficient: true,
	}
	spec.Drain.MaxUnavailable = 1
	taint := role
	if !s.Cluster.Version.AtLeast(1, 24) {
		taint = "node-role.kubernetes.io/master"
		spec.Labels[taint] = ""
	}
	if !s.AllowWorkloads {
		spec.Labels[corev1.LabelNodeExcludeBalancers] = ""
		spec.Taints = []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
	}
	return spec
}

// Kubeadm is what kubeadm is told.
func (s Spec) Kubeadm() kubeadm.Config {
	return kubeadm.Config{
		Cluster: s.Cluster, EtcdEndpoints: s.Etcd.Endpoints(), ProxyMode: s.ProxyMode,
		ExtraNames: s.ExtraNames, ExtraArgs: s.ExtraArgs, MountFiles: len(s.Files) > 0,
	}
}

// StaticPods is what is wanted of the components.
func (s Spec) StaticPods() staticpod.Spec { return staticpod.Spec{Config: s.Kubeadm(), Files: s.Files} }

// Tools are the programs that only a control plane's hosts have.
func (s Spec) Tools() host.Service {
	return host.Service{Releases: []host.Release{
		node.Program(artifact.Kubeadm, s.Cluster.Version, "version", "-o", "short"),
		node.Program(artifact.Kubectl, s.Cluster.Version, "version", "--client"),
	}}
}

// Classify compares a control plane's stored settings with the wanted ones.
func Classify(stored, wanted Spec) cluster.Change {
	return cluster.Change{
		HostConfigChanged:    !reflect.DeepEqual(stored.onHosts(), wanted.onHosts()),
		ClusterConfigChanged: !reflect.DeepEqual(stored.inCluster(), wanted.inCluster()),
		Upgrading:            stored.Cluster.Version.Minor < wanted.Cluster.Version.Minor,
		Refusals:             checkHostChange(stored.Cluster, wanted.Cluster),
	}
}

// onHosts keeps the settings that every host must take now.
// The lists of servers and of etcd members are not among them: a host that is down follows those when it returns.
func (s Spec) onHosts() Spec {
	s.Etcd = store.Ref{}
	s.Drain = node.Drain{}
	s.RenewBefore = 0
	s.AllowWorkloads = false
	s.Upgrading = false
	s.ProxyMode = ""
	s.Cluster = cluster.Ref{
		Version:         s.Cluster.Version,
		Components:      s.Cluster.Components,
		ImageRepository: s.Cluster.ImageRepository,
	}
	return s
}

// inCluster keeps the settings that are kept in the cluster, and so need no particular host.
func (s Spec) inCluster() Spec {
	ref := cluster.Ref{AdminGroup: s.Cluster.AdminGroup, KubeRouterRepository: s.Cluster.KubeRouterRepository}
	return Spec{Cluster: ref, AllowWorkloads: s.AllowWorkloads, ProxyMode: s.ProxyMode}
}

// checkHostChange refuses the changes of hosts that take two applies. A restore is exempt.
func checkHostChange(stored, wanted cluster.Ref) []cluster.Refusal {
	if stored.Restore != wanted.Restore {
		return nil
	}
	var refusals []cluster.Refusal
	joining, leaving := host.Without(wanted.Servers, stored.Servers), host.Without(stored.Servers, wanted.Servers)
	if len(leaving) == len(stored.Servers) {
		refusals = append(refusals, cluster.Refusal{
			Summary: "This replaces every API server at once",
			Detail: "The nodes would know none of the new ones. " +
				"Use two applies: add the new hosts in the first, and remove the old ones in the second.",
		})
	}
	if !wanted.Version.IsZero() && stored.Version.Minor != wanted.Version.Minor && len(joining)+len(leaving) > 0 {
		refusals = append(refusals, cluster.Refusal{
			Summary: "An upgrade and a change of hosts at once",
			Detail: "A new node would run ahead of the API servers. " +
				"Use two applies: change the hosts in the first, and the version in the second.",
		})
	}
	return refusals
}

// Downloads lists the releases that a cluster's hosts are sent.
func Downloads(version compat.Version, components compat.Components) map[artifact.Component]compat.Version {
	spec := Spec{Cluster: cluster.Ref{Version: version, Components: components}}
	all := map[artifact.Component]compat.Version{}
	for _, service := range append(spec.Nodes().Services(host.Spec{}, host.Snapshot{}), spec.Tools()) {
		for _, release := range service.Releases {
			all[release.Component] = release.Version
		}
	}
	return all
}

// Images lists those that a cluster runs, under their upstream names.
func Images(version compat.Version, components compat.Components) []string {
	ref := cluster.Ref{
		Version:              version,
		Components:           components,
		ImageRepository:      cluster.DefaultImageRepository,
		KubeRouterRepository: addon.DefaultKubeRouterRepository,
	}
	images := append([]string{Spec{Cluster: ref}.Nodes().PauseImage()}, addon.DaemonSetImages(ref)...)
	for _, component := range kubeadm.Components {
		images = append(images, ref.Image(string(component)))
	}
	for _, tag := range compat.CoreDNSTags(version) {
		images = append(images, cluster.DefaultImageRepository+"/coredns/coredns:"+tag)
	}
	return images
}
