//go:build acceptance && full

package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	clusterPKI = "/etc/kubernetes/pki/"
	applyAll   = "apply -auto-approve"
)

func rotationBlock(phase string) string {
	return fmt.Sprintf("\nrotation {\nid = \"leak\"\nphase = %q\n}\n", phase)
}

// inPhase gives both etcd and the control plane a rotation block.
func (l layout) inPhase(phase string) layout {
	l.etcd += rotationBlock(phase)
	l.plane += rotationBlock(phase)
	return l
}

// keepOldCredentials copies to /root/old on h1 what someone could have taken before the rotation.
const keepOldCredentials = `mkdir /root/old; cd /root/old
cp /etc/kubernetes/admin.conf /etc/kubernetes/pki/front-proxy-client.* /etc/ssl/etcd/ssl/client*.pem .
kubectl create serviceaccount robot
kubectl create token robot --duration 24h >token
kubectl create secret generic copied --from-file admin.conf
kubectl apply -f - <<END
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
 metadata: {name: robot, annotations: {kubernetes.io/service-account.name: robot}}}
END
etcdctl snapshot save snapshot.db`

// oldCredentialsWork says of the kubeconfig, the token and etcd's client certificate whether each is accepted.
func oldCredentialsWork(t *testing.T, server string) string {
	t.Helper()
	_, kubeconfigErr := try("h1", "kubectl --kubeconfig /root/old/admin.conf "+
		"--server https://"+address(server)+":6443 --certificate-authority "+clusterPKI+"ca.crt get nodes", "")
	token := statusOf(t, server, 6443, "/version", on(t, "h1", "cat /root/old/token"))
	_, etcdErr := try("h1", "ETCDCTL_CERT=/root/old/client.pem ETCDCTL_KEY=/root/old/client-key.pem "+
		"ETCDCTL_ENDPOINTS=https://"+address(server)+":2379 etcdctl --command-timeout 2s get any", "")
	return fmt.Sprint(kubeconfigErr == nil, token == http.StatusOK, etcdErr == nil)
}

