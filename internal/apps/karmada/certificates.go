package karmada

import (
	"context"
	"encoding/base64"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	// CertificateLifetime is that of every certificate but a CA.
	CertificateLifetime = 365 * 24 * time.Hour
	// CAFile is the key of the CA in a certificate's Secret.
	CAFile = "ca.crt"
)

// The kinds of what is planned about a certificate.
const (
	FindingCertificate   converge.FindingKind = "certificate"
	StepIssueCertificate converge.StepKind    = "issue-certificate"
)

// Certificate is a wanted certificate in a Secret of its own, with the CA that signs it.
type Certificate struct {
	Secret string
	Signer pki.Pair
	pki.Request
}

// Fault says what is wrong with the live Secret. It is empty for one that needs no renewal yet.
func (c Certificate) Fault(live *corev1.Secret, now time.Time, renewBefore time.Duration) string {
	if live.Name == "" {
		return "is missing"
	}
	pair, ca := StoredIn(live)
	if ca != c.Signer.Cert {
		return "holds another CA"
	}
	want := c.Request
	want.NotAfter = now.Add(renewBefore)
	// Nothing that this CA signs lasts longer.
	if signer, err := pki.ParseCert(ca); err == nil && signer.NotAfter.Before(want.NotAfter) {
		want.NotAfter = signer.NotAfter
	}
	return pki.Check(pair.Cert, pki.Redact(pair.Key), ca, want, now)
}

// Issue signs the certificate, and stores it.
func (c Certificate) Issue(ctx context.Context, api kube.API, namespace string) error {
	request := c.Request
	request.NotBefore, request.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(CertificateLifetime)
	pair, err := c.Signer.Issue(request)
	if err != nil {
		return err
	}
	return Store(ctx, api, NamedSecret(namespace, c.Secret), pair, c.Signer.Cert)
}

// Store writes a certificate, its key and its CA into the Secret.
func Store(ctx context.Context, api kube.API, secret *unstructured.Unstructured, pair pki.Pair, ca string) error {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	secret.Object["data"] = map[string]any{
		corev1.TLSCertKey: encode(pair.Cert), corev1.TLSPrivateKeyKey: encode(pair.Key), CAFile: encode(ca),
	}
	return apply.Object(ctx, api, secret)
}

// StoredIn returns what Store has written.
func StoredIn(live *corev1.Secret) (pair pki.Pair, ca string) {
	pair = pki.Pair{Cert: string(live.Data[corev1.TLSCertKey]), Key: string(live.Data[corev1.TLSPrivateKeyKey])}
	return pair, string(live.Data[CAFile])
}

// NamedSecret is a Secret with nothing but its identity.
func NamedSecret(namespace, name string) *unstructured.Unstructured {
	return kube.Named(corev1.SchemeGroupVersion.WithKind("Secret"), namespace, name)
}
