package controlplane

import (
	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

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
	images := addon.DaemonSetImages(ref)
	for _, component := range kubeadm.Components {
		images = append(images, ref.Image(string(component)))
	}
	for _, tag := range compat.CoreDNSTags(version) {
		images = append(images, cluster.DefaultImageRepository+"/coredns/coredns:"+tag)
	}
	return images
}
