package karmada

import (
	"cmp"
	"embed"
	"encoding/json"
	"net"
	"net/url"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

//go:embed all:member
var memberFiles embed.FS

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
	karmadaAgent     = "karmada-agent"
	proxyAgent       = "proxy-agent"
	impersonator     = "karmada-impersonator"
	clustersPath     = "/apis/cluster.karmada.io/v1alpha1/clusters"
	// prober may read one object of the member's, through the proxy.
	prober = "slipway:probe"
)

// Annotations: the first is on an account in the member, and the others on the Cluster.
const (
	membershipNote = "slipway/member"
	settingsNote   = "slipway/settings"
	ownerNote      = access.OwnerLabel
)

// MemberSpec is a membership as it is wanted.
type MemberSpec struct {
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

	RenewBefore, WaitLimit time.Duration `json:"-"`
	// Applying is unset in a refresh. Abandoned lets a destroy pass over a side that cannot be reached.
	Applying, Abandoned bool `json:"-"`
	// DeleteWorkloads has an unjoin delete what Karmada has propagated, but for what holds data.
	DeleteWorkloads bool `json:"-"`
}

// TunnelServer is a proxy-server, and a proxy-agent's way into it.
type TunnelServer struct {
	Address, ProxyURL string
	CA                string   `json:"-"`
	Client            pki.Pair `json:"-"`
}

// digest is stored, to tell whether another state that declares this member has the same settings.
func (s MemberSpec) digest() string {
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

func (m *Member) clusterSpec(s sides) clusterSpec {
	spec := clusterSpec{
		ID:       s.member.UID,
		SyncMode: "Pull",
		Endpoint: m.spec.Endpoint,
		Provider: m.spec.Provider,
		Region:   m.spec.Region,
		Zones:    m.spec.Zones,
	}
	if spec.Endpoint == "" && s.member.Client != nil {
		spec.Endpoint = m.site.Endpoint(s.member)
	}
	switch m.spec.Mode {
	case Push:
		spec.SyncMode = "Push"
	case Tunnel:
		spec.ProxyURL = cmp.Or(m.spec.Tunnel.ProxyURL, relayURL)
	}
	return spec
}

// memberValues are for every part of the member's chart. Each part reads only its own.
type memberValues struct {
	Part       string            `json:"part"`
	Name       string            `json:"name"`
	Prober     string            `json:"prober"`
	Membership string            `json:"membership"`
	AdminGroup string            `json:"adminGroup"`
	Labels     map[string]string `json:"labels"`
	Cluster    clusterSpec       `json:"cluster"`
	Secret     memberSecrets     `json:"secret"`
}

type memberSecrets struct {
	CA                string `json:"ca"`
	Token             string `json:"token"`
	ImpersonatorToken string `json:"impersonatorToken"`
	Kubeconfig        string `json:"kubeconfig"`
}

func memberChart() (*chart.Chart, error) { return chart.Embedded("member/", memberFiles) }

func (m *Member) membership(s sides) string { return m.spec.Name + " in " + s.karmada.UID }

func (m *Member) render(part string, s sides, secret memberSecrets) ([]*unstructured.Unstructured, error) {
	values := memberValues{
		Part:       part,
		Name:       m.spec.Name,
		Prober:     prober,
		Membership: m.membership(s),
		Labels:     m.spec.Labels,
		Cluster:    m.clusterSpec(s),
		Secret:     secret,
	}
	if ours := m.hub.Karmada; ours != nil {
		values.AdminGroup = ours.AdminGroup
	}
	embedded, err := memberChart()
	if err != nil {
		return nil, err
	}
	return embedded.Objects(chart.ValuesOf(values))
}

// agentValues are compared by digest with those of the deployed revision, so a change to their shape would restart every agent.
func (m *Member) agentValues(s sides, kubeconfig, certificate string) chart.Values {
	wanted := m.clusterSpec(s)
	agent := func(program, credentials string) chart.Values {
		return chart.Values{
			"image":       image(m.spec.Mirror, program, m.spec.Version, compat.Version{}),
			"credentials": chart.Digest(credentials),
		}
	}
	values := chart.Values{
		"part":         "agents",
		"name":         m.spec.Name,
		"endpoint":     wanted.Endpoint,
		"proxyURL":     wanted.ProxyURL,
		"karmadaAgent": agent(karmadaAgent, kubeconfig),
	}
	if m.spec.Mode == Tunnel {
		host, port, _ := net.SplitHostPort(m.spec.Tunnel.Address)
		if ours := m.hub.Karmada; ours != nil {
			host, port = ours.Address, strconv.Itoa(ours.TunnelPort)
		}
		values["proxyAgent"] = chart.Merge(
			agent(proxyAgent, certificate),
			chart.Values{"host": host, "port": port, "identifier": hostOf(wanted.Endpoint)},
		)
	}
	return values
}

func hostOf(endpoint string) string {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}