func TestFullKeysRotation(t *testing.T) {
	all := useHosts(t, hosts("h1 h2 h3 h4")...)
	config := fiveHosts()
	config.workers, config.etcd = hosts("h4"), "backup {}"
	config.more = "locals { cluster = slipway_node_pool.workers.ref }\n" + helmRelease("web", "app", "") +
		`output "id" { value = slipway_control_plane.main.id }`
	w := newWorkspace(t, config)
	w.copyCharts(t)
	w.change(t, config)
	on(t, "h1", keepOldCredentials)
	id, oldCA := w.must(t, "output", "id"), readPair(t, "h1", clusterPKI+"ca.crt", clusterPKI+"ca.key")
	underTraffic := func(t *testing.T, phase string) {
		w.write(t, config.inPhase(phase))
		withTraffic(t, "h1", "h4", func() { w.applyAsPlanned(t, all) })
	}

	step(t, "a phase out of order is refused", func(t *testing.T) {
		w.write(t, config.inPhase("switch"))
		w.expectFailure(t, "plan", `the rotation "leak" has not begun`)
	})
	step(t, "a phase is refused while a pool lags, and a kill keeps the new keys", func(t *testing.T) {
		w.write(t, config.inPhase("trust"))
		const plane = applyAll + " -target=slipway_control_plane.main"
		withTraffic(t, "h1", "h4", func() {
			struck, out, _ := w.interruptAt(t, plane, 0, func(_, _, _ string) bool {
				return strings.Contains(w.progress(), "slipway_control_plane prod: prod: make new keys: done")
			}, kill)
			assert.Assert(t, struck, out)
			const sumOfKeys = "etcdctl get /slipway/secret/control-plane | sha256sum"
			made := on(t, "h1", sumOfKeys)
			w.must(t, strings.Fields(plane)...)
			assert.Equal(t, on(t, "h1", sumOfKeys), made, "the keys")
		})
		assert.Equal(t, len(pki.Certs(on(t, "h3", "cat "+clusterPKI+"ca.crt"))), 2)

		ahead := config.inPhase("trust")
		ahead.plane = rotationBlock("switch")
		w.write(t, ahead)
		w.expectRefusal(t, "these nodes have not followed the last phase: h4")
	})
	step(t, "trust", func(t *testing.T) { underTraffic(t, "trust") })
	step(t, "switch", func(t *testing.T) {
		underTraffic(t, "switch")
		assert.Equal(t, oldCredentialsWork(t, "h2"), "true true true")
		on(t, "h1", "kubectl --kubeconfig /root/old/admin.conf get nodes") // It trusts only the old CA.
		plan := strings.Join(strings.Fields(w.expectEmptyPlan(t)), " ")
		contains(t, plan, "tokens that the drop will reject: default/robot", "from the old keys: default/copied")
	})
	step(t, "drop", func(t *testing.T) {
		underTraffic(t, "drop")
		for _, server := range config.servers {
			assert.Equal(t, oldCredentialsWork(t, server), "false false false", server)
		}
		assert.Equal(t, w.must(t, "output", "id"), id)
		published := on(t, "h1", "kubectl -n kube-system get configmap extension-apiserver-authentication "+
			"-o jsonpath='{.data.client-ca-file}{.data.requestheader-client-ca-file}'")
		assert.Equal(t, len(pki.Certs(published)), 2, "the CAs that extensions of the API trust")
		assert.Assert(t, !pki.IsSignedBy(on(t, "h1", "cat /root/old/front-proxy-client.crt"), published))
		renewed := on(t, "h1", "kubectl get secret robot -o jsonpath='{.data.token}' | base64 -d")
		assert.Equal(t, statusOf(t, "h3", 6443, "/version", renewed), http.StatusOK, "the Secret's new token")
		on(t, "h1", "kubectl -n app logs deployment/web")
		on(t, "h1", "test ! -e "+clusterPKI+"ca-signer.crt; test ! -e "+etcdSSL+"ca-rotation.pem")
		lacks(t, "a worker's CAs", on(t, "h4", "cat "+clusterPKI+"ca.crt")+"\n", oldCA.Cert)
	})
	step(t, "a restore of an older snapshot does not bring the old keys back", func(t *testing.T) {
		restored := config.inPhase("drop")
		restored.etcd += restoreBlock("older", "/root/old/snapshot.db", "h1")
		contains(t, w.change(t, restored), "keep the servers' keys: done")
		assert.Equal(t, oldCredentialsWork(t, "h2"), "false false false")
	})
}

func TestFullKeysRotationIsTakenBack(t *testing.T) {
	all := useHosts(t, "h6", "h7")
	config := layout{members: all[:1], servers: all[:1], workers: all[1:], kubernetes: "1.22.4"}
	w := newWorkspace(t, config)
	w.change(t, config)
	const sum = "sha256sum " + clusterPKI + "ca.* " + clusterPKI + "sa.* " + etcdSSL + "ca*"
	before := on(t, "h6", sum)

	step(t, "a phase is refused while a worker is down", func(t *testing.T) {
		on(t, "h7", "systemctl stop kubelet")
		until(t, "h6", "kubectl get node h7 | grep -q NotReady")
		onlyPlane := config
		onlyPlane.plane = rotationBlock("trust")
		w.write(t, onlyPlane)
		w.expectRefusal(t, "h7: is down, and would miss the change of the keys")
		w.change(t, config)
	})
	on(t, "h6", "cp $KUBECONFIG /root/old.conf; etcdctl snapshot save /root/old.db")
	w.change(t, config.inPhase("trust"))
	w.change(t, config.inPhase("switch"))
	w.change(t, config.inPhase("trust"))
	w.change(t, config)
	assert.Equal(t, on(t, "h6", sum), before, "the keys")
	assert.Equal(t, readyNodes(t, "h6"), "h6 h7")

	step(t, "a restore in the phase switch drops nothing", func(t *testing.T) {
		for _, phase := range []string{"trust", "switch"} {
			config.plane = rotationBlock(phase)
			w.change(t, config)
		}
		signer := on(t, "h6", "sha256sum "+clusterPKI+"ca.*")
		config.etcd = restoreBlock("older", "/root/old.db", "h6")
		w.change(t, config)
		assert.Equal(t, on(t, "h6", "sha256sum "+clusterPKI+"ca.*"), signer, "the CAs")
		on(t, "h6", "kubectl --kubeconfig /root/old.conf get nodes")
	})
}

