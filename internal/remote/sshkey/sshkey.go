// Package sshkey parses and compares SSH public keys, and looks hosts' keys up in known_hosts files.
package sshkey

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// HostAlgorithms holds every plain host key algorithm, the preferred first.
var HostAlgorithms = []string{
	ssh.KeyAlgoED25519,
	ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA,
}

// CertificateAlgorithms holds those of host certificates.
var CertificateAlgorithms = slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys,
	func(name string) bool { return slices.Contains(HostAlgorithms, name) })

// AlgorithmsFor lists the signature algorithms of a type of key.
func AlgorithmsFor(keyType string) []string {
	switch keyType {
	case "":
		return nil
	case ssh.KeyAlgoRSA:
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	default:
		return []string{keyType}
	}
}

// Parse reads a public key or a certificate in authorized_keys form.
func Parse(text []byte) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey(textfile.TrimLines(text))
	return key, err
}

// Format writes the plain key in authorized_keys form.
func Format(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(Plain(key))))
}

// Plain strips a certificate, which is renewed while its key stays.
func Plain(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

// Fingerprint is that of the plain key, as ssh-keygen -l prints it.
func Fingerprint(key ssh.PublicKey) string { return ssh.FingerprintSHA256(Plain(key)) }

// Equal tells a certificate from its plain key.
func Equal(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
