package karmada

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const probeLimit = 10 * time.Second

// Remedies that are not a program's restart.
const (
	rebind   = "binding"
	newToken = "token"
)

// hop is a broken part of the path between Karmada and a member.
type hop struct {
	text, next string
	// remedies are tried in turn.
	remedies []string
	// passing is set for what a restart elsewhere also causes, for a moment.
	passing bool
}

// answer is what a request through the proxy gave. Its status is 0 when there was none in time.
type answer struct {
	status    int
	text, uid string
}

// probe reads the member's kube-system as a user of Karmada would. /proxy/api would pass without any right in the member.
func (m *Member) probe(ctx context.Context, s sides, name string) answer {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	config := rest.CopyConfig(s.karmada.Client.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: prober}
	client, err := kube.New(config)
	if err != nil {
		return answer{status: -1, text: err.Error()}
	}
	defer client.Close()
	body, err := client.Raw(ctx, clustersPath+"/"+name+"/proxy/api/v1/namespaces/"+kube.System)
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
		return answer{status: -1, text: steadyCause(err)}
	}
	var status metav1.Status
	if json.Unmarshal([]byte(body), &status) == nil && status.Message != "" {
		body = status.Message
	}
	return answer{status: int(refusal.ErrStatus.Code), text: steady(body)}
}

// diagnose names the hop that an answer points to, or is nil for the right answer.
func diagnose(a answer, c clusterSpec) *hop {
	says := func(text string) bool { return strings.Contains(a.text, text) }
	tunnel := c.ProxyURL != ""
	broken := func(next string, remedies []string, format string, args ...any) *hop {
		return &hop{text: "the proxy fails: " + fmt.Sprintf(format, args...), next: next, remedies: remedies}
	}
	const checkEndpoint, checkTunnel = "check api_endpoint, and the firewalls on the way", "check that the member reaches the tunnel's port on Karmada's address"
	switch {
	case a.status == http.StatusOK && a.uid == c.ID:
		return nil
	case a.status == http.StatusOK:
		return broken(checkEndpoint, nil, "another cluster answers at %s", c.Endpoint)
	case says("should not be empty"):
		return broken(checkEndpoint, nil, "the Cluster has no apiEndpoint")
	case says("proxyconnect"):
		return broken(
			"check proxy-server and its relay",
			[]string{aggregated},
			"nothing listens at its proxyURL, %s",
			c.ProxyURL,
		)
	case says("unknown authority"):
		return broken(
			"check that "+c.Endpoint+" shows the member's own certificate",
			nil,
			"Karmada lacks the member's CA (secretRef)",
		)
	case says("x509"):
		return broken(
			"set api_endpoint to a name that it covers, or add this one to it",
			nil,
			"the member's certificate does not fit %s",
			c.Endpoint,
		)
	case a.status == http.StatusForbidden && (says("cannot impersonate") || says("clusters/proxy")):
		return broken(
			"check karmada-controller-manager, which passes bindings on to members",
			[]string{rebind, karmadaAgent},
			"the caller is not bound to clusters/proxy",
		)
	case a.status == http.StatusUnauthorized:
		return broken(
			"delete the member's Secret "+clusterNamespace+"/"+impersonator,
			nil,
			"the member rejects the impersonator's token",
		)
	case tunnel && says("Bad Gateway"):
		return broken(checkEndpoint, []string{proxyAgent}, "proxy-agent cannot dial %s", c.Endpoint)
	case tunnel && says("Internal Server Error"):
		absent := broken(
			checkTunnel,
			[]string{proxyAgent, aggregated},
			"no proxy-agent is connected for the host %s",
			hostOf(c.Endpoint),
		)
		absent.passing = true
		return absent
	case tunnel && (a.status == 0 || says("Gateway Timeout")):
		return broken(
			checkTunnel,
			[]string{proxyAgent, aggregated},
			"proxy-agent does not answer, or gets no answer from %s",
			c.Endpoint,
		)
	case a.status == 0 || says("dial tcp"):
		return broken(checkEndpoint+`; or use mode = "tunnel"`, nil, "%s cannot reach %s", aggregated, c.Endpoint)
	case tunnel:
		return broken(checkTunnel, []string{proxyAgent, aggregated}, "%s", a.text)
	}
	return broken(checkEndpoint, nil, "%s", a.text)
}

// brokenHop asks Karmada first, since without its agent nothing else about a member can be put right.
func (m *Member) brokenHop(ctx context.Context, s sides, c cluster) *hop {
	proxy := diagnose(m.probe(ctx, s, c.Name), c.Spec)
	switch {
	case meta.IsStatusConditionTrue(c.Status.Conditions, "Ready"):
		return proxy
	case m.spec.Mode != Push:
		return &hop{
			text:     "Karmada does not hear from karmada-agent, or not that the member is ready",
			next:     "check that the member reaches " + m.karmadaURL(s),
			remedies: []string{karmadaAgent, newToken},
		}
	case proxy != nil:
		return proxy
	}
	return &hop{
		text: "karmada-controller-manager does not find it ready",
		next: "see kubectl describe cluster " + m.spec.Name + " in Karmada",
	}
}

var changingParts = regexp.MustCompile(`[\d.]+:\d+->`)

// steady leaves out of a message what changes from plan to plan.
func steady(text string) string {
	const longest = 300
	text = strings.Join(strings.Fields(changingParts.ReplaceAllString(text, "")), " ")
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

func steadyCause(err error) string { return steady(kube.Cause(err)) }