// Each cluster and the fleet have a state of their own. Both dashboards are stand-ins.
func TestFullKeysOfAFleet(t *testing.T) {
	clusters := map[string]*workspace{}
	s := karmadaScene{fleet: fleet{}, hubHost: "h1", modes: map[string]string{"push": "h2", "tunnel": "h3"}}
	outputs := strings.Replace(groundOutputs, "{ cluster = local.cluster }",
		"{\ncluster = local.cluster\ndepends_on = [slipway_control_plane.main]\n}", 1)
	config := func(name, block, more string) layout {
		return layout{members: hosts(name), servers: hosts(name), plane: "allow_workloads = true\n" + block, more: more}
	}
	inPhase := func(t *testing.T, block string) {
		step(t, "clusters", func(t *testing.T) {
			for name, w := range clusters {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					w.change(t, config(name, block, outputs))
				})
			}
		})
		for name, w := range clusters {
			s.fleet[name] = groundOf(t, w, name)
		}
	}
	declared := func() hcl {
		kuboard := fmt.Sprintf("resource \"slipway_kuboard\" \"ui\" {\ncluster = local.h2\nendpoint = %q\n"+
			"web_node_port = 31080\nstorage { local_nodes = [\"h2\"] }\n}\n", s.fleet["h2"].endpoint(31080))
		return s.config(hubOn("local.h1", ""), kuboard,
			karmadaMember("push", "h2", "push", "push", ""), karmadaMember("tunnel", "h3", "tunnel", "tunnel", ""),
			"locals { cluster = local.h2 }\n"+s.fleet["h2"].pivot(""), kubecubeMember("h3", "edge", ""))
	}
	for _, name := range useHosts(t, "h1", "h2", "h3") {
		clusters[name] = newWorkspace(t, layout{})
	}
	inPhase(t, "")
	step(t, "a kubeconfig that would be read before its phase is refused", func(t *testing.T) {
		clusters["h1"].write(t, config("h1", rotationBlock("trust"), groundOutputs))
		clusters["h1"].expectFailure(t, "plan", "would have the keys from before the apply")
	})
	s.hub = newWorkspace(t, declared())
	s.hub.change(t, declared())
	s.takeHub(t)
	s.helloWorkspace(t, "push", "tunnel").apply(t)

	for _, phase := range []string{"trust", "switch", "drop"} {
		step(t, phase, func(t *testing.T) {
			inPhase(t, rotationBlock(phase))
			for _, member := range []string{"push", "tunnel"} { // The fleet's own apply has not run yet.
				s.api.await(t, through("h1", member)+"-n hello get deployment hello -o name", "deployment.apps/hello")
			}
			t.Log(finished(s.hub.change(t, declared())))
			s.expectHello(t, "push", "tunnel")
		})
	}
	step(t, "Karmada's CAs are renewed with the same keys", func(t *testing.T) {
		for _, name := range []string{"ca", "etcd-ca", "front-proxy-ca", "tunnel-ca"} {
			feed(t, "h1", "kubectl -n karmada-system patch secret karmada-authorities --patch-file /dev/stdin",
				fmt.Sprintf(`{"stringData": {"%s.crt": %q}}`, name, nearItsEnd(t, karmadaCA(t, name))))
		}
		short := karmadaCA(t, "ca").Cert
		contains(t, strings.Join(s.hub.drift(t), "\n"), "its tunnel-ca ends on")
		s.hub.must(t, "apply", "saved.tfplan")
		expectRenewed(t, short, karmadaCA(t, "ca").Cert)
		s.hub.change(t, declared()) // The members take the renewed CA in an apply of their own.
		s.expectHello(t, "push", "tunnel")
	})
}
