package karmada

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applied "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	leafLifetime = 365 * 24 * time.Hour
	caFile       = "ca.crt"
)

// leaf is a certificate in a Secret of its own, with the CA that signs it.
type leaf struct {
	secret string
	signer pki.Pair
	pki.Request
}

// fault is empty for a Secret that is fit until the horizon.
func (l leaf) fault(live *corev1.Secret, now time.Time, renewBefore time.Duration) string {
	if live == nil || live.Name == "" {
		return "is missing"
	}
	if string(live.Data[caFile]) != l.signer.Cert {
		return "holds another CA"
	}
	want := l.Request
	want.NotAfter = now.Add(renewBefore)
	// Nothing that this CA signs lasts longer.
	if ca, err := pki.ParseCert(l.signer.Cert); err == nil && ca.NotAfter.Before(want.NotAfter) {
		want.NotAfter = ca.NotAfter
	}
	return pki.Check(
		string(live.Data[corev1.TLSCertKey]),
		pki.Redact(string(live.Data[corev1.TLSPrivateKeyKey])),
		l.signer.Cert,
		want,
		now,
	)
}

func (l leaf) issue(ctx context.Context, client *kube.Client, namespace string) error {
	request := l.Request
	request.NotBefore, request.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(leafLifetime)
	pair, err := l.signer.Issue(request)
	if err != nil {
		return err
	}
	return storeLeaf(ctx, client, namespace, l.secret, pair, l.signer.Cert)
}

func storeLeaf(ctx context.Context, client *kube.Client, namespace, name string, pair pki.Pair, ca string) error {
	secret := applied.Secret(name, namespace).
		WithData(map[string][]byte{corev1.TLSCertKey: []byte(pair.Cert), corev1.TLSPrivateKeyKey: []byte(pair.Key), caFile: []byte(ca)})
	_, err := client.CoreV1().
		Secrets(namespace).
		Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true})
	return err
}

// secretGroup names Secrets to remove.
func secretGroup(visit access.Session, subject, what, namespace string, names ...string) objects.Group {
	group := objects.Group{Subject: subject, Name: what, Visit: visit}
	for _, name := range names {
		group.Wanted = append(group.Wanted, kube.Named(corev1.SchemeGroupVersion.WithKind("Secret"), namespace, name))
	}
	return group
}

func deleteSecretStep(client *kube.Client, subject, namespace, name string) converge.Step {
	return converge.Step{Subject: subject, Name: "delete the Secret " + name, Do: func(ctx context.Context) error {
		if err := client.CoreV1().
			Secrets(namespace).
			Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(
			err,
		) {
			return err
		}
		return nil
	}}
}
