//go:build acceptance

package acceptance

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"gotest.tools/v3/assert"
)

// The automated checks of the CIS Kubernetes Benchmark 1.12, by their numbers, as tests of our own.

// cisCheck wants the output of a script to match a pattern, or with absent, not to.
type cisCheck struct {
	numbers, script, pattern string
	absent                   bool
}

func flagsOf(program string) string {
	return `tr '\0' '\n' </proc/$(pidof ` + program + `)/cmdline`
}

func accessOf(paths string) string { return "stat -c %a:%U:%G " + paths + " | sort -u" }

const rootAlone = `\A600:root:root\z`

func cisServerChecks() []cisCheck {
	api, manager, scheduler := flagsOf("kube-apiserver"), flagsOf("kube-controller-manager"), flagsOf("kube-scheduler")
	const kubeconfigs = "/etc/kubernetes/admin.conf /etc/kubernetes/scheduler.conf " +
		"/etc/kubernetes/controller-manager.conf"
	return []cisCheck{
		{"1.1.1 to 1.1.6", accessOf("/etc/kubernetes/manifests/kube-*.yaml"), rootAlone, false},
		{"1.1.13 to 1.1.18", accessOf(kubeconfigs), rootAlone, false},
		{"1.1.19", "find /etc/kubernetes/pki -printf '%u:%g\\n' | sort -u", `\Aroot:root\z`, false},
		{"1.2.2", api, `--token-auth-file`, true},
		{"1.2.4", api, `(?s)--kubelet-client-certificate=.*--kubelet-client-key=`, false},
		{"1.2.5", api, `--kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt`, false},
		{"1.2.6 to 1.2.8", api, `--authorization-mode=Node,RBAC$`, false},
		{"1.2.10 and 1.2.14", api, `--enable-admission-plugins=NodeRestriction$`, false},
		{"1.2.12 and 1.2.13", api, `--disable-admission-plugins`, true},
		{"1.2.15", api, `--profiling=false`, false},
		{"1.2.16", api, `--audit-log-path=/var/log/kubernetes/audit.log`, false},
		{"1.2.17", api, `--audit-log-maxage=30$`, false},
		{"1.2.18", api, `--audit-log-maxbackup=10$`, false},
		{"1.2.19", api, `--audit-log-maxsize=100$`, false},
		{"1.2.21", api, `--service-account-lookup=false`, true},
		{"1.2.22", api, `--service-account-key-file=`, false},
		{"1.2.23 and 1.2.26", api, `(?s)--etcd-cafile=.*--etcd-certfile=.*--etcd-keyfile=`, false},
		{"1.2.24", api, `(?s)--tls-cert-file=.*--tls-private-key-file=`, false},
		{"1.2.25", api, `^--client-ca-file=`, false},
		{"1.2.30", api, `--service-account-extend-token-expiration=false`, false},
		{"1.3.2", manager, `--profiling=false`, false},
		{"1.3.3", manager, `--use-service-account-credentials=true`, false},
		{"1.3.4", manager, `--service-account-private-key-file=`, false},
		{"1.3.5", manager, `--root-ca-file=`, false},
		{"1.3.6", manager, `RotateKubeletServerCertificate=false`, true},
		{"1.3.7", manager, `--bind-address=127.0.0.1$`, false},
		{"1.4.1", scheduler, `--profiling=false`, false},
		{"1.4.2", scheduler, `--bind-address=127.0.0.1$`, false},
		{"4.3.1", "ss -Hlnt sport = :10249", `127.0.0.1:10249`, false},
	}
}

