package pki

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"regexp"
	"strings"
)

const keyIDBlock = "KEY ID"

const (
	keyBegin = `-*BEGIN [A-Z0-9 ]*PRIVATE KEY`
	keyEnd   = `-+END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-*(?:\r?\n)?`
)

var (
	// A key runs to its END line or, if it was cut short, to the next block or the end of the text.
	pemKey = regexp.MustCompile(`(?s)(` + keyBegin + `.*?)(?:(` + keyEnd + `)|(-----BEGIN )|\z)`)
	// What is left of a key that lost its BEGIN line.
	headlessKey = regexp.MustCompile(`(?m)(?:^[ \t]*[^\s-]*[ \t]*\r?\n)*[ \t]*` + keyEnd)
	// The field in YAML or JSON. Its value may be quoted, or folded over lines that hold no other field.
	keyField = regexp.MustCompile(
		`(?m)(client-key-data["']?[ \t]*:[ \t]*(?:[|>][-+]?)?["']?)([^\r\n"',}]*(?:\r?\n[ \t]+[^\s:"',}]+[ \t]*\r?$)*)`,
	)
	// "-----BEGIN " in base64, wherever it stands.
	wrappedPEM = regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/]*=*`)
)

// Redact replaces each private key in a file's text with a "KEY ID" block,
// which tells which key it was but is no secret. In a kubeconfig the block is
// in base64, as the key was. A key that does not parse is dropped.
func Redact(text string) string {
	text = redactPEM(text)
	text = keyField.ReplaceAllStringFunc(text, redactField)
	return wrappedPEM.ReplaceAllStringFunc(text, redactWrapped)
}

func redactField(field string) string {
	parts := keyField.FindStringSubmatch(field)
	name, value := parts[1], parts[2]
	// The space around the value stays, since YAML's layout has meaning.
	data := strings.TrimSpace(value)
	before, after, _ := strings.Cut(value, data)
	return name + before + redactBase64(data) + after
}

// redactWrapped catches a key whose field was misspelt, or that was pasted in with a certificate.
func redactWrapped(data string) string {
	decoded, _ := base64.StdEncoding.DecodeString(data) // the part before a fault still counts
	if !pemKey.Match(decoded) {
		return data
	}
	return base64.StdEncoding.EncodeToString([]byte(redactPEM(string(decoded))))
}

func redactPEM(text string) string {
	if !strings.Contains(text, "PRIVATE KEY") {
		return text // Most files have none, and the patterns are slow.
	}
	var out strings.Builder
	for {
		at := pemKey.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		start, end := at[0], at[1]
		if nextBlock := at[6]; nextBlock >= 0 {
			end = nextBlock
		}
		out.WriteString(text[:start])
		out.WriteString(idBlock(text[start:end]))
		text = text[end:]
	}
	out.WriteString(text)
	return headlessKey.ReplaceAllString(out.String(), "")
}

func redactBase64(data string) string {
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(data), ""))
	if err != nil {
		return ""
	}
	return base64.StdEncoding.EncodeToString([]byte(idBlock(string(decoded))))
}

// idBlock returns the "KEY ID" block for a key, redacted or not, or "" if there is none.
func idBlock(keyPEM string) string {
	id := readKeyID(keyPEM)
	if id == "" {
		return ""
	}
	return encode(keyIDBlock, []byte(id))
}

func readKeyID(keyPEM string) string {
	if key, err := parseKey(keyPEM); err == nil {
		return keyID(key.Public())
	}
	for id := range blocks(keyPEM, keyIDBlock) {
		if len(id) == sha256.Size {
			return string(id)
		}
	}
	return ""
}

// keyID is the raw SHA-256 of a public key in PKIX form, or "" for an unknown algorithm.
func keyID(public crypto.PublicKey) string {
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(der)
	return string(sum[:])
}

func isKeyOf(public crypto.PublicKey, redactedKey string) bool {
	id := readKeyID(redactedKey)
	return id != "" && id == keyID(public)
}

// KeyMatches reports whether a key, redacted or not, is the certificate's.
func KeyMatches(certPEM, redactedKey string) bool {
	cert, err := ParseCert(certPEM)
	return err == nil && isKeyOf(cert.PublicKey, redactedKey)
}
