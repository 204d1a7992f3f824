// Package karmada is what a Karmada control plane (hub) and its members (member) share:
// the way into its API, its images, and its certificates.
package karmada

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// The names of Karmada's programs and objects.
const (
	// SystemNamespace is where Karmada itself expects its things, in its own API and in members.
	SystemNamespace = "karmada-system"

	APIServer           = "karmada-apiserver"
	AggregatedAPIServer = "karmada-aggregated-apiserver"
	Agent               = "karmada-agent"
	ProxyAgent          = "proxy-agent"

	// AuthoritiesSecret holds the CAs of a hub. TunnelCA is one of them.
	AuthoritiesSecret = "karmada-authorities"
	TunnelCA          = "tunnel-ca"

	// ClustersPath is where the aggregated API server lists the members.
	ClustersPath = "/apis/cluster.karmada.io/v1alpha1/clusters"
)

// Image names the image of a program. Its versions are part of stored settings, so a change restarts what runs it.
func Image(mirror, program string, karmada, kubernetes compat.Version) string {
	upstream := "docker.io/karmada/" + program + ":" + karmada.Tag()
	switch program {
	case "etcd":
		upstream = etcdchart.DefaultImage
	case "haproxy":
		upstream = "docker.io/library/haproxy:3.2-alpine"
	case "kube-apiserver", "kube-controller-manager":
		upstream = "registry.k8s.io/" + program + ":" + kubernetes.Tag()
	case "proxy-server", "proxy-agent":
		upstream = "registry.k8s.io/kas-network-proxy/" + program + ":v0.36.0"
	}
	if mirror == "" {
		return upstream
	}
	return mirror + "/" + path.Base(upstream)
}

var sourcePort = regexp.MustCompile(`[\d.]+:\d+->`)

// StableText shortens a message, and leaves out what changes from plan to plan.
func StableText(text string) string {
	const longest = 300
	text = strings.Join(strings.Fields(sourcePort.ReplaceAllString(text, "")), " ")
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

// StableCause is the StableText of an error's cause.
func StableCause(err error) string { return StableText(kube.Cause(err)) }

// Ref describes a hub that Slipway runs in a cluster. It is the access.NestedAPI of Karmada's own API.
type Ref struct {
	Namespace, Address, AdminGroup string
	Version                        compat.Version
	// TunnelPort is 0 when the tunnel's server is off.
	APIPort, TunnelPort int
}

// RefOf returns the hub that the target leads to, or nil if that is not one of Slipway's.
func RefOf(target access.Target) *Ref {
	if ref, ok := target.Nested.(Ref); ok {
		return &ref
	}
	return nil
}

// URL is where people and members reach its API.
func (r Ref) URL() string {
	return "https://" + net.JoinHostPort(r.Address, strconv.Itoa(r.APIPort))
}

// Authority reads one of its CAs, with the key, from the cluster that it runs in.
func (r Ref) Authority(ctx context.Context, outer *kube.Client, name string) (pki.Pair, error) {
	secret, err := outer.CoreV1().Secrets(r.Namespace).Get(ctx, AuthoritiesSecret, metav1.GetOptions{})
	if err != nil {
		return pki.Pair{}, &access.UnreachableError{Reason: "Karmada's CA cannot be read: " + kube.Cause(err)}
	}
	return AuthorityIn(*secret, name), nil
}

// AuthorityIn returns one of the CAs in an AuthoritiesSecret.
func AuthorityIn(secret corev1.Secret, name string) pki.Pair {
	return pki.Pair{Cert: string(secret.Data[name+".crt"]), Key: string(secret.Data[name+".key"])}
}

// Issuer implements access.NestedAPI.
func (r Ref) Issuer(ctx context.Context, outer access.Target, connector *host.Connector) (access.Issuer, error) {
	issuer := access.Issuer{Cluster: "karmada", Server: r.URL(), AdminGroup: r.AdminGroup}
	client, err := outer.Connect(ctx, connector)
	if err == nil {
		issuer.CA, err = r.Authority(ctx, client, "ca")
	}
	return issuer, err
}

// Connect implements access.NestedAPI. It logs in with a certificate that exists only in memory.
// If the outer cluster is known by a ref, it goes through SSH, to the Service.
func (r Ref) Connect(ctx context.Context, outer access.Target, connector *host.Connector) (*kube.Client, error) {
	const servicePort = "5443"
	client, err := outer.Connect(ctx, connector)
	if err != nil {
		return nil, err
	}
	ca, err := r.Authority(ctx, client, "ca")
	if err != nil {
		return nil, err
	}
	login, err := ca.Issue(pki.Request{
		CommonName: "slipway", Groups: []string{"system:masters"}, Client: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	})
	if err != nil {
		return nil, fmt.Errorf("log in to Karmada: %w", err)
	}
	config := &rest.Config{Host: r.URL(), TLSClientConfig: rest.TLSClientConfig{
		ServerName: APIServer, CAData: []byte(ca.Cert), CertData: []byte(login.Cert), KeyData: []byte(login.Key),
	}}
	if outer.Ref == nil {
		return kube.New(config)
	}
	service, err := client.CoreV1().Services(r.Namespace).Get(ctx, APIServer, metav1.GetOptions{})
	if err != nil {
		return nil, &access.UnreachableError{Reason: "Karmada's Service cannot be read: " + kube.Cause(err)}
	}
	scope := access.Scope{Target: outer, Connector: connector}
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		conn, err := scope.DialInside(ctx, network, net.JoinHostPort(service.Spec.ClusterIP, servicePort))
		if err != nil {
			return nil, errors.New(APIServer + " does not answer")
		}
		return conn, nil
	}
	return kube.New(config)
}
