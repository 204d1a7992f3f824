//go:build acceptance

package acceptance

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const etcdSSL = "/etc/ssl/etcd/ssl/"

func readPair(t *testing.T, name, cert, key string) pki.Pair {
	t.Helper()
	return pki.Pair{Cert: on(t, name, "cat "+cert) + "\n", Key: on(t, name, "cat "+key) + "\n"}
}

// reissue replaces a certificate and its key with ones that the same CA has signed, after an edit to what they say.
func reissue(t *testing.T, name string, ca pki.Pair, cert, key string, edit func(*pki.Request)) {
	t.Helper()
	pair := resign(t, ca, on(t, name, "cat "+cert), edit)
	feed(t, name, "cat >"+cert, pair.Cert)
	feed(t, name, "cat >"+key, pair.Key)
}

func resign(t *testing.T, ca pki.Pair, certPEM string, edit func(*pki.Request)) pki.Pair {
	t.Helper()
	old, err := pki.ParseCert(certPEM)
	assert.NilError(t, err)
	request := pki.Request{
		CommonName: old.Subject.CommonName, Groups: old.Subject.Organization, Names: old.DNSNames,
		Server: true, Client: true, NotBefore: old.NotBefore, NotAfter: old.NotAfter,
	}
	for _, ip := range old.IPAddresses {
		request.Names = append(request.Names, ip.String())
	}
	edit(&request)
	pair, err := ca.Issue(request)
	assert.NilError(t, err)
	return pair
}

func etcdCA(t *testing.T, name string) pki.Pair {
	return readPair(t, name, etcdSSL+"ca.pem", etcdSSL+"ca-key.pem")
}

// alarm raises a real alarm through etcd's own API, which etcdctl has no command for.
func alarm(t *testing.T, name, kind string) {
	t.Helper()
	pair := readPair(t, name, etcdSSL+"client.pem", etcdSSL+"client-key.pem")
	identity, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
	assert.NilError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(etcdCA(t, name).Cert))
	client := http.Client{
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{identity}},
		},
	}
	member := on(t, name, `etcdctl endpoint status -w fields | sed -n 's/"MemberID" : //p'`)
	response, err := client.Post("https://"+address(name)+":2382/v3/maintenance/alarm", "application/json",
		strings.NewReader(fmt.Sprintf(`{"action": "ACTIVATE", "alarm": %q, "memberID": %q}`, kind, member)))
	assert.NilError(t, err)
	defer response.Body.Close()
	assert.Equal(t, response.Status, "200 OK", "etcd's answer")
}

// follower keeps a test from causing an election, during which other members are rightly reported too.
const follower = `if etcdctl endpoint status | grep -q ', true, false,'; then
etcdctl move-leader "$(etcdctl member list | grep -v ", $ETCD_NAME," | head -n 1 | cut -d , -f 1)"; fi >/dev/null
`

