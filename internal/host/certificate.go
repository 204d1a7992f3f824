package host

import (
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// LeafLifetime is how long the certificates that Slipway issues to hosts last.
const LeafLifetime = 365 * 24 * time.Hour

// LeafCertificate is a certificate and its key as they should be.
type LeafCertificate struct {
	CertPath, KeyPath string
	// KeyOwner is a user other than root.
	KeyOwner string
	Request  pki.Request
}

// Probe reads both files.
func (l LeafCertificate) Probe() Probe { return ProbeFiles(l.CertPath, l.KeyPath) }

// Problem says why the certificate must be issued again, or is empty. Expiry within renewBefore is such a reason.
func (l LeafCertificate) Problem(snapshot Snapshot, caPEM string, now time.Time, renewBefore time.Duration) string {
	for _, path := range []string{l.CertPath, l.KeyPath} {
		if _, exists := snapshot.Files[path]; !exists {
			return path + " is missing"
		}
	}
	want := l.Request
	want.NotAfter = RenewalLine(caPEM, now, renewBefore)
	cert, key := snapshot.Files[l.CertPath].Content, snapshot.Files[l.KeyPath].Content
	if problem := pki.Check(cert, key, caPEM, want, now); problem != "" {
		return l.CertPath + " " + problem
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

// CAWarning warns of a CA that expires within a year, since replacing one takes planning. Otherwise it is empty.
func CAWarning(caPEM string, now time.Time) string {
	if ca, err := pki.ParseCert(caPEM); err == nil && ca.NotAfter.Before(now.Add(LeafLifetime)) {
		return "its CA expires on " + ca.NotAfter.UTC().Format(time.DateOnly) + ", and Slipway does not renew a CA"
	}
	return ""
}

// Sign issues a certificate that is valid from an hour ago, to allow for clocks that differ.
func Sign(ca pki.Pair, request pki.Request) (pki.Pair, error) {
	request.NotBefore, request.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(LeafLifetime)
	return ca.Issue(request)
}

// Issue returns a script that installs a new certificate and key.
func (l LeafCertificate) Issue(ca pki.Pair) (Script, error) {
	pair, err := Sign(ca, l.Request)
	key := File{Path: l.KeyPath, Content: pair.Key, Mode: Private, Owner: l.KeyOwner}
	cert := File{Path: l.CertPath, Content: pair.Cert, Mode: Public}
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
