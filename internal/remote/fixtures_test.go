package remote

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshconfig"
	"github.com/slipway/terraform-provider-slipway/internal/remote/sshkey"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// newHome keeps a test away from the real home folder and agent. Every test that reads either calls it.
func newHome(t *testing.T) string {
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	sshconfig.SystemDir = filepath.Join(home, "etc-ssh")
	t.Setenv("SSH_AUTH_SOCK", filepath.Join(home, "no-agent"))
	return home
}

type testKey struct {
	raw             crypto.Signer
	signer          ssh.Signer
	private, public string
}

var slowRSAKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

func newKey(t *testing.T, kind string) testKey {
	t.Helper()
	var raw crypto.Signer
	var err error
	switch kind {
	case "rsa":
		raw, err = slowRSAKey()
	case "ecdsa":
		raw, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	default:
		_, raw, err = ed25519.GenerateKey(rand.Reader)
	}
	assert.NilError(t, err)
	signer, err := ssh.NewSignerFromKey(raw)
	assert.NilError(t, err)
	block, err := ssh.MarshalPrivateKey(raw, "")
	assert.NilError(t, err)
	return testKey{raw, signer, string(pem.EncodeToMemory(block)), sshkey.Format(signer.PublicKey())}
}

func (k testKey) fingerprint() string { return ssh.FingerprintSHA256(k.signer.PublicKey()) }

func (k testKey) locked(t *testing.T, passphrase string) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKeyWithPassphrase(k.raw, "", []byte(passphrase))
	assert.NilError(t, err)
	return string(pem.EncodeToMemory(block))
}

func seededSigner(seed byte) ssh.Signer {
	signer, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	return signer
}

func userAuthority() ssh.Signer { return seededSigner(2) }

func certify(t *testing.T, ca ssh.Signer, key testKey, kind uint32, principal string, until uint64) string {
	t.Helper()
	cert := &ssh.Certificate{
		Key:             key.signer.PublicKey(),
		CertType:        kind,
		ValidPrincipals: []string{principal},
		ValidBefore:     until,
	}
	assert.NilError(t, cert.SignCert(rand.Reader, ca))
	return string(ssh.MarshalAuthorizedKey(cert))
}

func writeFile(t *testing.T, path, text string, mode os.FileMode) {
	t.Helper()
	assert.NilError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NilError(t, os.WriteFile(path, []byte(text), mode))
}

// writeHome writes a file whose path starts with ~, and returns that path.
func writeHome(t *testing.T, path, text string) string {
	t.Helper()
	writeFile(t, textfile.Path(path), text, 0o600)
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	assert.NilError(t, err)
	return string(text)
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	var target E
	if !errors.As(err, &target) {
		t.Fatalf("got error %v, want a %T", err, target)
	}
	return target
}
