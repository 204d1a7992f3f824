package pki

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func pkcs1Key() string {
	return encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(must(parseKey(rsaCA.Key)).(*rsa.PrivateKey)))
}

func idOf(certPEM string) string {
	sum := sha256.Sum256(must(ParseCert(certPEM)).RawSubjectPublicKeyInfo)
	return "-----BEGIN KEY ID-----\n" + base64.StdEncoding.EncodeToString(sum[:]) + "\n-----END KEY ID-----\n"
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestRedact(t *testing.T) {
	key, cert, id := ecCA.Key, ecCA.Cert, idOf(ecCA.Cert)
	sec1 := encode("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(must(parseKey(key)).(*ecdsa.PrivateKey))))
	user := func(value string) string {
		return "  user:\n    client-certificate-data: " + b64(
			cert,
		) + "\n    client-key-data: " + value + "\n    username: x\n"
	}
	for _, c := range []struct{ name, text, want string }{
		{"other text is kept", "A=1\n\n" + cert, "A=1\n\n" + cert},
		{"PKCS 8", key, id},
		{"PKCS 1", pkcs1Key(), idOf(rsaCA.Cert)},
		{"SEC 1", sec1, id},
		{"CRLF", strings.ReplaceAll(key, "\n", "\r\n"), id},
		{"no final newline", strings.TrimSpace(key), id},
		{"two keys among text", "a\n" + key + cert + rsaCA.Key + "b\n", "a\n" + id + cert + idOf(rsaCA.Cert) + "b\n"},
		{"a damaged key", "a\n" + strings.Replace(key, "MIG", "!!!", 1) + "b\n", "a\nb\n"},
		{"a key of another form", encode("OPENSSH PRIVATE KEY", []byte("secret")), ""},
		{"a key cut short", "a\n" + key[:120], "a\n"},
		{"a key cut short before a certificate", key[:120] + "\n" + cert, cert},
		{"a key without its head", cert + key[40:], cert},
		{"a kubeconfig", user(b64(key)), user(b64(id))},
		{"a kubeconfig with CRLF", "client-key-data: " + b64(key) + "\r\nx: " +
			"y\r\n", "client-key-data: " + b64(id) + "\r\nx: y\r\n"},
		{"a quoted value", user(`"` + b64(key) + `"`), user(`"` + b64(id) + `"`)},
		{"a folded value", user(">-\n      " + b64(key)[:70] + "\n      " + b64(key)[70:]),
			user(">-\n      " + b64(id))},
		{"a damaged value", user(b64(key)[5:]), user("")},
		{"an empty value", user(""), user("")},
		{"JSON", `{"client-key-data":"` + b64(key) + `","a":1}`, `{"client-key-data":"` + b64(id) + `","a":1}`},
		{"a misspelt field", "client-key: " + b64(key), "client-key: " + b64(id)},
		{"a key behind a certificate", "data: " + b64(cert+key), "data: " + b64(cert+id)},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := Redact(c.text)
			if got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
			if again := Redact(got); again != got {
				t.Errorf("redacting again gave\n%s", again)
			}
		})
	}
}

func TestKeysMatchOnceRedacted(t *testing.T) {
	private, _, err := NewSigningKey()
	assert.NilError(t, err)
	if !KeyMatches(ecCA.Cert, Redact(ecCA.Key)) ||
		!KeyMatches(ecCA.Cert, ecCA.Key) {
		t.Error("a key does not match its public half")
	}
	if KeyMatches(ecCA.Cert, Redact(private)) ||
		KeyMatches("", "") {
		t.Error("a wrong or missing key matches")
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("", "")
	f.Add("-----BEGIN RSA PRIVATE KEY-----\nAAAA", "-----END PRIVATE KEY-----")
	f.Add("client-key-data: >-\n  ", "client-key-data:\r\n x\r\n")
	secret := strings.Split(ecCA.Key, "\n")[2]
	wrapped := b64(ecCA.Key)

	f.Fuzz(func(t *testing.T, before, after string) {
		if got := Redact(before + ecCA.Key + after); strings.Contains(got, secret) {
			t.Errorf("the key is still in\n%s", got)
		}
		got := Redact(before + "\nclient-key-data: " + wrapped + "\n" + after)
		if strings.Contains(got, wrapped[100:160]) {
			t.Errorf("the key is still in\n%s", got)
		}
	})
}

func FuzzCheck(f *testing.F) {
	f.Add(ecCA.Cert, Redact(ecCA.Key))
	f.Fuzz(func(t *testing.T, cert, key string) {
		if Check(cert, key, ecCA.Cert, Request{}, now) == "" && !KeyMatches(cert, key) {
			t.Error("a certificate passed without its key")
		}
	})
}
