package pki

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// Check returns "" if a certificate is fit for what is wanted, and otherwise
// its gravest fault, as a clause to follow the file's name in a plan. Extra groups
// are no fault, nor are extra names unless want.OnlyNames is set. Empty fields of want are not checked.
func Check(certPEM, redactedKey, caPEM string, want Request, now time.Time) string {
	cert, err := ParseCert(certPEM)
	switch {
	case err != nil:
		return "is not a certificate"
	case !signedBy(cert, caPEM):
		return "is not signed by the cluster's CA"
	case !isKeyOf(cert.PublicKey, redactedKey):
		return "does not match its key"
	}
	return cmp.Or(checkSubject(cert, want), checkNames(cert, want), checkExtraNames(cert, want),
		checkUsages(cert, want), checkDates(cert, want, now))
}

// signedBy accepts any CA of a bundle. It ignores dates, which have clauses of their own.
func signedBy(cert *x509.Certificate, caPEM string) bool {
	for der := range blocks(caPEM, "CERTIFICATE") {
		if ca, err := x509.ParseCertificate(der); err == nil && cert.CheckSignatureFrom(ca) == nil {
			return true
		}
	}
	return false
}

func checkSubject(cert *x509.Certificate, want Request) string {
	if want.CommonName != "" && cert.Subject.CommonName != want.CommonName {
		return fmt.Sprintf("is for CN=%s, want CN=%s", cert.Subject.CommonName, want.CommonName)
	}
	return lacks("group", want.Groups,
		func(group string) bool { return slices.Contains(cert.Subject.Organization, group) })
}

func checkNames(cert *x509.Certificate, want Request) string {
	return lacks("name", want.Names, func(name string) bool {
		return slices.Contains(cert.DNSNames, name) || cert.VerifyHostname(name) == nil
	})
}

// checkExtraNames finds the names that a certificate has and should not have.
// A name that was given up may pass to someone else, for whom the certificate would still speak.
func checkExtraNames(cert *x509.Certificate, want Request) string {
	if !want.OnlyNames {
		return ""
	}
	var extra []string
	for _, name := range cert.DNSNames {
		if !slices.ContainsFunc(want.Names, func(wanted string) bool { return strings.EqualFold(wanted, name) }) {
			extra = append(extra, name)
		}
	}
	for _, address := range cert.IPAddresses {
		if !slices.ContainsFunc(want.Names, func(wanted string) bool { return address.Equal(net.ParseIP(wanted)) }) {
			extra = append(extra, address.String())
		}
	}
	if len(extra) == 0 {
		return ""
	}
	return "is also valid for " + strings.Join(extra, ", ") + "; want only the declared names"
}

func lacks(noun string, wanted []string, has func(string) bool) string {
	missing := slices.DeleteFunc(distinct(wanted), has)
	if len(missing) == 0 {
		return ""
	}
	if len(missing) > 1 {
		noun += "s"
	}
	return fmt.Sprintf("lacks the %s %s", noun, strings.Join(missing, ", "))
}

func checkUsages(cert *x509.Certificate, want Request) string {
	unrestricted := len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 ||
		slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageAny)
	if unrestricted {
		return ""
	}
	var missing []string
	if want.Server && !slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
		missing = append(missing, "server")
	}
	if want.Client && !slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageClientAuth) {
		missing = append(missing, "client")
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("is not valid for %s authentication", strings.Join(missing, " or "))
}

func checkDates(cert *x509.Certificate, want Request, now time.Time) string {
	switch {
	case now.After(cert.NotAfter):
		return "expired on " + day(cert.NotAfter)
	case now.Before(cert.NotBefore):
		return "is not valid until " + day(cert.NotBefore)
	// Certificates hold whole seconds.
	case cert.NotAfter.Before(want.NotAfter.Truncate(time.Second)):
		return "expires on " + day(cert.NotAfter)
	}
	return ""
}
