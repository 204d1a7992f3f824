package member

import (
	"cmp"
	"fmt"
	"net"
	"strconv"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
)

// inheritedPullSecret is the member's copy of the logins in the hub's image pull Secrets.
const inheritedPullSecret = "karmada-image-pull"

// agents is their release. It does not wait: a stuck agent looks ready, and only the request through the proxy tells.
func (m *Member) agents(values chart.Values) release.Spec {
	return release.Spec{
		Name: karmada.Agent, Namespace: karmada.SystemNamespace, Origin: Kind, Values: values,
		Chart: embeddedChart, ChartRevision: chartRevision,
		CreateNamespace: true, WaitLimit: m.spec.WaitLimit, MaxHistory: 5,
	}
}

// agentValues are those of the agents' release.
// They are part of its settings digest, so a change to their shape would restart every agent.
func (m *Member) agentValues(o Observed, kubeconfig, certificate string) chart.Values {
	wanted := m.clusterSpec(o)
	mirror := m.spec.Mirror
	if m.inheritsImages() {
		mirror = m.hubRef.Mirror
	}
	agent := func(program, credentials string) chart.Values {
		return chart.Values{
			"image":       karmada.Image(mirror, program, m.spec.Version, compat.Version{}),
			"credentials": chart.Digest(credentials),
		}
	}
	values := chart.Values{
		"part":         "agents",
		"name":         m.spec.Name,
		"endpoint":     wanted.Endpoint,
		"proxyURL":     wanted.ProxyURL,
		"karmadaAgent": agent(karmada.Agent, kubeconfig),
	}
	if m.spec.Mode == Tunnel {
		host, port, _ := net.SplitHostPort(m.spec.Tunnel.Address)
		if ours := m.hubRef; ours != nil {
			host, port = ours.Address, strconv.Itoa(ours.TunnelPort)
		}
		if m.hubAddresses() != nil {
			host = karmada.TunnelServer
		}
		server := chart.Values{"host": host, "port": port, "identifier": hostOf(wanted.Endpoint)}
		values["proxyAgent"] = chart.Merge(agent(karmada.ProxyAgent, certificate), server)
	}
	return chart.Merge(values, chart.ValuesOf(m.podSettings()))
}

// podSettings are values that are left out while they are not set, so that they restart no agent that lacks them.
type podSettings struct {
	Replicas     int                   `json:"replicas,omitempty"`
	PullSecrets  []string              `json:"pullSecrets,omitempty"`
	HubAddresses []string              `json:"hubAddresses,omitempty"`
	Tuning       *karmada.TuningValues `json:"tuning,omitempty"`
}

func (m *Member) podSettings() podSettings {
	settings := podSettings{PullSecrets: m.spec.PullSecrets, HubAddresses: m.hubAddresses()}
	if replicas := cmp.Or(m.spec.Replicas, cmp.Or(m.hubRef, &karmada.Ref{}).Replicas); replicas > 1 {
		settings.Replicas = replicas
	}
	if m.extras().PullSecret {
		settings.PullSecrets = []string{inheritedPullSecret}
	}
	if m.spec.Agent != nil {
		settings.Tuning = new(m.spec.Agent.Values())
	}
	return settings
}

func (m *Member) inheritsImages() bool {
	return m.spec.InheritsImages && m.hubRef != nil && m.spec.Mirror == "" && len(m.spec.PullSecrets) == 0
}

// hubAddresses is nil unless the agents have several addresses of the hub to try.
//
// Their pods then have each address in /etc/hosts, under two names that the hub's certificates cover.
// Go dials one after the other, so no load balancer is needed.
func (m *Member) hubAddresses() []string {
	if m.hubRef == nil {
		return nil
	}
	return m.hubRef.AgentAddresses(m.hub.Ref)
}

// agentURL is the server in karmada-agent's kubeconfig, for a Karmada at the given URL.
func (m *Member) agentURL(url string) string {
	if m.hubAddresses() == nil || url != m.hubRef.URL() {
		return url
	}
	return fmt.Sprintf("https://%s:%d", karmada.APIServer, m.hubRef.APIPort)
}
