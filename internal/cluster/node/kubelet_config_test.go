package node

import (
	"encoding/json"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestParseKubeletConfigIgnoresSpelling(t *testing.T) {
	for name, text := range map[string]string{
		"YAML":           "maxPods: 50\n",
		"JSON":           `{"maxPods": 50}`,
		"CRLF and a BOM": "\uFEFF---\r\nmaxPods: 50\r\n",
		"a whole file": "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: " +
			"KubeletConfiguration\nmaxPods: 50\n",
		"a comment before the document": "# Ours.\n---\nmaxPods: 50\n",
		"empty documents around it":     "---\n---\nmaxPods: 50\n---\n# The end.\n",
	} {
		t.Run("it reads "+name, func(t *testing.T) {
			fields, err := ParseKubeletConfig(text)
			assert.NilError(t, err)
			assert.DeepEqual(t, fields, map[string]json.RawMessage{"maxPods": json.RawMessage("50")})
		})
	}
}

func TestParseKubeletConfigRefuses(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a second document", "maxPods: 50\n---\nmaxPods: 60\n", "more than one YAML document"},
		{"a list", "- maxPods: 50\n", "not a YAML or JSON object"},
		{"a field that is set twice", "maxPods: 50\nmaxPods: 60\n", "maxPods"},
		{"a field that Slipway manages", "cgroupDriver: cgroupfs\n", "cgroupDriver is managed"},
		{"another kind of file", "kind: KubeProxyConfiguration\n", "kind"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := ParseKubeletConfig(c.text)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestKubeletConfigFollowsTheHost(t *testing.T) {
	stub := host.Snapshot{Facts: host.Facts{Resolved: true, Nameservers: []string{"127.0.0.53"}}}
	large := host.Snapshot{Dirs: map[string]host.Dir{cluster.KubeletDir: {Size: 1000 * host.GiB}}}
	for _, c := range []struct {
		name             string
		snapshot         host.Snapshot
		extra, key, want string
	}{
		{"a DNS stub gives way to the real upstream", stub, "", "resolvConf", "/run/systemd/resolve/resolv.conf"},
		{"the user's own file wins", stub, "resolvConf: /etc/pods.conf", "resolvConf", "/etc/pods.conf"},
		{"a large disk keeps a fixed reserve", large, "", "evictionHard.nodefs.available", "4Gi"},
	} {
		t.Run(c.name, func(t *testing.T) {
			extra, err := ParseKubeletConfig(c.extra)
			assert.NilError(t, err)
			config := Spec{Kubelet: Kubelet{ExtraConfig: extra}}.kubeletConfig(c.snapshot)
			assert.Equal(t, configdiff.YAML(config)[c.key], c.want)
		})
	}
}

func FuzzParseKubeletConfig(f *testing.F) {
	f.Add("\ufeffkind: KubeletConfiguration\r\nmaxPods: 5\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if fields, err := ParseKubeletConfig(text); err == nil && fields["staticPodPath"] != nil {
			t.Error("a managed field has passed")
		}
	})
}
