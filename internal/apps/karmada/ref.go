package karmada

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Ref describes a hub that Slipway runs in a cluster. It is the access.NestedAPI of Karmada's own API.
type Ref struct {
	Namespace, Address, AdminGroup string
	Version                        compat.Version
	// TunnelPort is 0 when the tunnel's server is off.
	APIPort, TunnelPort int
	// Replicas is how many of each program run. Zero means one.
	Replicas int
	// FallbackAddresses are those that the user has given. See AgentAddresses.
	FallbackAddresses []string
	// Mirror holds every image under its last name, if it is set. PullSecrets are names in the hub's namespace.
	Mirror      string
	PullSecrets []string
	// Descheduler is set when that runs. It needs an estimator for each member.
	Descheduler bool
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
