package hub

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// The Secrets of certificates that only an option has.
const (
	// relayCertificate lets an option's pod reach members through the tunnel.
	relayCertificate = "karmada-relay-client"
	// estimatorCaller lets the scheduler and the descheduler ask the estimators.
	estimatorCaller   = "karmada-estimator-caller"
	backupCertificate = "karmada-etcd-backup-client"
)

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

// certificates lists one for each role that the settings have.
func (s Spec) certificates(k secrets) []karmada.Certificate {
	var used []string
	for _, st := range s.wantedStages() {
		used = append(used, s.loadedBy(st)...)
	}
	if s.Descheduler {
		used = append(used, karmada.Estimator, karmada.EstimatorLogin)
	}
	if s.Backups.Schedule != nil {
		used = append(used, backupCertificate)
	}
	isUnused := func(certificate karmada.Certificate) bool { return !slices.Contains(used, certificate.Secret) }
	return slices.DeleteFunc(s.possibleCertificates(k), isUnused)
}

// possibleCertificates also has those of the options that are off.
func (s Spec) possibleCertificates(k secrets) []karmada.Certificate {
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
	tunnel := server(karmada.TunnelServer, karmada.TunnelCA, public...)
	tunnel.Client = s.TunnelPort != 0
	// The API server knows these by their Services inside Karmada.
	extension := func(name string) karmada.Certificate {
		return server(name, "ca", name+"."+karmada.SystemNamespace+".svc")
	}
	// No member can have this name, which is all that the relay admits.
	relayLogin := client(relayCertificate, karmada.TunnelCA)
	relayLogin.CommonName = "slipway:relay"
	// The estimators' names are a wildcard, so they must not come from the CA that clients of the API trust.
	services := "*." + s.Namespace + ".svc"
	estimator := server(karmada.Estimator, "front-proxy-ca", services, services+".cluster.local")
	estimatorLogin := client(karmada.EstimatorLogin, "ca")
	estimatorLogin.CommonName = karmada.Estimator
	all := []karmada.Certificate{
		peer,
		client("karmada-apiserver-etcd-client", "etcd-ca"),
		client(aggregated.name+"-etcd-client", "etcd-ca"),
		server(apiServer.name, "ca", public...),
		client("karmada-front-proxy-client", "front-proxy-ca"),
		extension(aggregated.name),
		server("karmada-webhook", "ca"),
		tunnel,

		extension(search.name),
		client(search.name+"-etcd-client", "etcd-ca"),
		extension(metricsAdapter.name),
		relayLogin,
		estimator,
		estimatorLogin,
		client(estimatorCaller, "front-proxy-ca"),
		client(backupCertificate, "etcd-ca"),
	}
	for _, program := range []string{
		aggregated.name, "karmada-kube-controller-manager", "karmada-scheduler", "karmada-controller-manager",
		"karmada-webhook", search.name, metricsAdapter.name, descheduler.name,
	} {
		all = append(all, client(program+"-client", "ca", "system:masters"))
	}
	return all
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
	if err == nil && h.spec.CA.Cert != "" && ca.NotAfter.Before(in.at.Add(karmada.CertificateLifetime)) {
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

// observeUnusedCertificates finds those of options that are off. In a destroy, it finds all.
func (h *Hub) observeUnusedCertificates(ctx context.Context, o Observed) (apply.Removal, error) {
	group := apply.Group{Subject: h.subject.Name, Name: "its certificates", API: o.API}
	used := secretNames(h.spec.certificates(nil))
	if h.scope.Intent == access.Delete {
		used = nil
	} else {
		group.Name = "the certificates that it no longer uses"
	}
	for _, name := range secretNames(h.spec.possibleCertificates(nil)) {
		if o.secrets[name].Name != "" && !slices.Contains(used, name) {
			group.Wanted = append(group.Wanted, karmada.NamedSecret(h.spec.Namespace, name))
		}
	}
	return apply.ObserveRemoval(ctx, group)
}

func secretNames(certificates []karmada.Certificate) (names []string) {
	for _, certificate := range certificates {
		names = append(names, certificate.Secret)
	}
	return names
}
