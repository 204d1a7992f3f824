//go:build acceptance && bench

package acceptance

import (
	"os"
	"testing"
)

// kubeKeyHost runs KubeKey and is no node, so that KubeKey's edits to its own machine are thrown away too.
const kubeKeyHost = "h7"

// newKubeKey sends the program named by KUBEKEY to its host, and fills its cache. It reports whether there is one.
func newKubeKey(b *testing.B) bool {
	if os.Getenv("KUBEKEY") == "" {
		return false
	}
	on(b, useHosts(b, kubeKeyHost)[0], "mkdir /root/bench; apt-get update -q; apt-get install -qy curl")
	for name, source := range map[string]string{"kk": os.Getenv("KUBEKEY"),
		"key": os.Getenv("SLIPWAY_SSH_PRIVATE_KEY_PATH")} {
		feed(b, kubeKeyHost, "cd /root/bench; cat >"+name+"; chmod 700 "+name, readFile(b, source))
	}
	kubeKey(b, kubeKeyHost, "download")
	return true
}

func kubeKey(b *testing.B, host, arguments string) {
	feed(b, host, "cat >/run/kubekey.sh; sh /run/kubekey.sh "+arguments, readFile(b, "testdata/kubekey.sh"))
}

// measureKubeKey takes one run, on six prepared hosts.
func measureKubeKey(b *testing.B, f *figures, all []string) {
	for _, name := range all {
		kubeKey(b, name, "allow")
	}
	// KubeKey has no balancer on the nodes.
	network := routerManifest(b, address("h1"), "6443")
	f.add("create, KubeKey", timed(func() {
		kubeKey(b, kubeKeyHost, "kk 5 create cluster")
		feed(b, "h1", "kubectl -n kube-system apply -f -", network)
		works(b, 5)
	}))
	f.add("nothing to change, KubeKey", timed(func() { kubeKey(b, kubeKeyHost, "kk 5 create cluster") }))
	f.add("add a worker, KubeKey", timed(func() { kubeKey(b, kubeKeyHost, "kk 6 add nodes --worker h6"); works(b, 6) }))
}
