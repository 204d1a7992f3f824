package karmada

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// settleLimit is how long a path may take to work once its pods run. Karmada's own thresholds are 30 and 40 seconds.
const settleLimit = 75 * time.Second

const (
	waited         = "wait"
	reconnectTries = 6
)

// comparePath makes the real request. While it fails, each round tries one more remedy, and the last only explains.
func (m *Member) comparePath(ctx context.Context, s sides) (plan converge.Plan) {
	broken := m.brokenHop(ctx, s, *s.own)
	// proxy-agent takes a few seconds to find a server that has been replaced.
	for range reconnectTries {
		if broken != nil && broken.passing && ctx.Err() == nil {
			time.Sleep(time.Second)
			broken = m.brokenHop(ctx, s, *s.own)
		}
	}
	switch {
	case broken != nil:
		plan.Report(converge.Finding{Subject: m.spec.Name, Text: broken.text, Next: broken.next})
	case m.disturbed && m.spec.Mode != Push && !slices.Contains(m.tried, waited):
		// The answer may have come through a pod that is on its way out.
		broken = &hop{}
	default:
		return plan
	}
	step := converge.Step{Subject: m.spec.Name, Name: "reach it through the proxy", Next: broken.next}
	remedies := broken.remedies
	if m.disturbed {
		remedies = append([]string{waited}, remedies...)
	}
	for _, remedy := range remedies {
		name, do := m.remedy(remedy, s)
		if do == nil || slices.Contains(m.tried, remedy) {
			continue
		}
		step.Name, step.Do = name, func(ctx context.Context) error {
			m.tried = append(m.tried, remedy)
			if err := do(ctx); err != nil || remedy == newToken || remedy == rebind {
				return err
			}
			if err := m.awaitAgents(ctx, s); err != nil {
				return err
			}
			_ = m.awaitPath(ctx, s, settleLimit) // The next look judges.
			return nil
		}
		plan.Then(step)
		return plan
	}
	step.Do = func(ctx context.Context) error {
		err := m.awaitPath(ctx, s, 2*probeLimit)
		for _, agent := range m.agentNames() {
			if err != nil {
				err = fmt.Errorf("%w%s", err, s.member.Client.ExplainDeployment(ctx, systemNamespace, agent))
			}
		}
		return err
	}
	plan.Then(step)
	return plan
}

// remedy has no action for what this member lacks.
func (m *Member) remedy(remedy string, s sides) (name string, do func(context.Context) error) {
	switch {
	case remedy == waited:
		// The loop takes a second step of the same name for one without effect.
		return fmt.Sprintf(
			"wait for the path through the proxy (%d)",
			m.round+1,
		), func(context.Context) error { return nil }
	case slices.Contains(m.agentNames(), remedy):
		return "restart " + remedy, func(ctx context.Context) error { return s.member.Client.Restart(ctx, systemNamespace, remedy) }
	case remedy == aggregated && m.hub.Karmada != nil:
		return "restart the tunnel's server, unless it works for others", func(ctx context.Context) error { return m.restartServer(ctx, s) }
	case remedy == newToken:
		return "revoke karmada-agent's token", m.forgetting(
			deleteSecretStep(s.karmada.Client, "", systemNamespace, m.agentAccount()).Do,
		)
	case remedy == rebind:
		// Karmada passes bindings on only when one changes.
		return "bind the caller anew", m.forgetting(func(ctx context.Context) error {
			binding := kube.Named(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "", prober+":"+m.spec.Name)
			return s.karmada.Client.Amend(
				ctx,
				s.karmada.Catalog,
				binding,
				fmt.Sprintf(`{"metadata":{"annotations":{"slipway/touched":"%d"}}}`, time.Now().Unix()),
			)
		})
	}
	return "", nil
}

// forgetting is for a remedy that takes effect only later, and so is worth another wait.
func (m *Member) forgetting(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		m.disturbed, m.tried = true, slices.DeleteFunc(m.tried, func(remedy string) bool { return remedy == waited })
		m.round++
		return do(ctx)
	}
}

// restartServer spares a server that works for another member.
func (m *Member) restartServer(ctx context.Context, s sides) error {
	if slices.ContainsFunc(
		s.others,
		func(c cluster) bool { return c.Spec.ProxyURL == relayURL && m.probe(ctx, s, c.Name).uid != "" },
	) {
		return nil
	}
	outer, err := m.hub.Host().Connect(ctx, m.hub.Connector)
	if err == nil {
		namespace := m.hub.Karmada.Namespace
		err = errors.Join(outer.Restart(ctx, namespace, tunnelGate), outer.Restart(ctx, namespace, aggregated))
	}
	if err != nil {
		return err
	}
	return converge.Await(ctx, m.spec.WaitLimit, func(ctx context.Context) error {
		_, err := s.karmada.Client.Raw(ctx, clustersPath)
		return err
	})
}

func (m *Member) agentNames() []string {
	return map[Mode][]string{Pull: {karmadaAgent}, Tunnel: {karmadaAgent, proxyAgent}}[m.spec.Mode]
}

func (m *Member) awaitAgents(ctx context.Context, s sides) error {
	var agents []*unstructured.Unstructured
	for _, name := range m.agentNames() {
		agents = append(agents, kube.Named(appsv1.SchemeGroupVersion.WithKind("Deployment"), systemNamespace, name))
	}
	return (&kube.Waiter{Limit: m.spec.WaitLimit}).Await(ctx, s.member.Client, s.member.Catalog, agents, false)
}

func (m *Member) awaitPath(ctx context.Context, s sides, limit time.Duration) error {
	return converge.Await(ctx, min(limit, m.spec.WaitLimit), func(ctx context.Context) error {
		live, err := s.karmada.Client.Live(ctx, s.karmada.Catalog, m.object())
		if live == nil {
			return errors.Join(err, errors.New("its Cluster cannot be read"))
		}
		if broken := m.brokenHop(ctx, s, kube.As[cluster](live.Object)); broken != nil {
			return errors.New(broken.text)
		}
		return nil
	})
}
