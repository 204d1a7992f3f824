package pki

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

var now = time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)

// must is for fixtures, whose making cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	ecCA  = must(NewCA("etcd-ca", ECDSA, now))
	rsaCA = must(NewCA("kubernetes", RSA, now))
)

func request() Request {
	return Request{
		CommonName: "h1",
		Groups:     []string{"ops"},
		Names:      []string{"h1", "10.0.0.1", "fd00::1", "h1", ""},
		Server:     true,
		NotBefore:  now,
		NotAfter:   now.AddDate(1, 0, 0),
	}
}

func TestNewCA(t *testing.T) {
	cert := must(ParseCert(ecCA.Cert))
	got := fmt.Sprint(cert.Subject, cert.IsCA, cert.NotBefore, cert.NotAfter)
	assert.Check(t, is.Equal(got, "CN=etcd-ca true 2026-01-02 14:04:05 +0000 UTC 2036-01-02 15:04:05 +0000 UTC"))
	if curve := cert.PublicKey.(*ecdsa.PublicKey).Params().Name; curve != "P-256" {
		t.Errorf("the curve is %s", curve)
	}
	if bits := must(ParseCert(rsaCA.Cert)).PublicKey.(*rsa.PublicKey).N.BitLen(); bits != 2048 {
		t.Errorf("the RSA key has %d bits", bits)
	}
	if _, err := NewCA("x", KeyType(7), now); err == nil {
		t.Error("an unknown key type was accepted")
	}
}

func TestCertificatesVerify(t *testing.T) {
	for name, issue := range map[string]func(Pair, Request) (Pair, error){"issued": Pair.Issue,
		"derived": Pair.Derive} {
		for kind, ca := range map[string]Pair{"ECDSA": ecCA, "RSA": rsaCA} {
			t.Run(name+" by "+kind, func(t *testing.T) {
				pair := must(issue(ca, request()))
				cert := must(tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))).Leaf
				got := fmt.Sprint(cert.Subject, cert.DNSNames, cert.IPAddresses, cert.IsCA, cert.NotAfter)
				const want = "CN=h1,O=ops [h1] [10.0.0.1 fd00::1] false 2027-01-02 15:04:05 +0000 UTC"
				assert.Check(t, is.Equal(got, want))

				options := x509.VerifyOptions{Roots: x509.NewCertPool(), DNSName: "10.0.0.1", CurrentTime: now}
				options.Roots.AppendCertsFromPEM([]byte(ca.Cert))
				if _, err := cert.Verify(options); err != nil {
					t.Error(err)
				}
				options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
				if _, err := cert.Verify(options); err == nil {
					t.Error("a server's certificate passed for a client's")
				}
			})
		}
	}
}

func TestIssueStaysWithinTheCA(t *testing.T) {
	ca := must(ParseCert(ecCA.Cert))
	for _, r := range []Request{{}, {NotAfter: now.AddDate(50, 0, 0)}} {
		cert := must(ParseCert(must(ecCA.Issue(r)).Cert))
		if !cert.NotBefore.Equal(ca.NotBefore) || !cert.NotAfter.Equal(ca.NotAfter) {
			t.Errorf("%+v lasts from %s to %s", r, cert.NotBefore, cert.NotAfter)
		}
	}
}

func TestIssueRefuses(t *testing.T) {
	for _, c := range []struct {
		ca   Pair
		r    Request
		want string
	}{
		{Pair{}, request(), "reading the CA's certificate: no PEM certificate found"},
		{Pair{ecCA.Cert, Redact(ecCA.Key)}, request(), "reading the CA's key: no PEM private key found"},
		{Pair{ecCA.Cert, rsaCA.Key}, request(), "the CA's certificate does not match its key"},
		{must(ecCA.Issue(request())), request(), `the certificate of "h1" is not a CA's`},
		{ecCA, Request{NotBefore: now.AddDate(11, 0, 0)}, `the CA "etcd-ca" expired on 2036-01-02`},
		{ecCA, Request{CommonName: "x", NotBefore: now, NotAfter: now}, `the certificate for "x" would end before it ` +
			`begins`},
	} {
		if _, err := c.ca.Issue(c.r); fmt.Sprint(err) != c.want {
			t.Errorf("Issue: got %v, want %s", err, c.want)
		}
		if _, err := c.ca.Derive(c.r); fmt.Sprint(err) != c.want {
			t.Errorf("Derive: got %v, want %s", err, c.want)
		}
	}
}

func TestOnlyDeriveRepeats(t *testing.T) {
	for _, ca := range []Pair{ecCA, rsaCA} {
		first := must(ca.Derive(request()))
		elsewhere := request()
		elsewhere.NotBefore = now.In(time.FixedZone("east", 8*3600))
		if must(ca.Derive(elsewhere)) != first {
			t.Error("the same request gave another certificate")
		}
		if one, two := must(ca.Issue(request())), must(ca.Issue(request())); one.Key == two.Key {
			t.Error("Issue used a key twice")
		}
	}
	if must(Pair{rsaCA.Cert, pkcs1Key()}.Derive(request())) != must(rsaCA.Derive(request())) {
		t.Error("the form of the CA's key file changed the certificate")
	}
}

func TestDeriveDependsOnEverything(t *testing.T) {
	pairs := []Pair{must(rsaCA.Derive(request())), must(ecCA.Derive(request()))}
	for _, change := range []func(*Request){
		func(r *Request) { r.CommonName = "h2" },
		func(r *Request) { r.Groups = []string{"a", "b"} },
		func(r *Request) { r.Groups = []string{"a b"} },
		func(r *Request) { r.Names = nil },
		func(r *Request) { r.Server = false },
		func(r *Request) { r.Client = true },
		func(r *Request) { r.NotBefore = r.NotBefore.Add(time.Second) },
		func(r *Request) { r.NotAfter = r.NotAfter.Add(time.Second) },
	} {
		r := request()
		change(&r)
		pairs = append(pairs, must(ecCA.Derive(r)))
	}
	seen := map[string]bool{}
	for i, pair := range pairs {
		serial := must(ParseCert(pair.Cert)).SerialNumber.String()
		if seen[pair.Key] || seen[serial] {
			t.Errorf("case %d repeats a key or a serial number", i)
		}
		seen[pair.Key], seen[serial] = true, true
	}
}

// A change here would alter every user's kubeconfig on upgrading the provider.
func TestDerivationIsPinned(t *testing.T) {
	_, serial, err := deriveKey([]byte("secret"), []byte("salt"), request())
	if want := "9c26a0c8ad66564d397ce171ffd41eb4"; err != nil || serial.Text(16) != want {
		t.Errorf("got %x, %v; want %s", serial, err, want)
	}
}

func TestFingerprint(t *testing.T) {
	block, _ := pem.Decode([]byte(ecCA.Cert))
	sum := sha256.Sum256(block.Bytes)
	if got := Fingerprint(ecCA.Key + ecCA.Cert + rsaCA.Cert); got != hex.EncodeToString(sum[:]) {
		t.Errorf("got %s, want the first certificate's %x", got, sum)
	}
	if got := Fingerprint(strings.Replace(ecCA.Cert, "MII", "AAA", 1)); got != "" {
		t.Errorf("a damaged certificate has the fingerprint %s", got)
	}
}
