package cluster_test

import (
	"encoding/json"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var awkward = rapid.StringMatching(`([ -~]|张|😀|\$\(|%i|: |- |#|\\n)+`)

func TestFlagsReachKubeadmIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plane, text := examplePlane("etcd", "plane"), awkward.Draw(t, "text")
		plane.ExtraArgs[kubeadm.Scheduler] = map[string]string{"flag": text}
		var config struct {
			Scheduler struct{ ExtraArgs []struct{ Value string } }
		}
		// The first document is the ClusterConfiguration.
		assert.NilError(t, yaml.Unmarshal([]byte(plane.Kubeadm().Local(exampleServers[0])), &config))
		assert.Equal(t, config.Scheduler.ExtraArgs[0].Value, text)
	})
}

func TestSettingsReachTheKubeletIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plane := examplePlane("etcd", "plane")
		text := awkward.Draw(t, "text") + rapid.SampledFrom(lines{"", "\n", "\n---\n"}).Draw(t, "end")
		encoded, _ := json.Marshal(text)
		plane.Kubelet.ExtraConfig = map[string]json.RawMessage{"providerID": encoded}
		var config struct{ ProviderID string }
		assert.NilError(t, yaml.Unmarshal([]byte(nodeFile(plane, cluster.KubeletConfigPath)), &config))
		assert.Equal(t, config.ProviderID, text)
	})
}

// The word is read back by the rules of systemd.service: C escapes within quotes, and doubled % and $.
func TestFlagsReachTheUnitIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkward.Draw(t, "text")
		plane := examplePlane("etcd", "plane")
		plane.Kubelet.ExtraArgs = map[string]string{"flag": text}
		_, rest, _ := strings.Cut(nodeFile(plane, host.UnitPath(cluster.KubeletUnit)), `"--flag=`)
		word, _, _ := strings.Cut(`"`+rest, "\n")
		var read string
		err := json.Unmarshal([]byte(word), &read)
		bare := strings.ContainsAny(strings.NewReplacer("%%", "", "$$", "").Replace(read), "%$")
		read = strings.NewReplacer("%%", "%", "$$", "$").Replace(read)
		if err != nil || bare || read != text {
			t.Fatalf("%s is read as %q: %v", word, read, err)
		}
	})
}

// nodeFile is what a node of the control plane is given at the path.
func nodeFile(plane controlplane.Spec, path string) string {
	for _, service := range plane.Nodes().Services(exampleServers[0], host.Snapshot{}) {
		for _, file := range service.Files {
			if file.Path == path {
				return file.Content
			}
		}
	}
	return ""
}
