package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

// Request describes a certificate.
type Request struct {
	CommonName     string
	Groups         []string // the subject's organizations
	Names          []string // DNS names or IP addresses
	OnlyNames      bool     // for Check: any other name is a fault
	Server, Client bool
	// When issuing, a zero time stands for the CA's own.
	NotBefore, NotAfter time.Time
}

// Issue signs a certificate for a fresh P-256 key. It ends no later than the CA.
func (ca Pair) Issue(r Request) (Pair, error) {
	template, caCert, caKey, err := ca.prepare(r)
	if err != nil {
		return Pair{}, err
	}
	key, err := newKey(ECDSA)
	if err != nil {
		return Pair{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, caCert, key.Public(), caKey)
	if err != nil {
		return Pair{}, fmt.Errorf("signing a certificate for %q: %w", r.CommonName, err)
	}
	return newPair(der, key)
}

// prepare checks that the CA can sign the request, and returns what the signing takes.
func (ca Pair) prepare(r Request) (template, cert *x509.Certificate, key crypto.Signer, err error) {
	if cert, key, err = ca.parse(); err != nil {
		return nil, nil, nil, err
	}
	template, err = r.template(cert)
	return template, cert, key, err
}

// parse checks that the pair is a CA with its own key.
func (ca Pair) parse() (*x509.Certificate, crypto.Signer, error) {
	cert, err := ParseCert(ca.Cert)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the CA's certificate: %w", err)
	}
	if !cert.IsCA {
		return nil, nil, fmt.Errorf("the certificate of %q is not a CA's", cert.Subject.CommonName)
	}
	key, err := parseKey(ca.Key)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the CA's key: %w", err)
	}
	if keyID(key.Public()) != keyID(cert.PublicKey) {
		return nil, nil, errors.New("the CA's certificate does not match its key")
	}
	return cert, key, nil
}

func (r Request) template(ca *x509.Certificate) (*x509.Certificate, error) {
	t := &x509.Certificate{
		Subject:               pkix.Name{CommonName: r.CommonName, Organization: r.Groups},
		NotBefore:             r.NotBefore,
		NotAfter:              r.NotAfter,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
	if t.NotBefore.IsZero() {
		t.NotBefore = ca.NotBefore
	}
	if t.NotAfter.IsZero() || t.NotAfter.After(ca.NotAfter) {
		t.NotAfter = ca.NotAfter
	}
	if !t.NotBefore.Before(ca.NotAfter) {
		return nil, fmt.Errorf("the CA %q expired on %s", ca.Subject.CommonName, day(ca.NotAfter))
	}
	if !t.NotBefore.Before(t.NotAfter) {
		return nil, fmt.Errorf("the certificate for %q would end before it begins", r.CommonName)
	}

	if r.Server {
		t.ExtKeyUsage = append(t.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if r.Client {
		t.ExtKeyUsage = append(t.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	for _, name := range distinct(r.Names) {
		if ip := net.ParseIP(name); ip != nil {
			t.IPAddresses = append(t.IPAddresses, ip)
		} else {
			t.DNSNames = append(t.DNSNames, name)
		}
	}
	return t, nil
}

// distinct drops empty and repeated names, and keeps the order.
func distinct(names []string) []string {
	var kept []string
	for _, name := range names {
		if name != "" && !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }
