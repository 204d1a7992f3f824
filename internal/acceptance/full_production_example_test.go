//go:build acceptance && full

package acceptance

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"gotest.tools/v3/assert"
)

var chartSource = regexp.MustCompile(`(?m)(  repository = .*\n)?  chart += ".*?([\w-]+)"\n  version .*$`)

// TestFullProductionExample makes two edits: the charts come from their makers' Go modules, since the lab has
// no chart repository, and the issuer is a stand-in with a CA of its own.
func TestFullProductionExample(t *testing.T) {
	useHosts(t, hosts("h1 h2 h3 h4 h5 h6")...)
	w := exampleWorkspace(t, "production")
	fromFolder := fmt.Sprintf(`  chart = "%s/$2"`, labPart("production-charts"))
	w.put(t, "addons.tf", chartSource.ReplaceAllString(w.read(t, "addons.tf"), fromFolder))
	issuer, ca, token := oidcIssuer(t)
	w.env = []string{"TF_VAR_oidc_issuer=" + issuer}
	w.put(t, "issuer.crt", ca)
	w.edit(t, "main.tf", "  extra_args {\n    api_server = {\n", `  files {
    name   = "issuer.crt"
    source = "issuer.crt"
  }
  extra_args {
    api_server = {
      oidc-ca-file = "/etc/kubernetes/files/issuer.crt"
`)
	w.apply(t)
	t.Log(finished(w.progress()))
	w.expectEmptyPlan(t)

	t.Run("a person logs in at the virtual IP, and is in the audit log", func(t *testing.T) {
		asAnn := "KUBECONFIG=/dev/null kubectl --server https://" + virtualIP + ":6443 " +
			"--certificate-authority /etc/kubernetes/pki/ca.crt --token " + token
		contains(t, on(t, "h1", asAnn+" auth whoami"), "oidc:ann", "oidc:admins")
		on(t, "h1", asAnn+" create namespace anns")
		holder := holders(t, hosts("h1 h2 h3"))[0]
		on(t, holder, `grep '"username":"oidc:ann"' /var/log/kubernetes/audit.log | grep -q '"name":"anns"'`)
		assert.Equal(t, statusOf(t, holder, 6443, "/version", ""), http.StatusUnauthorized)
	})
	t.Run("etcd is backed up", func(t *testing.T) { on(t, "h1", "ls /var/backups/etcd/*.db") })
	t.Run("metrics-server verifies every kubelet", func(t *testing.T) {
		until(t, "h1", `[ "$(kubectl top nodes --no-headers | grep -vc unknown)" = 6 ]`)
		lacks(t, "its flags", on(t, "h1", "kubectl -n kube-system get deploy metrics-server -o yaml"), "insecure")
	})
	t.Run("a pod with a volume serves at a LoadBalancer's address", func(t *testing.T) {
		on(t, "h1", `kubectl apply -f - <<'END'
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: site}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: site, labels: {app: site}}
spec:
  containers:
  - name: site
    image: docker.io/library/busybox:1.37
    command: [sh, -c, "echo hello >/site/index.html; exec httpd -f -h /site"]
    volumeMounts: [{name: site, mountPath: /site}]
  volumes: [{name: site, persistentVolumeClaim: {claimName: site}}]
END
kubectl expose pod site --type LoadBalancer --port 80
kubectl wait --timeout 4m --for condition=Ready pod/site`)
		const balancer = "10.77.0.200"
		assert.Equal(t, on(t, "h1", "kubectl get service site -o jsonpath='{..ingress[0].ip}'"), balancer)
		until(t, "h7", "timeout 5 bash -c '</dev/tcp/"+balancer+"/80'")
		assert.Equal(t, fetch(t, http.MethodGet, "http://"+balancer, nil), "hello\n")
	})
}
