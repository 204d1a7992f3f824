package staticpod

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestAChangeIsTakenBack(t *testing.T) {
	manifest := func(version, flag string) host.ObservedFile {
		container := corev1.Container{Image: "registry.k8s.io/component:" + version, Command: []string{flag}}
		return host.NewObservedFile(
			cluster.ToYAML(corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}),
		)
	}
	// changedTo is a host whose components have been changed, with copies of the API server and the scheduler.
	changedTo := func(version string) host.Snapshot {
		files := map[string]host.ObservedFile{}
		for _, c := range kubeadm.Components {
			files[c.ManifestPath()] = manifest(version, "--authorization-mode=AlwaysAllow")
		}
		for _, c := range []kubeadm.Component{kubeadm.APIServer, kubeadm.Scheduler} {
			files[LastGoodManifestPath(c)] = manifest("v1.34.3", "--authorization-mode=Node,RBAC")
		}
		return host.Snapshot{Files: files}
	}
	t.Run("with the files that the server had, and only where there is a copy", func(t *testing.T) {
		snapshot := changedTo("v1.34.3")
		snapshot.Files[lastGoodFilesDir(kubeadm.APIServer)+"/audit.yaml"] = host.NewObservedFile("good")
		snapshot.Files[cluster.FilesDir+"/audit.yaml"] = host.NewObservedFile("bad")
		snapshot.Files[cluster.FilesDir+"/new.yaml"] = host.NewObservedFile("bad")
		restored, script := Spec{}.lastGoodScript(snapshot, kubeadm.Components, "again")
		assert.DeepEqual(t, restored, []kubeadm.Component{kubeadm.APIServer, kubeadm.Scheduler})
		const dir = cluster.FilesDir
		wanted := []string{"Node,RBAC", "put " + dir + "/audit.yaml 600 good", "rm -f " + dir + "/new.yaml"}
		for _, want := range wanted {
			assert.Check(t, strings.Contains(string(script), want), "the script lacks %q:\n%s", want, script)
		}
	})
	t.Run("but an API server's minor is never lowered", func(t *testing.T) {
		restored, _ := Spec{}.lastGoodScript(changedTo("v1.35.0"), kubeadm.Components, "again")
		assert.DeepEqual(t, restored, []kubeadm.Component{kubeadm.Scheduler})
	})
}
