//go:build acceptance && full

package acceptance

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// propagateClaim gives each member a claim through Karmada.
func (s karmadaScene) propagateClaim(t *testing.T) {
	t.Helper()
	s.hub.put(t, "claim.yaml", `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: hello, name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: hello, name: data}
spec:
  resourceSelectors: [{apiVersion: v1, kind: PersistentVolumeClaim, name: data}]
  placement: {clusterAffinity: {clusterNames: [push, pull, tunnel]},
    clusterTolerations: [{key: theirs, operator: Exists}]}
`)
	s.api.kubectl(t, "create -f "+s.hub.path("claim.yaml"))
	for _, host := range modes {
		until(t, host, "kubectl -n hello get persistentvolumeclaim data")
	}
}

func (s karmadaScene) testDependentClaim(t *testing.T) {
	config := s.config(s.karmada, `resource "slipway_helm_release" "db" {
  cluster = local.karmada
  name = "db"
  namespace = "hello"
  chart = "./db"
  wait = false
}`)
	w := newWorkspace(t, config)
	assert.NilError(t, os.MkdirAll(w.path("db/templates"), 0o700))
	const policy = "{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, " +
		"metadata: {namespace: hello, name: %s}, " +
		"spec: {propagateDeps: true, resourceSelectors: [%s], placement: {clusterAffinity: {clusterNames: [push]}}}}"
	w.put(t, "db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0")
	w.put(t, "db/templates/policy.yaml", fmt.Sprintf(policy, "db", "{apiVersion: apps/v1, kind: Deployment, name: db}"))
	w.put(t, "db/templates/db.yaml", `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: docker.io/library/busybox:1.37}]
      volumes: [{name: db, persistentVolumeClaim: {claimName: db}}]
`)
	w.apply(t)
	const claim = "kubectl -n hello get persistentvolumeclaim db -o " +
		"jsonpath='{.metadata.uid}{.metadata.deletionTimestamp}'"
	until(t, "h2", claim)
	before := on(t, "h2", claim)
	w.expectFailure(t, "destroy -auto-approve", "the claim hello/db is in push only through propagateDeps")

	w.put(t, "own.yaml", fmt.Sprintf(policy, "claim", "{apiVersion: v1, kind: PersistentVolumeClaim, name: db}"))
	s.api.kubectl(t, "create -f "+w.path("own.yaml"))
	s.api.kubectl(t, "-n hello wait resourcebinding/db-persistentvolumeclaim --for=condition=Scheduled --timeout=2m")
	contains(t, w.must(t, "destroy", "-auto-approve"), "PersistentVolumeClaim hello/db: is kept")
	until(t, "h2", "! kubectl -n hello get deployment db")
	assert.Equal(t, on(t, "h2", claim), before, "the claim in the member")
}

func tunnelLogin(t *testing.T, host string) tls.Certificate {
	t.Helper()
	login, err := tls.X509KeyPair([]byte(karmadaSecret(t, host, "proxy-agent", "tls.crt")),
		[]byte(karmadaSecret(t, host, "proxy-agent", "tls.key")))
	assert.NilError(t, err)
	return login
}

// tunnelAdmits reports whether proxy-server answers a client with this certificate. It opens with HTTP/2's settings.
func tunnelAdmits(t *testing.T, login tls.Certificate) bool {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(karmadaCA(t, "tunnel-ca").Cert))
	dialer := tls.Dialer{Config: &tls.Config{
		RootCAs:      roots,
		Certificates: []tls.Certificate{login},
		NextProtos:   []string{"h2"},
		MinVersion:   tls.VersionTLS13,
	}}
	conn, err := dialer.DialContext(t.Context(), "tcp", net.JoinHostPort(address("h1"), "32091"))
	assert.NilError(t, err)
	defer conn.Close()
	assert.NilError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := io.WriteString(conn, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"); err != nil {
		return false
	}
	_, err = conn.Read(make([]byte, 1))
	return err == nil
}

// testOtherCRDs gives the same version one more CRD, from a local file.
func (s karmadaScene) testOtherCRDs(t *testing.T) {
	s.hub.put(t, "upstream.tar.gz", fetch(t, http.MethodGet, karmadaCRDs, nil))
	s.hub.copyCharts(t)
	pack := exec.CommandContext(t.Context(), "sh", "-c",
		"tar xzf upstream.tar.gz && cp widgets/crds/gadgets.yaml crds && tar czf more.tar.gz crds")
	pack.Dir = s.hub.path(".")
	if out, err := pack.CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	const source = "crds_source = \"./more.tar.gz\"\n"
	s.hub.write(t, s.config(hubOn("local.h1", source)))
	s.hub.expectRefusal(t, "these are not the CRDs of Karmada 1.18.2")
	s.hub.write(t, s.config(hubOn("local.h1", source+fmt.Sprintf("crds_sha256 = %q", strings.Repeat("0", 64)))))
	s.hub.expectRefusal(t, "wrong checksum")

	sum := sha256.Sum256([]byte(s.hub.read(t, "more.tar.gz")))
	s.hub.change(t, s.config(hubOn("local.h1", source+fmt.Sprintf("crds_sha256 = \"%x\"", sum))))
	s.api.kubectl(t, "get crd gadgets.test.slipway.example")
	contains(t, s.hub.change(t, s.config(hubOn("local.h1", ""))), "karmada-base: upgrade: done")
	s.api.kubectl(t, "get crd gadgets.test.slipway.example")
}
