// Package member joins a cluster to a Karmada. Start at phases.go.
package member

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Kind is the resource's type.
const Kind = "slipway_karmada_member"

// chartRevision counts the changes to the agents' part of the chart.
const chartRevision = 1

//go:embed all:chart
var chartFiles embed.FS

// Mode is how Karmada and a member reach each other.
type Mode string

// The modes. Tunnel is pull, with the member's API reached through apiserver-network-proxy.
const (
	Push   Mode = "push"
	Pull   Mode = "pull"
	Tunnel Mode = "tunnel"
)

const (
	clusterNamespace = "karmada-cluster"
	impersonator     = "karmada-impersonator"
	// prober may read one object of the member's, through the proxy.
	prober = "slipway:probe"
	// relayURL is where the aggregated API server finds the tunnel: in its own pod.
	relayURL = "http://127.0.0.1:8088"
)

// Annotations: the first is on an account in the member, and the others on the Cluster.
const (
	membershipAnnotation = "slipway/member"
	settingsAnnotation   = "slipway/settings"
	ownerAnnotation      = access.OwnerLabel
)

// Spec is a membership as it is wanted. Its JSON is hashed and stored, so the untagged fields must keep their names.
type Spec struct {
	Name string
	Mode Mode
	// Endpoint is the member's API, and KarmadaEndpoint Karmada's, as the other side reaches it. Both have defaults.
	Endpoint, KarmadaEndpoint string
	Labels                    map[string]string
	Provider, Region          string
	Zones                     []string
	Mirror                    string
	Version                   compat.Version
	// Tunnel is the server of a Karmada that is not Slipway's.
	Tunnel TunnelServer
	// Replicas is how many of each agent run. Zero means as many as the hub has.
	Replicas int `json:",omitempty"`
	// PullSecrets are names in the member.
	PullSecrets []string `json:",omitempty"`
	// Agent is karmada-agent's.
	Agent *karmada.Tuning `json:",omitempty"`

	// InheritsImages has a member with no Mirror or PullSecrets of its own take the hub's.
	InheritsImages         bool          `json:"-"`
	RenewBefore, WaitLimit time.Duration `json:"-"`
	// Abandoned lets a destroy pass over a side that cannot be reached.
	Abandoned bool `json:"-"`
	// DeleteWorkloads has an unjoin delete what Karmada has propagated, but for what holds data.
	DeleteWorkloads bool `json:"-"`
}

// TunnelServer is a proxy-server, and a proxy-agent's way into it.
type TunnelServer struct {
	Address, ProxyURL string
	CA                string   `json:"-"`
	Client            pki.Pair `json:"-"`
}

// digest is a checksum of the settings. It is stored, to tell whether another state declares the same member alike.
func (s Spec) digest() string {
	encoded, _ := json.Marshal(s) // Plain data.
	return chart.Digest(string(encoded))
}

// clusterSpec is the part of a Cluster's spec that is Slipway's.
type clusterSpec struct {
	ID       string   `json:"id"`
	SyncMode string   `json:"syncMode"`
	Endpoint string   `json:"apiEndpoint"`
	ProxyURL string   `json:"proxyURL,omitempty"`
	Provider string   `json:"provider,omitempty"`
	Region   string   `json:"region,omitempty"`
	Zones    []string `json:"zones,omitempty"`
}

type cluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              clusterSpec `json:"spec"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (m *Member) clusterSpec(o Observed) clusterSpec {
	spec := clusterSpec{
		ID:       o.member.UID,
		SyncMode: "Pull",
		Endpoint: m.spec.Endpoint,
		Provider: m.spec.Provider,
		Region:   m.spec.Region,
		Zones:    m.spec.Zones,
	}
	if spec.Endpoint == "" && o.member.Client != nil {
		spec.Endpoint = m.scope.Endpoint(o.member.Client)
	}
	switch m.spec.Mode {
	case Push:
		spec.SyncMode = "Push"
	case Tunnel:
		spec.ProxyURL = cmp.Or(m.spec.Tunnel.ProxyURL, relayURL)
	}
	return spec
}

type tokens struct {
	CA                string `json:"ca"`
	Token             string `json:"token"`
	ImpersonatorToken string `json:"impersonatorToken"`
	Kubeconfig        string `json:"kubeconfig"`
	// PullLogins are the content of the hub's image pull Secrets.
	PullLogins string `json:"pullLogins"`
}

func embeddedChart(context.Context) (*chart.Chart, error) {
	return chart.Embedded("chart/", chartFiles)
}

// membership is stored in the member, to say which Karmada it is in, and under what name.
func (m *Member) membership(o Observed) string { return m.spec.Name + " in " + o.hub.UID }

// render returns the objects of one part of the chart. Each part reads only some of the values.
func (m *Member) render(
	ctx context.Context, part string, o Observed, secret tokens, with extras,
) ([]*unstructured.Unstructured, error) {
	values := chart.Values{
		"part":         part,
		"name":         m.spec.Name,
		"prober":       prober,
		"membership":   m.membership(o),
		"adminGroup":   cmp.Or(m.hubRef, &karmada.Ref{}).AdminGroup,
		"labels":       m.spec.Labels,
		"cluster":      m.clusterSpec(o),
		"secret":       secret,
		"electsLeader": m.podSettings().Replicas > 1,
		"with":         with,
	}
	embedded, err := embeddedChart(ctx)
	if err != nil {
		return nil, err
	}
	return embedded.Objects(chart.ValuesOf(values))
}

func hostOf(endpoint string) string {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

// Classify returns what is refused of a change of settings. For a create, before is the same as after.
func Classify(before, after Spec, hub access.Target) []app.Refusal {
	refuse := func(attribute, summary, detail string, restsOn ...string) []app.Refusal {
		restsOn = append(restsOn, "mode", "tunnel", "agent_version")
		return []app.Refusal{{Attribute: attribute, RestsOn: restsOn, Summary: summary, Detail: detail}}
	}
	ours := karmada.RefOf(hub)
	foreign := ours == nil && hub.KubeconfigPath+hub.Context != ""
	hasTunnelBlock := after.Tunnel.Address != ""
	switch {
	case (before.Mode == Push) != (after.Mode == Push):
		return refuse("mode", "mode cannot change to or from push",
			"That takes an unjoin. Destroy the member, and declare it again.")
	case hasTunnelBlock && (after.Mode != Tunnel || ours != nil):
		return refuse("tunnel", "The tunnel block does not apply",
			"It is for a member in tunnel mode of a Karmada that Slipway did not install.")
	case after.Mode == Tunnel && ours != nil && ours.TunnelPort == 0:
		return refuse("mode", "This Karmada has no tunnel server",
			"Set tunnel = true on the slipway_karmada, or choose push or pull.", "karmada")
	case after.Mode == Tunnel && foreign && !hasTunnelBlock:
		return refuse("mode", "This Karmada has no tunnel server that Slipway knows of",
			"Karmada does not come with one. Run apiserver-network-proxy's proxy-server beside "+
				"karmada-aggregated-apiserver, as the Karmada guide shows, and describe it in a tunnel block; "+
				"or choose push or pull.")
	case after.Mode != Push && foreign && after.Version.IsZero():
		return refuse("agent_version", "Missing required argument",
			"Slipway does not know this Karmada's version. Set agent_version to it.")
	}
	return nil
}

// CheckEndpoint says why the member has no default for its API's URL, or is empty.
// One server of several would do until that server is down.
func CheckEndpoint(spec Spec, member access.Target) string {
	if spec.Endpoint != "" || member.Ref == nil || member.Ref.SharedEndpoint() != "" || len(member.Ref.Servers) < 2 {
		return ""
	}
	const text = "%s has %d control-plane hosts, and Karmada would lose its API whenever one of them, %s, is down. " +
		"Set virtual_ip or control_plane_endpoint on the control plane, " +
		"or set api_endpoint to a load balancer in front of them. " +
		"To depend on that one host anyway, set api_endpoint = %q."
	return fmt.Sprintf(text, spec.Name, len(member.Ref.Servers), member.Ref.Servers[0].Name, member.Ref.InternalURL())
}
