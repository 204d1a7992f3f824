package member

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// The parts of the chart that are in no release.
const (
	accountsPart     = "accounts"
	registrationPart = "registration"
	credentialsPart  = "credentials"
)

// group returns one part of the member's chart, in the API that it belongs in.
func (m *Member) group(ctx context.Context, part string, o Observed, secret tokens) (apply.Group, error) {
	group := apply.Group{Subject: m.spec.Name, Name: "its " + part, API: o.member.API}
	if part == registrationPart {
		group.API = o.hub.API
		// Taints are the operator's and Karmada's, as a Node's cordon is.
		group.Ignored = []string{"spec.taints", "spec.resourceModels", "spec.proxyHeader"}
	}
	var err error
	group.Wanted, err = m.render(ctx, part, o, secret, m.extras())
	return group, err
}

// observeJoin observes each part whose tokens exist.
func (m *Member) observeJoin(ctx context.Context, o *Observed) error {
	secret, err := m.readTokens(ctx, *o)
	if err != nil {
		return err
	}
	observe := func(part string) (apply.ObservedGroup, error) {
		group, err := m.group(ctx, part, *o, secret)
		if err != nil {
			return apply.ObservedGroup{}, err
		}
		return group.Observe(ctx)
	}
	if o.accounts, err = observe(accountsPart); err != nil {
		return err
	}
	if secret.Token != "" && secret.ImpersonatorToken != "" {
		o.registration, err = observe(registrationPart)
	}
	if m.extras().PullSecret {
		secret.PullLogins, o.pullSecretsErr = m.readPullLogins(ctx)
	}
	if err == nil && secret.Kubeconfig != "" && o.pullSecretsErr == nil {
		o.credentials, err = observe(credentialsPart)
	}
	if err == nil {
		err = m.observeExtras(ctx, o)
	}
	if err != nil || m.spec.Mode == Push {
		return err
	}
	if o.certificate, err = m.observeCertificate(ctx, *o); err != nil {
		return err
	}
	pair, _ := karmada.StoredIn(o.certificate.live)
	values := m.agentValues(*o, secret.Kubeconfig, pair.Cert)
	o.agents, err = m.releases.Observe(ctx, m.scope, o.member, m.agents(values))
	return err
}

func (m *Member) readTokens(ctx context.Context, o Observed) (tokens, error) {
	full, err := app.ReadLogin(ctx, o.member.Client, clusterNamespace, "karmada-"+m.spec.Name)
	if err != nil {
		return tokens{}, err
	}
	proxy, err := app.ReadLogin(ctx, o.member.Client, clusterNamespace, impersonator)
	found := tokens{CA: full.CA, Token: full.Token, ImpersonatorToken: proxy.Token}
	if err != nil || m.spec.Mode == Push {
		return found, err
	}
	agent, err := app.ReadLogin(ctx, o.hub.Client, karmada.SystemNamespace, m.agentAccount())
	if agent.Token != "" {
		found.Kubeconfig = agent.Kubeconfig(m.agentURL(m.karmadaURL(o)))
	}
	return found, err
}

func (m *Member) agentAccount() string { return karmada.Agent + "-" + m.spec.Name }
