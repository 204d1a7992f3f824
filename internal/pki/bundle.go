package pki

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"slices"
)

// A bundle is the text of several certificates. In one of CAs, the first is the one that signs.

// Certs splits a bundle.
func Certs(bundle string) (certs []string) {
	for der := range blocks(bundle, "CERTIFICATE") {
		certs = append(certs, encode("CERTIFICATE", der))
	}
	return certs
}

// Signer is the first CA of a bundle. It is empty if there is none.
func Signer(bundle string) string {
	if certs := Certs(bundle); len(certs) > 0 {
		return certs[0]
	}
	return ""
}

// HasSeveral reports whether the bundle has more than one certificate.
func HasSeveral(bundle string) bool { return len(Certs(bundle)) > 1 }

// HaveSameCerts reports whether two bundles hold the same certificates, in the same order.
func HaveSameCerts(a, b string) bool { return slices.Equal(Certs(a), Certs(b)) }

// IsSignedBy reports whether any CA of the bundle has signed the first certificate in the text.
func IsSignedBy(certPEM, bundle string) bool {
	cert, err := ParseCert(certPEM)
	return err == nil && signedBy(cert, bundle)
}

// FindPair returns the CA with the fingerprint, from any certificates and keys in the text. A missing part is empty.
func FindPair(text, fingerprint string) (pair Pair) {
	for _, cert := range Certs(text) {
		if Fingerprint(cert) == fingerprint {
			pair.Cert = cert
		}
	}
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if key := string(pem.EncodeToMemory(block)); KeyMatches(pair.Cert, Redact(key)) {
			return Pair{Cert: pair.Cert, Key: key}
		}
	}
	return pair
}

// BundleDigest tells two CAs, and which of them signs, from any others. It is empty for a single CA.
func BundleDigest(bundle string) string {
	if !HasSeveral(bundle) {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(bundle)))
}
