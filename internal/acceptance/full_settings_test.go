//go:build acceptance && full

package acceptance

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const encryptionConfigYAML = `resources:
- providers: [{aescbc: {keys: [{name: k, secret: ` + encryptionKey + `}]}}]
  resources: [secrets]
`

// TestFullSitesWithBadSettings passes settings through that their programs reject, ignore or fail on.
func TestFullSitesWithBadSettings(t *testing.T) {
	useHosts(t, "h1", "h2", "h3")
	good := layout{members: hosts("h1"), servers: hosts("h1 h2")}
	good.plane = `extra_certificate_names = ["old.example.com", "192.0.2.7"]`
	with := func(lines string) layout {
		config := good
		config.plane += "\n" + lines
		return config
	}
	w := newWorkspace(t, with(`extra_args { scheduler = { bind-addr = "127.0.0.1" } }`))
	w.expectFailure(t, "apply -auto-approve", "kube-scheduler v1.34.3 rejects its settings: unknown flag: --bind-addr")
	assert.Equal(t, on(t, "h1", "ls "+manifests), "", "the manifests after a refused create")
	w.change(t, good)

	processes := func(name string) string {
		return on(t, name, "pidof kube-apiserver kube-controller-manager kube-scheduler kubelet")
	}
	for lines, objection := range map[string]string{
		`extra_args { api_server = { event-tll = "2h" } }`: "kube-apiserver v1.34.3 rejects its " +
			"settings: unknown flag: --event-tll",
		`extra_args { controller_manager = { node-monitor-period = "often" } }`: `invalid argument "often" for ` +
			`"--node-monitor-period"`,
		`kubelet { extra_config = "maxPod: 3" }`: `kubelet v1.34.3 would ignore a ` +
			`setting of extra_config: unknown field "maxPod"`,
		`kubelet { extra_args = { max-pod = "3" } }`: "unknown flag: --max-pod",
	} {
		t.Run("the plan warns, and nothing changes: "+lines, func(t *testing.T) {
			before := processes("h1") + processes("h2")
			w.write(t, with(lines))
			contains(t, w.must(t, "plan"), "Apply will refuse", objection)
			w.expectRefusal(t, objection)
			assert.Equal(t, processes("h1")+processes("h2"), before, "the processes")
		})
	}
	t.Run("a new worker's kubelet is not started with a field that it would ignore", func(t *testing.T) {
		config := good
		config.workers, config.pool = hosts("h3"), `kubelet { extra_config = "maxPod: 3" }`
		w.write(t, config)
		w.expectFailure(t, "apply -auto-approve", `unknown field "maxPod"`)
		on(t, "h3", "! pidof kubelet")
		good.workers = config.workers
		good.pool = `kubelet { extra_config = "maxPods: 30" }`
		w.change(t, good)
		assert.Equal(t, on(t, "h1", "kubectl get node h3 -o jsonpath={.status.capacity.pods}"), "30", "h3's pods")
	})
	t.Run("a change that fails on its first host is taken back there, however often it is applied", func(t *testing.T) {
		before := processes("h2")
		w.write(t, with(`extra_args { api_server = { audit-policy-file = "/nowhere", audit-log-path = "-" } }`))
		for range 2 {
			w.expectFailure(t, "apply -auto-approve", "h1: restart kube-apiserver", "/nowhere",
				"The change was taken back")
			on(t, "h1", "kubectl get --raw /readyz; ! grep -q nowhere "+manifests+"kube-apiserver.yaml")
		}
		assert.Equal(t, processes("h2"), before, "h2's processes")
		lacks(t, "the apply without the change", w.change(t, good), "restart")
	})
	t.Run("a file of several lines gives its cause, and not its key", func(t *testing.T) {
		lacks(t, "the error", applyBadEncryptionConfig(t, w, good, encryptionConfigYAML), encryptionKey[:8])
		w.change(t, good)
	})
	t.Run("a name that is taken out leaves the certificate", func(t *testing.T) {
		good.plane = `extra_certificate_names = ["192.0.2.7"]`
		w.change(t, good)
		for _, name := range good.servers {
			out, err := try(name, "kubectl --tls-server-name old.example.com get --raw /readyz", "")
			if err == nil || !strings.Contains(err.Error(), "not old.example.com") {
				t.Errorf("%s answers for the old name: %s, %v", name, out, err)
			}
			on(t, name, "kubectl --tls-server-name 192.0.2.7 get --raw /readyz")
		}
	})
	t.Run("a server that has started on a wrong key is restarted when the key is repaired", func(t *testing.T) {
		const useToken = `KUBECONFIG=/dev/null kubectl --server https://127.0.0.1:6443 --certificate-authority ` +
			`/etc/kubernetes/pki/ca.crt --token "$(cat)" auth whoami`
		token := on(t, "h1", "kubectl create token default")
		other := processes("h1")
		on(t, "h2", `cd /etc/kubernetes/pki; cp front-proxy-client.key sa.key; cp front-proxy-client.crt sa.pub; `+
			`pkill -KILL -x kube-apiserver`)
		until(t, "h2", "kubectl get --raw /readyz")
		if _, err := try("h2", useToken, token); err == nil {
			t.Fatal("h2 takes the token, though it has the wrong key")
		}
		w.drift(t)
		contains(t, w.repair(t), "h2: restart kube-apiserver")
		contains(t, feed(t, "h2", useToken, token), "system:serviceaccount:default:default")
		assert.Equal(t, processes("h1"), other, "h1's processes")
	})
}
