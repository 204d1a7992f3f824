package member

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ready"
)

// settleLimit is how long a path may take to work once its pods run. Karmada's own thresholds are 30 and 40 seconds.
const settleLimit = 75 * time.Second

// ladder gets the path through the proxy working.
func (m *Member) ladder(o Observed) app.Ladder {
	return app.Ladder{
		Check:     func(ctx context.Context) error { return m.checkPath(ctx, o) },
		Remedies:  func(cause error) []app.Remedy { return m.remedies(o, cause) },
		AwaitPods: func(ctx context.Context) error { return m.awaitAgents(ctx, o) },
		Explain: func(ctx context.Context) (text string) {
			for _, agent := range m.agentNames() {
				text += o.member.Client.ExplainDeployment(ctx, karmada.SystemNamespace, agent)
			}
			return text
		},
		Limit: min(settleLimit, m.spec.WaitLimit),
	}
}

func (m *Member) checkPath(ctx context.Context, o Observed) error {
	live, err := o.hub.Get(ctx, m.object())
	if live == nil {
		return errors.Join(err, errors.New("its Cluster cannot be read"))
	}
	if broken := m.brokenHop(ctx, o, kube.As[cluster](live.Object)); broken != nil {
		return broken
	}
	return nil
}

// remedies returns those of a broken hop that apply to this member.
func (m *Member) remedies(o Observed, cause error) (remedies []app.Remedy) {
	broken, isHop := errors.AsType[*hop](cause)
	if !isHop {
		return nil
	}
	add := func(name string, do func(context.Context, Observed) error, impacts ...converge.Impact) {
		try := func(ctx context.Context) error { return do(ctx, o) }
		remedies = append(remedies, app.Remedy{Name: name, Do: try, Impact: impacts})
	}
	for _, remedy := range broken.remedies {
		switch {
		case slices.Contains(m.agentNames(), string(remedy)):
			remedies = append(remedies, app.Restart(o.member.Client, karmada.SystemNamespace, string(remedy)))
		case remedy == restartTunnel && m.hubRef != nil:
			impacts := slices.Concat(app.RestartImpact(m.hubRef.Namespace, karmada.TunnelGate),
				app.RestartImpact(m.hubRef.Namespace, karmada.AggregatedAPIServer))
			add("restart the tunnel's server, unless it works for others", m.restartTunnelServer, impacts...)
		case remedy == newToken:
			token := kube.Title(karmada.NamedSecret(karmada.SystemNamespace, m.agentAccount()))
			replaced := converge.Impact{Kind: converge.Replace, Object: token}
			impacts := append(o.agents.RollImpact(karmada.Agent), replaced)
			add("revoke karmada-agent's token", m.replaceAgentToken, impacts...)
		case remedy == rebind:
			touched := converge.Impact{Kind: converge.Update, Object: kube.Title(m.proberBinding())}
			add("bind the caller anew", m.touchBinding, touched)
		}
	}
	return remedies
}

// touchBinding changes the prober's binding, since Karmada passes bindings on only when one changes.
func (m *Member) touchBinding(ctx context.Context, o Observed) error {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	touched := apply.Metadata{Annotations: map[string]*string{"slipway/touched": &now}}
	return apply.SetMetadata(ctx, o.hub.API, m.proberBinding(), touched)
}

func (m *Member) proberBinding() *unstructured.Unstructured {
	return kube.Named(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "", prober+":"+m.spec.Name)
}

// replaceAgentToken deletes the token, and then runs the join again, which makes a new one and hands it to the agent.
func (m *Member) replaceAgentToken(ctx context.Context, o Observed) error {
	if err := deleteSecret(ctx, o.hub.API, m.agentAccount()); err != nil {
		return err
	}
	_, _, err := converge.Run(ctx, joinOnly{m}, converge.Options{Name: m.spec.Name})
	return err
}

// joinOnly is a member whose path is neither observed nor proved.
type joinOnly struct{ *Member }

func (j joinOnly) Observe(ctx context.Context) (Observed, error) { return j.observeObjects(ctx) }

func (joinOnly) Prove(context.Context, Observed, []string) error { return nil }

// restartTunnelServer restarts the gate and the aggregated API server, unless they work for another member.
func (m *Member) restartTunnelServer(ctx context.Context, o Observed) error {
	works := func(c cluster) bool { return c.Spec.ProxyURL == relayURL && m.probe(ctx, o, c.Name).uid != "" }
	if slices.ContainsFunc(o.others, works) {
		return nil
	}
	outer, err := m.connectOuter(ctx)
	if err != nil {
		return err
	}
	gateErr := outer.Restart(ctx, m.hubRef.Namespace, karmada.TunnelGate)
	if err := errors.Join(gateErr, outer.Restart(ctx, m.hubRef.Namespace, karmada.AggregatedAPIServer)); err != nil {
		return err
	}
	return converge.Await(ctx, m.spec.WaitLimit, func(ctx context.Context) error {
		_, err := o.hub.Client.Raw(ctx, karmada.ClustersPath)
		return err
	})
}

func (m *Member) agentNames() []string {
	return map[Mode][]string{Pull: {karmada.Agent}, Tunnel: {karmada.Agent, karmada.ProxyAgent}}[m.spec.Mode]
}

func (m *Member) awaitAgents(ctx context.Context, o Observed) error {
	var agents []*unstructured.Unstructured
	for _, name := range m.agentNames() {
		kind := appsv1.SchemeGroupVersion.WithKind("Deployment")
		agents = append(agents, kube.Named(kind, karmada.SystemNamespace, name))
	}
	return (&ready.Waiter{Limit: m.spec.WaitLimit}).Await(ctx, o.member.API, agents, false)
}
