//go:build acceptance && full

package acceptance

import (
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// shorten gives every leaf on a server a new end, as if it had been issued almost a year ago.
func shorten(t *testing.T, name string, end time.Time) {
	t.Helper()
	store := etcdCA(t, name)
	for _, leaf := range []string{"member", "client"} {
		reissue(t, name, store, etcdSSL+leaf+".pem", etcdSSL+leaf+"-key.pem", func(r *pki.Request) { r.NotAfter = end })
	}
	shortenServer(t, name, store, end)
}

// shortenServer leaves an etcd member's own alone. Store is etcd's CA.
func shortenServer(t *testing.T, name string, store pki.Pair, end time.Time) {
	t.Helper()
	const dir = "/etc/kubernetes/pki/"
	edit := func(r *pki.Request) { r.NotAfter = end }
	ca := readPair(t, name, dir+"ca.crt", dir+"ca.key")
	for leaf, signer := range map[string]pki.Pair{
		"apiserver": ca, "apiserver-kubelet-client": ca, "apiserver-etcd-client": store,
		"front-proxy-client": readPair(t, name, dir+"front-proxy-ca.crt", dir+"front-proxy-ca.key"),
	} {
		reissue(t, name, signer, dir+leaf+".crt", dir+leaf+".key", edit)
	}
	for _, file := range []string{"admin", "controller-manager", "scheduler"} {
		path := "/etc/kubernetes/" + file + ".conf"
		config, err := clientcmd.Load([]byte(on(t, name, "cat "+path)))
		assert.NilError(t, err)
		for _, user := range config.AuthInfos {
			pair := resign(t, ca, string(user.ClientCertificateData), edit)
			user.ClientCertificateData, user.ClientKeyData = []byte(pair.Cert), []byte(pair.Key)
		}
		content, err := clientcmd.Write(*config)
		assert.NilError(t, err)
		feed(t, name, "cat >"+path, string(content))
	}
}

func shortenKubelet(t *testing.T, name string, ca pki.Pair, end time.Time) {
	t.Helper()
	const path = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	pair := resign(t, ca, on(t, name, "cat "+path), func(r *pki.Request) { r.NotAfter = end })
	feed(t, name, "cat >"+path, pair.Cert+pair.Key)
}

func TestFullRecovery(t *testing.T) {
	allHosts(t)
	config := fiveHosts()
	config.etcd = "backup {}\n"
	w := newWorkspace(t, config)
	w.change(t, config)
	assert.Equal(t, on(t, "h1", "grep -la /registry/namespaces /var/backups/etcd/*"),
		on(t, "h1", "ls /var/backups/etcd/*"), "the first backups that hold the cluster")
	deployWeb(t, "h1")
	ca := readPair(t, "h1", "/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/pki/ca.key")

	step(t, "leaves near expiry are drift, and are renewed", func(t *testing.T) {
		shorten(t, "h2", time.Now().Add(10*24*time.Hour))
		lines := w.drift(t)
		if text := strings.Join(lines, "\n"); len(lines) != 9 || strings.Count(text, "expires on") != 9 ||
			strings.Count(text, "h2: ") != 9 {
			t.Errorf("want nine expiring certificates on h2, and got:\n%s", text)
		}
		w.repair(t)
	})
	step(t, "expired leaves are renewed with etcd and the API down", func(t *testing.T) {
		all := hosts("h1 h2 h3 h4 h5")
		for _, name := range all {
			shortenKubelet(t, name, ca, time.Now().Add(-time.Minute))
		}
		for _, name := range config.servers {
			shorten(t, name, time.Now().Add(-time.Minute))
		}
		// A reboot ends the connections that were made while the certificates were good.
		lab(t, append([]string{"stop"}, all...)...)
		lab(t, append([]string{"start"}, all...)...)
		on(t, "h1", "! kubectl --request-timeout=3s get nodes && ! etcdctl --command-timeout=2s endpoint health")
		contains(t, strings.Join(w.drift(t), "\n"), "h1: "+etcdSSL+"member.pem expired on",
			"h3: /etc/kubernetes/pki/apiserver.crt expired on")
		t.Log(finished(w.repair(t)))
		assert.Equal(t, readyNodes(t, "h1"), "h1 h2 h3 h4 h5", "the nodes")
	})

	snapshot := on(t, "h1", "kubectl create configmap saved >/dev/null; systemctl start slipway-etcd-backup; "+
		"cat /var/lib/slipway/etcd-backup.last")
	local := download(t, "h1", snapshot, w.path("snapshot.db"))
	expectRestored := func(t *testing.T, through, nodes string) {
		t.Helper()
		assert.Equal(t, on(t, through, "kubectl get configmaps -o name | grep -v kube-root | xargs"), "configmap/saved",
			"the ConfigMaps")
		assert.Equal(t, on(t, through, "cat /etc/kubernetes/pki/ca.crt")+"\n", ca.Cert, "the CA")
		assert.Equal(t, readyNodes(t, through), nodes, "the nodes")
		on(t, through, "kubectl rollout restart deployment/web; kubectl rollout status --timeout=3m deployment/web; "+
			"kubectl create configmap later")
	}
	step(t, "rule 7: a restore onto the same hosts restarts the API servers and the kubelets", func(t *testing.T) {
		on(t, "h1", "kubectl create configmap later")
		config.etcd = restoreBlock("same-hosts", snapshot, "h1")
		progress := w.change(t, config)
		t.Log(finished(progress))
		contains(t, progress, "save a snapshot of the present data: done", "prod: stop the API servers: done",
			"h2: restart kubelet: done", "h5: restart kubelet: done")
		expectRestored(t, "h1", "h1 h2 h3 h4 h5")
	})
	step(t, "a restore after quorum is lost, with two hosts dead", func(t *testing.T) {
		lab(t, "stop", "h1", "h2")
		config = config.withServers("h3")
		config.provider = `abandon_hosts = ["10.77.0.11", "10.77.0.12", "10.77.0.13"]`
		config.etcd = restoreBlock("no-quorum", local, "")
		t.Log(finished(w.change(t, config)))
		expectRestored(t, "h3", "h3 h4 h5")
	})
	step(t, "a restore onto all-new hosts, which the surviving workers rejoin", func(t *testing.T) {
		lab(t, "stop", "h3")
		config = config.withServers("h6 h7 h8")
		config.etcd = restoreBlock("new-hosts", local, "")
		w.write(t, config)
		// The snapshot is older than the removal of h1 and h2.
		contains(t, w.apply(t), `h1: is a node of "prod" that is not declared`)
		t.Log(finished(w.progress()))
		on(t, "h6", "kubectl delete node h1 h2")
		w.expectEmptyPlan(t)
		expectRestored(t, "h6", "h4 h5 h6 h7 h8")
	})
}
