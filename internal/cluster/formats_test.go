package cluster_test

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Existing clusters hold the literals in this file. A change to one refuses, reinstalls or restarts something there.
// The golden files do the same for rendered.yaml and for the files on nodes.

func TestAddonDigestsStayTheSame(t *testing.T) {
	plane := examplePlane("etcd", "plane")
	plane.Cluster.Components.KubeRouter = compat.MustParse("2.5.0")
	plane.ExtraNames = []string{"api.example.com", "192.0.2.1"}
	plane.ExtraArgs[kubeadm.Scheduler] = map[string]string{"v": "2", "profiling": "false"}
	digests := map[string]string{}
	for _, a := range addon.All(plane.Kubeadm()) {
		digests[a.Copy().Name] = a.Digest()
	}
	assert.DeepEqual(t, digests, map[string]string{
		"slipway-addon-access":      "341332868f5d7bbd",
		"slipway-addon-kubeadm":     "2ce833578d94a418",
		"slipway-addon-probe":       "f7e6d1bdb9bf693a",
		"slipway-addon-kube-proxy":  "39a2aa4ba0cfa74c",
		"slipway-addon-coredns":     "285dfbfa1a730dcd",
		"slipway-addon-kube-router": "da94f52b13b8c752",
	})
}

func TestStaticPodLabelsStayTheSame(t *testing.T) {
	// Each file holds its own path, so a digest changes with the choice of files and with their order.
	snapshot := host.Snapshot{Files: map[string]host.ObservedFile{}}
	for _, path := range kubeadm.CredentialPaths() {
		snapshot.Files[path] = host.ObservedFile{Content: path}
	}
	assert.Equal(t, staticpod.CredentialsDigest(kubeadm.APIServer, snapshot, "friday"), "519388f12de7ed21")
	assert.Equal(t, staticpod.CredentialsDigest(kubeadm.ControllerManager, snapshot, ""), "65988151741271cb")
	assert.Equal(t, staticpod.CredentialsDigest(kubeadm.Scheduler, snapshot, ""), "928aafb51fce4557")

	files := staticpod.Files{{Name: "b.yaml", Content: "first"}, {Name: "a.yaml", Content: "second"}}
	assert.Equal(t, files.Digest(), "61c23c2208b45d40")
	assert.Equal(t, staticpod.Files{}.Digest(), "")
}
