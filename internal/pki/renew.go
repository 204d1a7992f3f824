package pki

import (
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"time"
)

// caRenewalYears is how long before its end a CA is renewed. It leaves room for two years in which nobody applies.
const caRenewalYears = 3

// IsDueForRenewal reports whether a CA is near its end, and gives that day. Neither of a rotation's two ever is.
func IsDueForRenewal(caPEM string, now time.Time) (end string, due bool) {
	ca, err := ParseCert(caPEM)
	if err != nil || HasSeveral(caPEM) {
		return "", false
	}
	return day(ca.NotAfter), ca.NotAfter.Before(now.AddDate(caRenewalYears, 0, 0))
}

// Renew gives a self-signed CA ten more years. It keeps the key and the name, so all that it has signed stays valid.
func (ca Pair) Renew(now time.Time) (Pair, error) {
	cert, err := ca.sign(ca.Cert, func(template, signer *x509.Certificate) {
		template.NotAfter = now.AddDate(caYears, 0, 0)
		*signer = *template
	})
	return Pair{Cert: cert, Key: ca.Key}, err
}

// Resign signs the first certificate in the text, with its key and its names, until the CA's own end.
// Given another CA, it makes the link by which a client that trusts only this one accepts what the other signs.
func (ca Pair) Resign(certPEM string) (string, error) {
	return ca.sign(certPEM, func(template, signer *x509.Certificate) { template.NotAfter = signer.NotAfter })
}

func (ca Pair) sign(certPEM string, edit func(template, signer *x509.Certificate)) (string, error) {
	signer, key, err := ca.parse()
	if err != nil {
		return "", err
	}
	template, err := ParseCert(certPEM)
	if err != nil {
		return "", err
	}
	template.SerialNumber, template.SignatureAlgorithm = nil, x509.UnknownSignatureAlgorithm
	edit(template, signer)
	der, err := x509.CreateCertificate(rand.Reader, template, signer, template.PublicKey, key)
	if err != nil {
		return "", fmt.Errorf("signing %q: %w", template.Subject.CommonName, err)
	}
	return encode("CERTIFICATE", der), nil
}

// HaveSameKey reports whether the first certificates of both texts are for one key.
func HaveSameKey(a, b string) bool {
	first, errA := ParseCert(a)
	second, errB := ParseCert(b)
	return errA == nil && errB == nil && keyID(first.PublicKey) == keyID(second.PublicKey)
}
