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
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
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

// secrets are the Secrets of a control plane's namespace, by name. One that is missing has no name.
type secrets map[string]corev1.Secret

func readSecrets(ctx context.Context, client *kube.Client, namespace string) (secrets, error) {
	opaque := metav1.ListOptions{FieldSelector: "type=Opaque"}
	listed, err := kube.List[corev1.Secret](ctx, client.CoreV1().Secrets(namespace).List, opaque)
	keys := secrets{}
	for _, secret := range listed {
		keys[secret.Name] = secret
	}
	return keys, err
}

func (k secrets) annotation(name string) string {
	return k[karmada.AuthoritiesSecret].Annotations[name]
}

func (k secrets) authority(name string) pki.Pair {
	return karmada.AuthorityIn(k[karmada.AuthoritiesSecret], name)
}

func (k secrets) digest(names []string) string {
	var certificates []string
	for _, name := range names {
		certificates = append(certificates, string(k[name].Data[corev1.TLSCertKey]))
	}
	return chart.Digest(certificates...)
}

// certificates lists one for each role.
func (s Spec) certificates(k secrets) []karmada.Certificate {
	server := func(name, authority string, names ...string) karmada.Certificate {
		names = slices.Concat(names, []string{name, name + "." + s.Namespace + ".svc"})
		request := pki.Request{CommonName: name, Server: true, OnlyNames: true, Names: names}
		return karmada.Certificate{Secret: name, Signer: k.authority(authority), Request: request}
	}
	client := func(name, authority string, groups ...string) karmada.Certificate {
		request := pki.Request{CommonName: name, Client: true, Groups: groups}
		return karmada.Certificate{Secret: name, Signer: k.authority(authority), Request: request}
	}
	peer := server(etcd.name, "etcd-ca", "*.karmada-etcd."+s.Namespace+".svc")
	peer.Client = true
	public := append(slices.Clone(s.ExtraNames), s.Address)
	// The gate shows this one to agents, and logs in to proxy-server with it.
	tunnel := server("karmada-proxy-server", karmada.TunnelCA, public...)
	tunnel.Client = s.TunnelPort != 0
	all := []karmada.Certificate{
		peer,
		client("karmada-apiserver-etcd-client", "etcd-ca"),
		client(aggregated.name+"-etcd-client", "etcd-ca"),
		server(apiServer.name, "ca", public...),
		client("karmada-front-proxy-client", "front-proxy-ca"),
		// The API server knows it by its Service inside Karmada.
		server(aggregated.name, "ca", aggregated.name+"."+karmada.SystemNamespace+".svc"),
		server("karmada-webhook", "ca"),
		tunnel,
	}
	for _, program := range []string{
		aggregated.name, "karmada-kube-controller-manager", "karmada-scheduler", "karmada-controller-manager",
		"karmada-webhook",
	} {
		all = append(all, client(program+"-client", "ca", "system:masters"))
	}
	return all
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

func planCertificates(in input) (plan converge.Plan) {
	h := in.hub
	var due []converge.Step
	for _, certificate := range h.spec.certificates(in.secrets) {
		name := certificate.Secret
		if fault := certificate.Fault(new(in.secrets[name]), in.at, h.spec.RenewBefore); fault != "" {
			issue := func(ctx context.Context) error { return certificate.Issue(ctx, in.API, h.spec.Namespace) }
			plan.Report(h.scope.About("certificate "+name).Drift(karmada.FindingCertificate, fault))
			step := h.scope.About(name).Step(karmada.StepIssueCertificate, "issue the certificate", issue)
			due = append(due, step.WithImpact(in.issueImpact(name)...))
		}
	}
	plan.Then(due...)
	ca, err := pki.ParseCert(in.secrets.authority("ca").Cert)
	if err == nil && ca.NotAfter.Before(in.at.Add(karmada.CertificateLifetime)) {
		text := "its CA ends on " + ca.NotAfter.Format(time.DateOnly)
		plan.Report(h.authoritiesSubject().Warning(app.FindingExpiring, text, ""))
	}
	return plan
}

// planRevocationList makes the list, without which the tunnel's gate does not start.
func planRevocationList(in input) (plan converge.Plan) {
	h := in.hub
	if h.spec.TunnelPort == 0 || in.secrets[karmada.RevokedSecret].Name != "" {
		return plan
	}
	secret := h.scope.About("Secret " + h.spec.Namespace + "/" + karmada.RevokedSecret)
	plan.Report(secret.Drift(apply.FindingMissing, "is missing"))
	create := func(ctx context.Context) error { return h.spec.MakeRevocationList(ctx, in.Client) }
	step := h.subject.Step(StepMakeRevocationList, "make the list of revoked tunnel certificates", create)
	plan.Then(step.WithImpact(converge.Impact{Kind: converge.Create, Object: secret.Name}))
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
