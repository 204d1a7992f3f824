package karmada

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/backing"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Format is the version of the Secret that holds the CAs.
const Format = 1

const (
	formatNote = "slipway/format"
	tunnelCA   = "tunnel-ca"
	keyNeeded  = "Slipway signs and renews every certificate with it, and Karmada's kube-controller-manager signs agents' requests"
)

var authorityNames = []string{"ca", "etcd-ca", "front-proxy-ca", tunnelCA}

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

// keyring is the Secrets of a control plane's namespace, by name.
type keyring map[string]*corev1.Secret

func readKeyring(ctx context.Context, client *kube.Client, namespace string) (keyring, error) {
	secrets, err := client.Secrets(ctx, namespace, metav1.ListOptions{FieldSelector: "type=Opaque"})
	if err != nil {
		return nil, err
	}
	keys := keyring{}
	for _, secret := range secrets {
		keys[secret.Name] = &secret
	}
	return keys, nil
}

func (k keyring) file(secret, name string) string {
	if k[secret] == nil {
		return ""
	}
	return string(k[secret].Data[name])
}

func (k keyring) note(name string) string {
	if k[access.KarmadaAuthorities] == nil {
		return ""
	}
	return k[access.KarmadaAuthorities].Annotations[name]
}

func (k keyring) authority(name string) pki.Pair {
	return pki.Pair{
		Cert: k.file(access.KarmadaAuthorities, name+".crt"),
		Key:  k.file(access.KarmadaAuthorities, name+".key"),
	}
}

func (k keyring) digest(leaves []string) string {
	var certificates []string
	for _, name := range leaves {
		certificates = append(certificates, k.file(name, corev1.TLSCertKey))
	}
	return chart.Digest(certificates...)
}

// leaves lists a certificate for each role.
func (s Spec) leaves(k keyring) []leaf {
	ca, etcdCA := k.authority("ca"), k.authority("etcd-ca")
	server := func(name string, signer pki.Pair, names ...string) leaf {
		return leaf{
			name,
			signer,
			pki.Request{
				CommonName: name,
				Server:     true,
				OnlyNames:  true,
				Names:      append(names, name, name+"."+s.Namespace+".svc"),
			},
		}
	}
	client := func(name string, signer pki.Pair, groups ...string) leaf {
		return leaf{name, signer, pki.Request{CommonName: name, Client: true, Groups: groups}}
	}
	etcd := server("karmada-etcd", etcdCA, "*.karmada-etcd."+s.Namespace+".svc")
	etcd.Client = true
	public := append(slices.Clone(s.ExtraNames), s.Address)
	// The gate shows this one to agents, and logs in to proxy-server with it.
	tunnel := server("karmada-proxy-server", k.authority(tunnelCA), slices.Clone(public)...)
	tunnel.Client = s.TunnelPort != 0
	all := []leaf{
		etcd,
		client("karmada-apiserver-etcd-client", etcdCA),
		client(aggregated+"-etcd-client", etcdCA),
		server(
			access.KarmadaAPIServer,
			ca,
			public...),
		client("karmada-front-proxy-client", k.authority("front-proxy-ca")),
		// The API server knows it by its Service inside Karmada.
		server(aggregated, ca, aggregated+"."+systemNamespace+".svc"),
		server("karmada-webhook", ca),
		tunnel,
	}
	for _, program := range []string{aggregated, "karmada-kube-controller-manager", "karmada-scheduler", "karmada-controller-manager", "karmada-webhook"} {
		all = append(all, client(program+"-client", ca, "system:masters"))
	}
	return all
}

// compareKeys makes CAs only in a create: new ones would lock out every member and every kubeconfig.
func (h *Hub) compareKeys(client *kube.Client, k keyring, now time.Time) (plan converge.Plan) {
	const restore = "restore it from a backup; or, for new CAs over the same data, follow \"Lost CAs\" in the Karmada guide"
	title := "Secret " + h.spec.Namespace + "/" + access.KarmadaAuthorities
	format, _ := strconv.Atoi(k.note(formatNote))
	damaged := slices.ContainsFunc(authorityNames, func(name string) bool {
		return !pki.KeyMatches(k.authority(name).Cert, pki.Redact(k.authority(name).Key))
	})
	switch {
	case k[access.KarmadaAuthorities] == nil && h.site.Intent == access.Create:
		plan.Then(
			converge.Step{
				Subject: h.title(),
				Name:    "make the CAs",
				Do:      func(ctx context.Context) error { return h.spec.makeAuthorities(ctx, client) },
			},
		)
	case format > Format:
		plan.Report(
			h.site.Obstacle(
				title,
				fmt.Sprintf("has format %d, and this provider knows only %d", format, Format),
				"upgrade the provider",
			),
		)
	case damaged:
		plan.Report(h.site.Obstacle(title, "is missing, or lacks one of its CAs", restore))
	case h.spec.CA.Cert != "" && pki.Fingerprint(h.spec.CA.Cert) != pki.Fingerprint(k.authority("ca").Cert):
		plan.Report(
			h.site.Obstacle(
				title,
				"holds another CA than the one that is declared",
				"declare that one; or follow \"Lost CAs\" in the Karmada guide",
			),
		)
	default:
		var due []converge.Step
		for _, l := range h.spec.leaves(k) {
			if fault := l.fault(k[l.secret], now, h.spec.RenewBefore); fault != "" {
				plan.Drift("certificate "+l.secret, "%s", fault)
				due = append(
					due,
					converge.Step{
						Subject: l.secret,
						Name:    "issue the certificate",
						Do:      func(ctx context.Context) error { return l.issue(ctx, client, h.spec.Namespace) },
					},
				)
			}
		}
		plan.Then(due...)
		if ca, err := pki.ParseCert(k.authority("ca").Cert); err == nil && ca.NotAfter.Before(now.Add(leafLifetime)) {
			plan.Report(
				converge.Finding{
					Subject:  title,
					Severity: converge.Warning,
					Text:     "its CA ends on " + ca.NotAfter.Format(time.DateOnly),
				},
			)
		}
	}
	return plan
}

func (s Spec) makeAuthorities(ctx context.Context, client *kube.Client) error {
	private, public, err := pki.NewSigningKey()
	if err != nil {
		return err
	}
	files := map[string]string{"sa.key": private, "sa.pub": public}
	for _, name := range authorityNames {
		pair := s.CA
		if name != "ca" || pair.Cert == "" {
			if pair, err = pki.NewCA("karmada-"+name, pki.ECDSA, time.Now()); err != nil {
				return err
			}
		}
		files[name+".crt"], files[name+".key"] = pair.Cert, pair.Key
	}
	_, err = client.CoreV1().
		Namespaces().
		Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	_, err = client.CoreV1().
		Secrets(s.Namespace).
		Create(ctx, &corev1.Secret{StringData: files, ObjectMeta: metav1.ObjectMeta{
			Name:        access.KarmadaAuthorities,
			Annotations: map[string]string{formatNote: strconv.Itoa(Format), backing.LayoutNote: s.Backing.Layout()},
		}}, metav1.CreateOptions{})
	return err
}
