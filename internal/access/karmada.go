package access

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

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Names in the namespace of a Karmada of Slipway's.
const (
	KarmadaAuthorities = "karmada-authorities"
	KarmadaAPIServer   = "karmada-apiserver"
	karmadaPort        = "5443"
)

// Karmada is a control plane that Slipway runs in a target's cluster.
type Karmada struct {
	Namespace, Address, AdminGroup string
	Version                        compat.Version
	// TunnelPort is 0 when the tunnel's server is off.
	APIPort, TunnelPort int
}

// URL is where people and members reach its API.
func (k Karmada) URL() string {
	return "https://" + net.JoinHostPort(k.Address, strconv.Itoa(k.APIPort))
}

// Authority reads one of its CAs, with the key, from the cluster that it runs in.
func (k Karmada) Authority(ctx context.Context, client *kube.Client, name string) (pki.Pair, error) {
	secret, err := client.CoreV1().Secrets(k.Namespace).Get(ctx, KarmadaAuthorities, metav1.GetOptions{})
	if err != nil {
		return pki.Pair{}, &UnreachableError{Reason: "Karmada's CA cannot be read: " + kube.Cause(err)}
	}
	return pki.Pair{Cert: string(secret.Data[name+".crt"]), Key: string(secret.Data[name+".key"])}, nil
}

// Host is the cluster that a Karmada runs in.
func (t Target) Host() Target {
	t.Karmada = nil
	return t
}

// connectKarmada logs in with a certificate that exists only in memory. With a ref it goes through SSH, to the Service.
func (t Target) connectKarmada(ctx context.Context, connector *host.Connector) (*kube.Client, error) {
	outer, err := t.Host().Connect(ctx, connector)
	if err != nil {
		return nil, err
	}
	ca, err := t.Karmada.Authority(ctx, outer, "ca")
	if err != nil {
		return nil, err
	}
	login, err := ca.Issue(pki.Request{
		CommonName: "slipway",
		Groups:     []string{"system:masters"},
		Client:     true,
		NotBefore:  time.Now().Add(-time.Hour),
		NotAfter:   time.Now().Add(24 * time.Hour),
	})
	if err != nil {
		return nil, fmt.Errorf("log in to Karmada: %w", err)
	}
	config := &rest.Config{Host: t.Karmada.URL(), TLSClientConfig: rest.TLSClientConfig{
		ServerName: KarmadaAPIServer, CAData: []byte(ca.Cert), CertData: []byte(login.Cert), KeyData: []byte(login.Key),
	}}
	if t.Ref != nil {
		service, err := outer.CoreV1().Services(t.Karmada.Namespace).Get(ctx, KarmadaAPIServer, metav1.GetOptions{})
		if err != nil {
			return nil, &UnreachableError{Reason: "Karmada's Service cannot be read: " + kube.Cause(err)}
		}
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
		config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			conn, err := Scope{
				Target:    t,
				Connector: connector,
			}.DialInside(
				ctx,
				network,
				net.JoinHostPort(service.Spec.ClusterIP, karmadaPort),
			)
			if err != nil {
				return nil, errors.New(KarmadaAPIServer + " does not answer")
			}
			return conn, nil
		}
	}
	return kube.New(config)
}

// Endpoint is the API's URL for pods and other clusters. Unlike a kubeconfig's default, it does not move while a host is down.
func (t Target) Endpoint(v Session) string {
	if t.Ref != nil && t.Karmada == nil {
		return t.Ref.InternalURL()
	}
	return v.Client.Config.Host
}
