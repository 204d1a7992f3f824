package cluster

import (
	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// DefaultKubeRouterRepository is upstream's.
const DefaultKubeRouterRepository = "docker.io/cloudnativelabs"

// Downloads lists the releases that a cluster's hosts are sent.
func Downloads(version compat.Version, components compat.Components) map[artifact.Component]compat.Version {
	spec := ControlPlaneSpec{Cluster: Ref{Version: version, Components: components}}
	releases := spec.tools()
	for _, service := range spec.nodes().services(spec.Cluster, host.Spec{}, host.Snapshot{}) {
		releases = append(releases, service.Releases...)
	}
	all := map[artifact.Component]compat.Version{}
	for _, release := range releases {
		all[release.Component] = release.Version
	}
	return all
}

// Images lists those that a cluster runs, under their upstream names.
func Images(version compat.Version, components compat.Components) []string {
	cluster := Ref{
		Version:              version,
		Components:           components,
		ImageRepository:      DefaultImageRepository,
		KubeRouterRepository: DefaultKubeRouterRepository,
	}
	images := []string{
		NodeSpec{Version: version}.pauseImage(cluster),
		cluster.image("kube-proxy"),
		cluster.kubeRouterImage(),
	}
	for _, component := range Components {
		images = append(images, cluster.image(string(component)))
	}
	for _, tag := range compat.CoreDNSTags(version) {
		images = append(images, DefaultImageRepository+"/coredns/coredns:"+tag)
	}
	return images
}
