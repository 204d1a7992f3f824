package health

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// checkCertificates names those of the client and of the API server that end before horizon.
func checkCertificates(ctx context.Context, client *kube.Client, horizon time.Time) (problems []string) {
	check := func(whose string, cert *x509.Certificate) {
		if cert.NotAfter.Before(horizon) {
			problems = append(problems, fmt.Sprintf("certificates: %s (%s) expires on %s",
				whose, cert.Subject.CommonName, cert.NotAfter.UTC().Format(time.DateOnly)))
		}
	}
	config := rest.CopyConfig(client.Config)
	if rest.LoadTLSFiles(config) == nil {
		for whose, data := range map[string][]byte{"the CA": config.CAData, "the kubeconfig's": config.CertData} {
			if cert, err := pki.ParseCert(string(data)); err == nil {
				check(whose, cert)
			}
		}
	}
	_, connection, err := askVersion(ctx, client)
	if err != nil {
		return append(problems, "certificates: cannot be read: "+kube.Cause(err))
	}
	if connection != nil {
		check("the API server's", connection.PeerCertificates[0])
	}
	return problems
}
