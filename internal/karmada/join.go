package karmada

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// join lists the parts in the order in which they are made. Each is made of what the one before it has given.
func (m *Member) join(ctx context.Context, s sides, parts *converge.Parts) error {
	secret, err := m.readSecrets(ctx, s)
	if err != nil {
		return err
	}
	for _, part := range []struct {
		name string
		due  bool
	}{{"accounts", true}, {"registration", secret.Token != "" && secret.ImpersonatorToken != ""}, {"credentials", secret.Kubeconfig != ""}} {
		if !part.due {
			continue
		}
		group, err := m.group(part.name, s, secret)
		if err != nil {
			return err
		}
		plan, err := group.Keep(ctx)
		if err != nil {
			return err
		}
		if part.name == "registration" && m.site.Intent == access.Edit && !m.rewritten {
			plan.Otherwise(
				converge.Step{Subject: m.spec.Name, Name: "write its Cluster", Do: func(ctx context.Context) error {
					m.rewritten = true
					return group.Write(
						ctx,
						group.Wanted[slices.IndexFunc(group.Wanted, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Cluster" })],
					)
				}},
			)
		}
		parts.Add(plan)
	}
	if m.spec.Mode == Push {
		return nil
	}
	certificate, err := objects.Secret(ctx, s.member.Client, systemNamespace, proxyAgent)
	if err != nil {
		return err
	}
	parts.Add(m.compareCertificate(ctx, s, certificate))
	agents, _, err := m.releases.Look(
		ctx,
		m.site,
		s.member,
		m.agents(m.agentValues(s, secret.Kubeconfig, string(certificate.Data[corev1.TLSCertKey]))),
	)
	*parts = append(*parts, agents)
	return err
}

func (m *Member) readSecrets(ctx context.Context, s sides) (secret memberSecrets, err error) {
	full, err := objects.ReadLogin(ctx, s.member.Client, clusterNamespace, "karmada-"+m.spec.Name)
	if err != nil {
		return secret, err
	}
	proxy, err := objects.ReadLogin(ctx, s.member.Client, clusterNamespace, impersonator)
	if secret = (memberSecrets{CA: full.CA, Token: full.Token, ImpersonatorToken: proxy.Token}); err != nil ||
		m.spec.Mode == Push {
		return secret, err
	}
	agent, err := objects.ReadLogin(ctx, s.karmada.Client, systemNamespace, m.agentAccount())
	if agent.Token != "" {
		secret.Kubeconfig = agent.Kubeconfig(m.karmadaURL(s))
	}
	return secret, err
}

func (m *Member) agentAccount() string { return karmadaAgent + "-" + m.spec.Name }

// agents does not wait: a stuck agent looks ready, and only the request through the proxy tells.
func (m *Member) agents(values chart.Values) release.Spec {
	spec := release.Spec{
		Name:            karmadaAgent,
		Namespace:       systemNamespace,
		Origin:          MemberKind,
		Values:          values,
		CreateNamespace: true,
		WaitLimit:       m.spec.WaitLimit,
		MaxHistory:      5,
	}
	if m.spec.Applying {
		spec.Inputs = &release.Inputs{Chart: func(context.Context) (*chart.Chart, error) { return memberChart() }}
	}
	return spec
}

// tunnelLeaf is the certificate that proxy-agent should have of a hub of Slipway's.
func (m *Member) tunnelLeaf(ctx context.Context) (leaf, error) {
	outer, err := m.hub.Host().Connect(ctx, m.hub.Connector)
	if err != nil {
		return leaf{}, err
	}
	signer, err := m.hub.Karmada.Authority(ctx, outer, tunnelCA)
	if err != nil {
		return leaf{}, err
	}
	revoked, err := readRevoked(ctx, outer, m.hub.Karmada.Namespace)
	request := pki.Request{CommonName: tunnelName(m.spec.Name, revoked), Client: true}
	return leaf{secret: proxyAgent, signer: signer, Request: request}, err
}

// compareCertificate keeps proxy-agent's: from our hub's tunnel CA, or as the user's files have it.
func (m *Member) compareCertificate(ctx context.Context, s sides, live *corev1.Secret) (plan converge.Plan) {
	client, given := s.member.Client, m.spec.Tunnel
	store := func(fault string, do func(context.Context) error) {
		if fault != "" {
			plan.Drift(m.spec.Name, "proxy-agent's certificate %s", fault)
			plan.Then(converge.Step{Subject: m.spec.Name, Name: "give proxy-agent its certificate", Do: do})
		}
	}
	switch {
	case m.spec.Mode != Tunnel && live.Name != "":
		plan.Then(converge.Step{Subject: m.spec.Name, Name: "revoke its tunnel certificate", Do: m.revokeTunnel})
		plan.Then(deleteSecretStep(client, m.spec.Name, systemNamespace, proxyAgent))
	case m.spec.Mode != Tunnel:
	case m.hub.Karmada != nil:
		l, err := m.tunnelLeaf(ctx)
		if err != nil {
			plan.Report(m.site.Obstacle(m.spec.Name, err.Error(), "repair Karmada first"))
			break
		}
		store(
			l.fault(live, time.Now(), m.spec.RenewBefore),
			func(ctx context.Context) error { return l.issue(ctx, client, systemNamespace) },
		)
	case given.CA == "":
		// A refresh, and the files have moved. The plan will say so.
	case given.Client != pki.Pair{Cert: string(live.Data[corev1.TLSCertKey]), Key: string(live.Data[corev1.TLSPrivateKeyKey])} || given.CA != string(live.Data[caFile]):
		store("differs from its files", func(ctx context.Context) error {
			return storeLeaf(ctx, client, systemNamespace, proxyAgent, given.Client, given.CA)
		})
	}
	return plan
}
