package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

// KeyType is the algorithm of a CA's key.
type KeyType int

// The key types.
const (
	ECDSA KeyType = iota // P-256
	RSA                  // 2048 bits
)

const caYears = 10

// LaterName tells a CA from those that have had its name, since clients look for a certificate's signer by name.
func LaterName(name string, now time.Time) string { return name + now.UTC().Format(" 20060102T150405") }

// NewCA makes a self-signed CA that lasts ten years. It is backdated by an
// hour, for hosts whose clocks are behind.
func NewCA(commonName string, keyType KeyType, now time.Time) (Pair, error) {
	key, err := newKey(keyType)
	if err != nil {
		return Pair{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		NotBefore:             now.Add(-time.Hour),
		NotAfter:              now.AddDate(caYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Pair{}, fmt.Errorf("signing the CA %q: %w", commonName, err)
	}
	return newPair(der, key)
}

// NewSigningKey makes the RSA key with which Kubernetes signs service-account tokens.
func NewSigningKey() (privatePEM, publicPEM string, err error) {
	key, err := newKey(RSA)
	if err != nil {
		return "", "", err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return "", "", fmt.Errorf("encoding a public key: %w", err)
	}
	privatePEM, err = encodeKey(key)
	if err != nil {
		return "", "", err
	}
	return privatePEM, encode("PUBLIC KEY", public), nil
}

func newKey(keyType KeyType) (crypto.Signer, error) {
	switch keyType {
	case ECDSA:
		return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case RSA:
		return rsa.GenerateKey(rand.Reader, 2048)
	}
	return nil, fmt.Errorf("unknown key type %d", keyType)
}

func newPair(certDER []byte, key crypto.Signer) (Pair, error) {
	keyPEM, err := encodeKey(key)
	if err != nil {
		return Pair{}, err
	}
	return Pair{Cert: encode("CERTIFICATE", certDER), Key: keyPEM}, nil
}
