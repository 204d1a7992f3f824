//go:build acceptance && full

package acceptance

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// workstation is where the tests run, on the lab's network.
const workstation = "10.77.0.1"

func unstarted(t *testing.T, handler http.Handler) *httptest.Server {
	t.Helper()
	listener, err := net.Listen("tcp", workstation+":0")
	assert.NilError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	t.Cleanup(server.Close)
	return server
}

// serveTLS has a CA of its own, which no host knows.
func serveTLS(t *testing.T, handler http.Handler) (url, ca string) {
	t.Helper()
	signer, err := pki.NewCA("private", pki.ECDSA, time.Now())
	pair, issueErr := signer.Issue(pki.Request{Server: true, Names: []string{workstation}})
	certificate, pairErr := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
	if err != nil || issueErr != nil || pairErr != nil {
		t.Fatal(err, issueErr, pairErr)
	}
	server := unstarted(t, handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	return server.URL, signer.Cert
}