func testEtcdDrift(t *testing.T) {
	config := threeMembers(t)
	w := newWorkspace(t, config)
	w.change(t, config)
	on(t, "h6", "etcdctl put kept yes")
	const serving = "; until etcdctl endpoint health 2>/dev/null; do sleep 0.1; done"
	oldEtcd := func(t *testing.T) {
		release := "etcd-v3.5.37-linux-" + runtime.GOARCH
		sendProgram(t, "h7", "https://github.com/etcd-io/etcd/releases/download/v3.5.37/"+release+".tar.gz",
			"tar -xzO "+release+"/etcd", "/usr/local/bin/etcd")
	}
	edited := func(edit func(*pki.Request)) func(*testing.T) {
		return func(t *testing.T) {
			reissue(t, "h7", etcdCA(t, "h7"), etcdSSL+"member.pem", etcdSSL+"member-key.pem", edit)
		}
	}
	w.expectRepairs(t, []tampering{
		{
			name:   "unit stopped",
			host:   "h7",
			script: "systemctl stop etcd",
			line:   "h7: etcd is not running; want it running",
		},
		{
			name:   "unit disabled",
			host:   "h7",
			script: "systemctl disable -q etcd",
			line:   "h7: etcd is disabled; want it enabled",
			quiet:  true,
		},
		{
			name:   "unit edited",
			host:   "h7",
			script: "sed -i s/Restart=always/Restart=no/ /etc/systemd/system/etcd.service; systemctl daemon-reload",
			line:   "h7: /etc/systemd/system/etcd.service: Restart is no, want always",
			quiet:  true,
		},
		{
			name: "unit overridden and restarted",
			host: "h7",
			script: `mkdir /etc/systemd/system/etcd.service.d
printf '[Service]\nNice=5\n' >/etc/systemd/system/etcd.service.d/x.conf
systemctl daemon-reload; systemctl restart etcd` + serving,
			line: "h7: /etc/systemd/system/etcd.service.d/x.conf overrides the etcd unit; want no drop-in",
		},
		{
			name:   "env file missing",
			host:   "h7",
			script: "rm /etc/etcd.env",
			line:   "h7: /etc/etcd.env is missing",
			quiet:  true,
		},
		{
			name:   "env file missing and unit stopped",
			host:   "h7",
			script: "systemctl stop etcd; rm /etc/etcd.env",
			line:   "h7: /etc/etcd.env is missing",
		},
		{
			name:   "env file edited and restarted",
			host:   "h7",
			script: "sed -i s/:2381/:2399/ /etc/etcd.env; systemctl restart etcd" + serving,
			line:   "h7: /etc/etcd.env: ETCD_LISTEN_METRICS_URLS is http://127.0.0.1:2399, want http://127.0.0.1:2381",
		},
		{
			name:   "rule 11: a value that may be secret is not shown",
			host:   "h7",
			script: "echo ETCD_AUTH_TOKEN=hunter2 >>/etc/etcd.env",
			line:   "h7: /etc/etcd.env: ETCD_AUTH_TOKEN is set, want it unset",
			quiet:  true,
		},
		{
			name:   "binary missing",
			host:   "h7",
			script: "rm /usr/local/bin/etcd",
			line:   "h7: /usr/local/bin/etcd is missing; want v3.6.17",
			quiet:  true,
		},
		{
			name:  "binary of another version",
			host:  "h7",
			do:    oldEtcd,
			line:  "h7: etcd is v3.5.37; want v3.6.17",
			quiet: true,
		},
		{
			name:   "certificate missing",
			host:   "h7",
			script: "rm " + etcdSSL + "member.pem",
			line:   "h7: " + etcdSSL + "member.pem is missing",
			quiet:  true,
		},
		{
			name:   "CA key missing",
			host:   "h7",
			script: "rm " + etcdSSL + "ca-key.pem",
			line:   "h7: " + etcdSSL + "ca-key.pem is missing",
			quiet:  true,
		},
		{
			name:  "certificate with the wrong names",
			host:  "h7",
			do:    edited(func(r *pki.Request) { r.Names = []string{"localhost", "127.0.0.1"} }),
			line:  "h7: " + etcdSSL + "member.pem lacks the name… 10.77.0.17",
			quiet: true,
		},
		{
			name:  "certificate near expiry",
			host:  "h7",
			do:    edited(func(r *pki.Request) { r.NotAfter = time.Now().Add(48 * time.Hour) }),
			line:  "h7: " + etcdSSL + "member.pem expires on 20…",
			quiet: true,
		},
		{
			name: "key with the wrong mode", host: "h7", script: "chmod 644 " + etcdSSL + "member-key.pem",
			line: "h7: " + etcdSSL + "member-key.pem has mode 0644, want 0600", quiet: true,
		},
		{
			name:   "marker missing",
			host:   "h7",
			script: "rm /var/lib/slipway/etcd.json",
			line:   "h7: /var/lib/slipway/etcd.json …",
			quiet:  true,
		},
		{
			name:   "member unhealthy",
			host:   "h7",
			script: follower + "kill -STOP $(pidof etcd)",
			line:   "h7: etcd runs but does not serve; want it healthy",
		},
		{
			name: "NOSPACE alarm", host: "h6", do: func(t *testing.T) { alarm(t, "h6", "NOSPACE") },
			line: "h6: etcd has a NOSPACE alarm, and takes no writes; want none", quiet: true,
		},
		{
			name: "data lost", host: "h7", script: "systemctl stop etcd; rm -r /var/lib/etcd",
			line: "h7: has no etcd data in /var/lib/etcd; want it to join again",
		},
		{
			name: "removed by hand",
			host: "h6",
			do:   func(t *testing.T) { on(t, "h7", follower) },
			script: `until etcdctl member remove "$(etcdctl member list | grep ', h7,' | cut -d , -f 1)"; ` +
				`do sleep 0.5; done`,
			line: "h7: is not a voter in etcd's member list; want it to join again",
		},
	})
	assert.Equal(t, on(t, "h7", "etcdctl get --print-value-only kept"), "yes", "the value written at the start")
}