func cisMemberChecks() []cisCheck {
	const env = `tr '\0' '\n' </proc/$(pidof etcd)/environ | sort`
	return []cisCheck{
		{"1.1.7 and 1.1.8", accessOf("/etc/etcd.env"), rootAlone, false},
		{"1.1.11 and 1.1.12", accessOf("/var/lib/etcd"), `\A700:etcd:etcd\z`, false},
		{"2.1", env, `(?s)^ETCD_CERT_FILE=.*^ETCD_KEY_FILE=`, false},
		{"2.2", env, `^ETCD_CLIENT_CERT_AUTH=true`, false},
		{"2.3 and 2.6", env, `AUTO_TLS=true`, true},
		{"2.4", env, `(?s)^ETCD_PEER_CERT_FILE=.*^ETCD_PEER_KEY_FILE=`, false},
		{"2.5", env, `^ETCD_PEER_CLIENT_CERT_AUTH=true`, false},
	}
}

func cisNodeChecks() []cisCheck {
	const config = "cat /var/lib/kubelet/config.yaml"
	const files = "/etc/systemd/system/kubelet.service /etc/kubernetes/kubelet.conf /var/lib/kubelet/config.yaml"
	return []cisCheck{
		{"4.1.1, 4.1.2, 4.1.5, 4.1.6, 4.1.9 and 4.1.10", accessOf(files), rootAlone, false},
		{"4.2.1", config, `anonymous:\s+enabled: false`, false},
		{"4.2.2", config, `authorization:\s+mode: Webhook`, false},
		{"4.2.3", config, `clientCAFile: /etc/kubernetes/pki/ca.crt`, false},
		{"4.2.6", config, `makeIPTablesUtilChains: false`, true},
		{"4.2.10", config, `rotateCertificates: true`, false},
	}
}

func expectToPass(t *testing.T, name string, checks []cisCheck) {
	t.Helper()
	outputs := map[string]string{}
	for _, check := range checks {
		if outputs[check.script] == "" {
			outputs[check.script] = on(t, name, check.script)
		}
		matches := regexp.MustCompile("(?m)" + check.pattern).MatchString(outputs[check.script])
		assert.Check(t, matches != check.absent, "%s fails %s:\n%s", name, check.numbers, outputs[check.script])
	}
}

// statusOf sends a request to a port of a node, which must have a certificate from the CA that the node has.
func statusOf(t *testing.T, name string, port int, path, token string) int {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(on(t, name, "cat /etc/kubernetes/pki/ca.crt")))
	return statusWith(t, &tls.Config{RootCAs: roots}, fmt.Sprintf("https://%s:%d%s", address(name), port, path), token)
}

func statusWith(t *testing.T, secure *tls.Config, url, token string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	assert.NilError(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}).RoundTrip(request)
	assert.NilError(t, err)
	assert.NilError(t, response.Body.Close())
	return response.StatusCode
}

// testHardenedByDefault is for a new cluster whose server is an etcd member.
func testHardenedByDefault(t *testing.T, server, worker string) {
	expectToPass(t, server, cisServerChecks())
	expectToPass(t, server, cisMemberChecks())
	expectToPass(t, server, cisNodeChecks())
	expectToPass(t, worker, cisNodeChecks())
	assert.Equal(t, on(t, server, "stat -c %U /proc/$(pidof etcd)"), "etcd", "etcd's user")
	for _, path := range []string{"/livez", "/readyz", "/healthz"} {
		assert.Equal(t, statusOf(t, server, 6443, path, ""), 200, "an anonymous request for %s", path)
	}
	for _, path := range []string{"/version", "/api", "/api/v1/namespaces/kube-public/configmaps/cluster-info"} {
		assert.Equal(t, statusOf(t, server, 6443, path, ""), 401, "an anonymous request for %s", path)
	}
	// The client trusts the cluster's CA alone.
	assert.Equal(t, statusOf(t, worker, 10250, "/pods", ""), 401, "an anonymous request to the kubelet")
	on(t, server, `kubectl create secret generic audited --from-literal=password=sesame; kubectl delete secret audited
grep '"verb":"delete"' /var/log/kubernetes/audit.log | grep -q '"name":"audited"'
! grep -q -e sesame -e c2VzYW1l /var/log/kubernetes/audit.log`)
}
