package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Format is the version of the Secret that holds the CAs.
const Format = 1

const (
	formatAnnotation = "slipway/format"
	keyNeeded        = "Slipway signs and renews every certificate with it, " +
		"and Karmada's kube-controller-manager signs agents' requests"
)

var authorityNames = []string{"ca", "etcd-ca", "front-proxy-ca", karmada.TunnelCA}

// CheckCA refuses a CA of the user's that cannot sign.
func CheckCA(ca pki.Pair) error {
	if ca.Key == "" {
		return errors.New("the CA's key is missing: " + keyNeeded)
	}
	if _, err := ca.Issue(pki.Request{CommonName: "check", NotBefore: time.Now()}); err != nil {
		return fmt.Errorf("%w; %s", err, keyNeeded)
	}
	return nil
}

func (h *Hub) authoritiesSubject() access.Subject {
	return h.scope.About("Secret " + h.spec.Namespace + "/" + karmada.AuthoritiesSecret)
}

// makesAuthorities is true only in a create: new CAs would lock out every member and every kubeconfig.
func (h *Hub) makesAuthorities(k secrets) bool {
	return h.scope.Intent == access.Create && k[karmada.AuthoritiesSecret].Name == ""
}

// planAuthorities makes the CAs, or says why those that exist cannot be used.
func planAuthorities(in input) (plan converge.Plan) {
	h, k := in.hub, in.secrets
	block := func(text, next string) { plan.Report(h.authoritiesSubject().Blocking(FindingUnusableCAs, text, next)) }
	format, _ := strconv.Atoi(k.annotation(formatAnnotation))
	damaged := slices.ContainsFunc(authorityNames, func(name string) bool {
		return !pki.KeyMatches(k.authority(name).Cert, pki.Redact(k.authority(name).Key))
	})
	const lostCAs = `follow "Lost CAs" in the Karmada guide`
	switch {
	case h.makesAuthorities(k):
		plan.Then(h.subject.Step(StepMakeCAs, "make the CAs", func(ctx context.Context) error {
			return h.spec.makeAuthorities(ctx, in.Client)
		}))
	case format > Format:
		block(fmt.Sprintf("has format %d, and this provider knows only %d", format, Format), "upgrade the provider")
	case damaged:
		const next = "restore it from a backup; or, for new CAs over the same data, " + lostCAs
		block("is missing, or lacks one of its CAs", next)
	case h.spec.CA.Cert != "" && pki.Fingerprint(h.spec.CA.Cert) != pki.Fingerprint(k.authority("ca").Cert):
		block("holds another CA than the one that is declared", "declare that one; or "+lostCAs)
	}
	return plan
}

func (s Spec) makeAuthorities(ctx context.Context, client *kube.Client) error {
	private, public, err := pki.NewSigningKey()
	if err != nil {
		return err
	}
	files := map[string][]byte{"sa.key": []byte(private), "sa.pub": []byte(public)}
	for _, name := range authorityNames {
		pair := s.CA
		if name != "ca" || pair.Cert == "" {
			if pair, err = pki.NewCA("karmada-"+name, pki.ECDSA, time.Now()); err != nil {
				return err
			}
		}
		files[name+".crt"], files[name+".key"] = []byte(pair.Cert), []byte(pair.Key)
	}
	namespace := corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	if err := apply.Namespace(ctx, client, namespace); err != nil {
		return err
	}
	secret := &corev1.Secret{Data: files, ObjectMeta: metav1.ObjectMeta{
		Name: karmada.AuthoritiesSecret,
		Annotations: map[string]string{
			formatAnnotation:           strconv.Itoa(Format),
			etcdchart.LayoutAnnotation: s.Storage.Layout(),
		},
	}}
	// A create fails where an apply would replace the CAs that another run has just made.
	_, err = client.CoreV1().Secrets(s.Namespace).Create(ctx, secret, metav1.CreateOptions{})
	return err
}
