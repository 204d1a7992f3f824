//go:build acceptance && full

package acceptance

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// oidcIssuer is the least that an API server needs of one. It returns a token for ann.
func oidcIssuer(t *testing.T) (url, ca, token string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	assert.NilError(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	url, ca = serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w,
			`{"issuer": "https://%[1]s", "jwks_uri": "https://%[1]s/keys", "keys": [{"kty": "RSA", "alg": `+
				`"RS256", "e": "AQAB", "n": %q}]}`,
			r.Host, encode(key.N.Bytes()))
	}))
	expiry := time.Now().Add(time.Hour).Unix()
	claims := fmt.Appendf(nil,
		`{"iss": %q, "aud": "kubernetes", "sub": "ann", "groups": ["admins"], "exp": %d}`, url, expiry)
	token = encode([]byte(`{"alg": "RS256"}`)) + "." + encode(claims)
	sum := sha256.Sum256([]byte(token))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	assert.NilError(t, err)
	return url, ca, token + "." + encode(signature)
}

// TestFullSitesThatAreHardened applies the guide's own example.
func TestFullSitesThatAreHardened(t *testing.T) {
	useHosts(t, "h3", "h4")
	w := exampleWorkspace(t, "guides/hardened")
	issuer, ca, token := oidcIssuer(t)
	key := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
	w.env = []string{"TF_VAR_issuer=" + issuer}
	w.put(t, "issuer.crt", ca)
	ownFile, err := os.ReadFile("testdata/encryption.yaml")
	assert.NilError(t, err)
	w.put(t, "encryption.yaml", strings.Replace(string(ownFile), "KEY", key, 1))
	w.edit(t, "main.tf", "  extra_args {\n    api_server = {\n", `  files {
    name   = "encryption.yaml"
    source = "encryption.yaml"
  }
  extra_args {
    api_server = {
      encryption-provider-config = "/etc/kubernetes/files/encryption.yaml"
`)
	w.apply(t)
	w.expectEmptyPlan(t)
	stored := func(name string) string {
		return on(t, "h3", "kubectl create secret generic "+name+" --from-literal=a=b >/dev/null; "+
			"etcdctl get --print-value-only /registry/secrets/default/"+name+" | "+
			"head -c 40 | cut -d : -f 1-5 | head -n 1")
	}
	t.Run("encryption at rest, with no key in state", func(t *testing.T) {
		assert.Equal(t, stored("one"), "k8s:enc:secretbox:v1:first", "how a Secret is stored")
		lacks(t, "the state", w.read(t, "terraform.tfstate"), key)
		lacks(t, "the markers", on(t, "h3", "cat /var/lib/slipway/*.json"), key)
	})
	t.Run("audit logs", func(t *testing.T) {
		on(t, "h3", `grep '"verb":"create"' /var/log/kubernetes/audit.log | grep -q '"resource":"secrets"'`)
	})
	t.Run("OIDC", func(t *testing.T) {
		whoami := "KUBECONFIG=/dev/null kubectl --server https://127.0.0.1:6443 --certificate-authority " +
			"/etc/kubernetes/pki/ca.crt --token " + token + " auth whoami"
		until(t, "h4", whoami) // An API server asks its issuer only after ten seconds.
		contains(t, on(t, "h4", whoami), "oidc:ann")
	})
	w.expectRepairs(t, []tampering{
		{
			name:   "an edited file",
			host:   "h4",
			script: "echo '# mine' >>/etc/kubernetes/files/audit.yaml",
			line:   "h4: /etc/kubernetes/files/audit.yaml differs from what is declared",
		},
	})
	t.Run("other line ends are no change", func(t *testing.T) {
		w.put(t, "issuer.crt", "\ufeff"+strings.ReplaceAll(ca, "\n", "\r\n"))
		w.expectEmptyPlan(t)
	})
	t.Run("a bad file stops at the first server, and the next apply rolls a good one", func(t *testing.T) {
		w.edit(t, "encryption.yaml", "kind: Encryption", "kind: Wrong")
		w.expectFailure(t, "apply -auto-approve", "h3: restart kube-apiserver")
		on(t, "h4", "kubectl get secret one; ! grep -q Wrong /etc/kubernetes/files/encryption.yaml")
		w.edit(t, "encryption.yaml", "kind: Wrong", "kind: Encryption")
		w.edit(t, "encryption.yaml", "      - {name: first",
			"      - {name: second, secret: "+key+"}\n      - {name: first")
		lacks(t, "the plan", strings.Join(w.drift(t), "\n"), key)
		contains(t, w.repair(t), "h3: restart kube-apiserver", "h4: restart kube-apiserver: done")
		assert.Equal(t, stored("two"), "k8s:enc:secretbox:v1:second", "how a Secret is stored")
		on(t, "h4", "grep -q 'name: first' /var/lib/slipway/replaced/etc/kubernetes/files/encryption.yaml.*")
	})
}
