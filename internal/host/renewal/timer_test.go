package renewal

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func TestARenewedCertificateKeepsItsKeyItsNamesAndItsChain(t *testing.T) {
	for _, kind := range []pki.KeyType{pki.ECDSA, pki.RSA} {
		ca, err := pki.NewCA("ours", kind, time.Now())
		assert.NilError(t, err)
		request := pki.Request{
			CommonName: "system:node:h1", Groups: []string{"a", "b c"}, Server: true, OnlyNames: true,
			Names: []string{"h1", "*.example.com", "192.0.2.1", "2001:db8::1"}, NotAfter: time.Now().Add(time.Hour),
		}
		leaf, err := ca.Issue(request)
		assert.NilError(t, err)
		dir := t.TempDir()
		files := map[string]string{"ca.crt": ca.Cert, "ca.key": ca.Key, "a.crt": leaf.Cert + ca.Cert, "a.key": leaf.Key}
		for name, content := range files {
			assert.NilError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}

		script := Timer{Name: "test", Script: "renew ./a.crt ca.crt ca.key\n"}.files()[0].Content
		script = strings.NewReplacer("/run/slipway", dir, "/var/lib/slipway", dir).Replace(script)
		command := exec.CommandContext(t.Context(), "sh", "-c", script)
		command.Dir = dir
		out, err := command.CombinedOutput()
		assert.NilError(t, err, string(out))

		renewed, err := os.ReadFile(filepath.Join(dir, "a.crt"))
		assert.NilError(t, err)
		request.NotAfter = time.Now().AddDate(0, 0, 360)
		assert.Equal(t, pki.Check(string(renewed), pki.Redact(leaf.Key), ca.Cert, request, time.Now()), "")
		assert.Assert(t, strings.HasSuffix(string(renewed), ca.Cert), "the chain is gone")
		request.Client = true
		assert.Equal(t, pki.Check(string(renewed), pki.Redact(leaf.Key), ca.Cert, request, time.Now()),
			"is not valid for client authentication")
	}
}
