package karmada

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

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

const (
	// TunnelGate is the Deployment at which proxy-agents connect. It reads the revoked names at its start.
	TunnelGate = "karmada-tunnel-gate"
	// RevokedSecret lists, one to a line, the common names of revoked tunnel certificates. It is kept with the CAs.
	RevokedSecret = "karmada-tunnel-revoked"
	revokedKey    = "names"
)

// tunnelName is the common name of a member's tunnel certificate: its own name, numbered once that has been revoked.
func tunnelName(member string, revoked []string) string {
	name := member
	for number := 2; slices.Contains(revoked, name); number++ {
		name = fmt.Sprintf("%s:%d", member, number)
	}
	return name
}

// TunnelCertificate is the one that a member's proxy-agent should have. Outer is the cluster that the hub runs in.
func (r Ref) TunnelCertificate(ctx context.Context, outer *kube.Client, member string) (Certificate, error) {
	signer, err := r.Authority(ctx, outer, TunnelCA)
	if err != nil {
		return Certificate{}, err
	}
	secret, err := outer.Secret(ctx, r.Namespace, RevokedSecret)
	if err != nil {
		return Certificate{}, fmt.Errorf("the revoked tunnel certificates cannot be read: %s", StableCause(err))
	}
	name := tunnelName(member, strings.Fields(string(secret.Data[revokedKey])))
	return Certificate{Secret: ProxyAgent, Signer: signer, Request: pki.Request{CommonName: name, Client: true}}, nil
}

// MakeRevocationList makes an empty list, unless there is one.
func (r Ref) MakeRevocationList(ctx context.Context, outer *kube.Client) error {
	return changeRevoked(ctx, outer, r.Namespace, func(names []string) []string { return names })
}

// RevokeTunnel revokes every tunnel certificate that the member has had, and ends its connections.
// The other members' tunnels connect again within seconds.
func (r Ref) RevokeTunnel(ctx context.Context, outer *kube.Client, member string) error {
	revoke := func(names []string) []string { return append(names, tunnelName(member, names)) }
	if err := changeRevoked(ctx, outer, r.Namespace, revoke); err != nil {
		return err
	}
	// There is no gate while the tunnel is off.
	return ctrlclient.IgnoreNotFound(outer.Restart(ctx, r.Namespace, TunnelGate))
}

// changeRevoked rewrites the list. It starts again when another member has changed it meanwhile.
func changeRevoked(ctx context.Context, client *kube.Client, namespace string, change func([]string) []string) error {
	secrets := client.CoreV1().Secrets(namespace)
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, lostRace, func() error {
		secret, err := client.Secret(ctx, namespace, RevokedSecret)
		if err != nil {
			return err
		}
		names := change(strings.Fields(string(secret.Data[revokedKey])))
		data := map[string][]byte{revokedKey: []byte(strings.Join(names, "\n") + "\n")}
		if secret.Name == "" {
			fresh := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: RevokedSecret}, Data: data}
			_, err = secrets.Create(ctx, fresh, metav1.CreateOptions{})
			return err
		}
		secret.Data = data
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}
