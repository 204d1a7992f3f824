// Package pki makes certificates and keys, and judges those found on hosts
// without holding on to any private key.
package pki

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// Pair is a certificate and its private key, both in PEM.
type Pair struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// ParseCert returns the first certificate in the text.
func ParseCert(pemText string) (*x509.Certificate, error) {
	for der := range blocks(pemText, "CERTIFICATE") {
		return x509.ParseCertificate(der)
	}
	return nil, errors.New("no PEM certificate found")
}

// Fingerprint returns the hex SHA-256 of the first certificate, or "" if there is none.
func Fingerprint(certPEM string) string {
	cert, err := ParseCert(certPEM)
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(cert.Raw)
	return hex.EncodeToString(sum[:])
}

// blocks yields the content of each PEM block of one type.
func blocks(text, blockType string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == blockType && !yield(block.Bytes) {
				return
			}
		}
	}
}

// parseKey reads a private key in any of the forms that kubeadm, OpenSSL and cfssl write.
func parseKey(pemText string) (crypto.Signer, error) {
	for der := range blocks(pemText, "PRIVATE KEY") {
		key, err := x509.ParsePKCS8PrivateKey(der)
		if err != nil {
			return nil, err
		}
		signer, ok := key.(crypto.Signer)
		if !ok {
			return nil, fmt.Errorf("a key of type %T cannot sign", key)
		}
		return signer, nil
	}
	for der := range blocks(pemText, "RSA PRIVATE KEY") {
		return x509.ParsePKCS1PrivateKey(der)
	}
	for der := range blocks(pemText, "EC PRIVATE KEY") {
		return x509.ParseECPrivateKey(der)
	}
	return nil, errors.New("no PEM private key found")
}

func encode(blockType string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}

func encodeKey(key crypto.Signer) (string, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", fmt.Errorf("encoding a private key: %w", err)
	}
	return encode("PRIVATE KEY", der), nil
}

// Tidy undoes what an editor may have done to a PEM file: a byte order mark, CRLF, or no last newline.
func Tidy(text string) string {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if text == "" {
		return ""
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) + "\n"
}
