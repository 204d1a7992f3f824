package member

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const probeLimit = 10 * time.Second

// remedy is something to try about a broken hop. A restart of an agent has the name of its Deployment.
type remedy string

const (
	restartAgent      remedy = karmada.Agent
	restartProxyAgent remedy = karmada.ProxyAgent
	restartTunnel     remedy = "tunnel server"
	rebind            remedy = "binding"
	newToken          remedy = "token"
)

// hop is a broken part of the path between Karmada and a member.
type hop struct {
	text, next string
	// remedies are tried in turn.
	remedies []remedy
	// transient is set for what a restart elsewhere also causes, for a moment.
	transient bool
}

func (h *hop) Error() string { return h.text }

// answer is what a request through the proxy gave. Its status is 0 when there was none in time.
type answer struct {
	status    int
	text, uid string
}

// probe reads the member's kube-system as a user of Karmada would.
// /proxy/api would pass without any right in the member.
func (m *Member) probe(ctx context.Context, o Observed, name string) answer {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	config := rest.CopyConfig(o.hub.Client.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: prober}
	client, err := kube.New(config)
	if err != nil {
		return answer{status: -1, text: err.Error()}
	}
	defer client.Close()
	body, err := client.Raw(ctx, karmada.ClustersPath+"/"+name+"/proxy/api/v1/namespaces/"+kube.System)
	if err == nil {
		var namespace corev1.Namespace
		_ = json.Unmarshal([]byte(body), &namespace) // Anything else has no UID.
		return answer{status: http.StatusOK, uid: string(namespace.UID)}
	}
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered && ctx.Err() != nil:
		return answer{}
	case !answered:
		return answer{status: -1, text: karmada.StableCause(err)}
	}
	var status metav1.Status
	if json.Unmarshal([]byte(body), &status) == nil && status.Message != "" {
		body = status.Message
	}
	return answer{status: int(refusal.ErrStatus.Code), text: karmada.StableText(body)}
}

// diagnose names the hop that an answer points to, or is nil for the right answer.
func diagnose(a answer, c clusterSpec) *hop {
	const (
		checkEndpoint = "check api_endpoint, and the firewalls on the way"
		checkTunnel   = "check that the member reaches the tunnel's port on Karmada's address"
	)
	says := func(text string) bool { return strings.Contains(a.text, text) }
	broken := func(text, next string, remedies ...remedy) *hop {
		return &hop{text: "the proxy fails: " + text, next: next, remedies: remedies}
	}
	brokenTunnel := func(text string) *hop { return broken(text, checkTunnel, restartProxyAgent, restartTunnel) }
	tunnel := c.ProxyURL != ""
	switch {
	case a.status == http.StatusOK && a.uid == c.ID:
		return nil
	case a.status == http.StatusOK:
		return broken("another cluster answers at "+c.Endpoint, checkEndpoint)
	case says("should not be empty"):
		return broken("the Cluster has no apiEndpoint", checkEndpoint)
	case says("proxyconnect"):
		return broken("nothing listens at its proxyURL, "+c.ProxyURL, "check proxy-server and its relay", restartTunnel)
	case says("unknown authority"):
		return broken("Karmada lacks the member's CA (secretRef)",
			"check that "+c.Endpoint+" shows the member's own certificate")
	case says("x509"):
		return broken("the member's certificate does not fit "+c.Endpoint,
			"set api_endpoint to a name that it covers, or add this one to it")
	case a.status == http.StatusForbidden && (says("cannot impersonate") || says("clusters/proxy")):
		return broken("the caller is not bound to clusters/proxy",
			"check karmada-controller-manager, which passes bindings on to members", rebind, restartAgent)
	case a.status == http.StatusUnauthorized:
		return broken("the member rejects the impersonator's token",
			"delete the member's Secret "+clusterNamespace+"/"+impersonator)
	case tunnel && says("Bad Gateway"):
		return broken("proxy-agent cannot dial "+c.Endpoint, checkEndpoint, restartProxyAgent)
	case tunnel && says("Internal Server Error"):
		absent := brokenTunnel("no proxy-agent is connected for the host " + hostOf(c.Endpoint))
		absent.transient = true
		return absent
	case tunnel && (a.status == 0 || says("Gateway Timeout")):
		return brokenTunnel("proxy-agent does not answer, or gets no answer from " + c.Endpoint)
	case a.status == 0 || says("dial tcp"):
		return broken(karmada.AggregatedAPIServer+" cannot reach "+c.Endpoint, checkEndpoint+`; or use mode = "tunnel"`)
	case tunnel:
		return brokenTunnel(a.text)
	}
	return broken(a.text, checkEndpoint)
}

// brokenHop makes the real request, and is nil if all is well.
// A Cluster that is not Ready comes first: without karmada-agent, nothing else about a member can be put right.
func (m *Member) brokenHop(ctx context.Context, o Observed, c cluster) *hop {
	proxy := diagnose(m.probe(ctx, o, c.Name), c.Spec)
	switch {
	case meta.IsStatusConditionTrue(c.Status.Conditions, "Ready"):
		return proxy
	case m.spec.Mode != Push:
		return &hop{
			text:     "Karmada does not hear from karmada-agent, or not that the member is ready",
			next:     "check that the member reaches " + m.karmadaURL(o),
			remedies: []remedy{restartAgent, newToken},
		}
	case proxy != nil:
		return proxy
	}
	return &hop{
		text: "karmada-controller-manager does not find it ready",
		next: "see kubectl describe cluster " + m.spec.Name + " in Karmada",
	}
}

// observePath is brokenHop, with a few seconds for proxy-agent to find a server that has been replaced.
func (m *Member) observePath(ctx context.Context, o Observed) *hop {
	const retries = 6
	broken := m.brokenHop(ctx, o, *o.own)
	for range retries {
		if broken == nil || !broken.transient || ctx.Err() != nil {
			break
		}
		time.Sleep(time.Second)
		broken = m.brokenHop(ctx, o, *o.own)
	}
	return broken
}
