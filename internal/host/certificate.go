package host

import (
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// LeafLifetime is how long the certificates that Slipway issues to hosts last.
const LeafLifetime = 365 * 24 * time.Hour

// LeafCertificate is a certificate and its key as they should be.
type LeafCertificate struct {
	CertPath, KeyPath string
	// Chain follows the certificate in its file, for clients that trust only a former CA.
	Chain string
	// LastsAsCA is set for one that is issued until the end of its CA.
	LastsAsCA bool
	// KeyOwner is a user other than root.
	KeyOwner string
	Request  pki.Request
}

// Probe reads both files.
func (l LeafCertificate) Probe() Probe { return ProbeFiles(l.CertPath, l.KeyPath) }

// Problem says why the certificate must be issued again, or is empty. Expiry within renewBefore is such a reason.
// Of a bundle of CAs, only the one that signs counts.
func (l LeafCertificate) Problem(snapshot Snapshot, caPEM string, now time.Time, renewBefore time.Duration) string {
	for _, path := range []string{l.CertPath, l.KeyPath} {
		if _, exists := snapshot.Files[path]; !exists {
			return path + " is missing"
		}
	}
	want := l.Request
	want.NotAfter = RenewalLine(caPEM, now, renewBefore)
	cert, key := snapshot.Files[l.CertPath].Content, snapshot.Files[l.KeyPath].Content
	if problem := pki.Check(cert, key, pki.Signer(caPEM), want, now); problem != "" {
		return l.CertPath + " " + problem
	}
	if l.Chain != "" && !strings.HasSuffix(cert, l.Chain) {
		return l.CertPath + " lacks the certificates that lead to the former CAs"
	}
	return ""
}

// RenewalLine returns the time until which a certificate must be valid. That is never later than its CA's expiry.
func RenewalLine(caPEM string, now time.Time, renewBefore time.Duration) time.Time {
	line := now.Add(renewBefore)
	if ca, err := pki.ParseCert(caPEM); err == nil && ca.NotAfter.Before(line) {
		return ca.NotAfter
	}
	return line
}

// Sign issues a certificate that is valid from an hour ago, to allow for clocks that differ.
func Sign(ca pki.Pair, request pki.Request) (pki.Pair, error) {
	request.NotBefore, request.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(LeafLifetime)
	return ca.Issue(request)
}

// Issue returns a script that installs a new certificate and key.
func (l LeafCertificate) Issue(ca pki.Pair) (Script, error) {
	request := l.Request
	request.NotBefore = time.Now().Add(-time.Hour)
	if !l.LastsAsCA {
		request.NotAfter = time.Now().Add(LeafLifetime)
	}
	pair, err := ca.Issue(request)
	key := File{Path: l.KeyPath, Content: pair.Key, Mode: Private, Owner: l.KeyOwner}
	cert := File{Path: l.CertPath, Content: pair.Cert + l.Chain, Mode: Public}
	return Put(key) + Put(cert), err
}

// Restrict adds to a repair what makes a private file root's alone again, if it is not.
func (r *Repair) Restrict(snapshot Snapshot, path string) {
	if found, exists := snapshot.Files[path]; exists {
		if problem := AccessProblem(path, found, Private); problem != "" {
			r.Add(problem, Call("chown", "0:0", path)+Call("chmod", "600", path))
		}
	}
}

// EndsEarly reports whether a certificate that should last as long as its CA does not, as after the CA's renewal.
func (l LeafCertificate) EndsEarly(snapshot Snapshot, caPEM string) bool {
	cert, certErr := pki.ParseCert(snapshot.Files[l.CertPath].Content)
	ca, caErr := pki.ParseCert(caPEM)
	return l.LastsAsCA && certErr == nil && caErr == nil && cert.NotAfter.Before(ca.NotAfter)
}
