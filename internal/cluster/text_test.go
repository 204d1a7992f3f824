package cluster

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var awkward = rapid.StringMatching(`([ -~]|张|😀|\$\(|%i|: |- |#|\\n)+`)

func TestFlagsReachKubeadmIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plane, text := examplePlane("etcd", "plane"), awkward.Draw(t, "text")
		plane.ExtraArgs[Scheduler] = map[string]string{"flag": text}
		var config struct {
			Scheduler struct{ ExtraArgs []struct{ Value string } }
		}
		if err := yaml.Unmarshal(
			[]byte(plane.clusterConfiguration("", nil)),
			&config,
		); err != nil ||
			config.Scheduler.ExtraArgs[0].Value != text {
			t.Fatalf("got %v, %v", config, err)
		}
	})
}

func TestSettingsReachTheKubeletIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plane, text := examplePlane(
			"etcd",
			"plane",
		), awkward.Draw(
			t,
			"text",
		)+rapid.SampledFrom(lines{"", "\n", "\n---\n"}).
			Draw(t, "end")
		encoded, _ := json.Marshal(text)
		plane.Kubelet.ExtraConfig = map[string]json.RawMessage{"providerID": encoded}
		var config struct{ ProviderID string }
		if err := yaml.Unmarshal(
			[]byte(plane.nodes().kubeletConfig(plane.Cluster, host.Snapshot{})),
			&config,
		); err != nil ||
			config.ProviderID != text {
			t.Fatalf("got %q, %v", config.ProviderID, err)
		}
	})
}

// The word is read back by the rules of systemd.service: C escapes within quotes, and doubled % and $.
func TestFlagsReachTheUnitIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkward.Draw(t, "text")
		_, word, _ := strings.Cut(host.Render(templates, "kubelet.service", lines{text}), "\\\n  ")
		word, _, _ = strings.Cut(word, "\n")
		var read string
		err := json.Unmarshal([]byte(word), &read)
		bare := strings.ContainsAny(strings.NewReplacer("%%", "", "$$", "").Replace(read), "%$")
		if read = strings.NewReplacer("%%", "%", "$$", "$").Replace(read); err != nil || bare || read != text {
			t.Fatalf("%s is read as %q: %v", word, read, err)
		}
	})
}

func FuzzParseKubeletConfig(f *testing.F) {
	f.Add("\ufeffkind: KubeletConfiguration\r\nmaxPods: 5\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if fields, err := ParseKubeletConfig(text); err == nil && fields["staticPodPath"] != nil {
			t.Error("a managed field has passed")
		}
	})
}
