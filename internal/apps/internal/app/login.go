package app

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Login is a service account's token, and the CA of its cluster. Both are empty until its Secret has been filled.
type Login struct {
	Token, CA string
	// Client may hold a certificate for the same account.
	Client pki.Pair
}

// ReadLogin reads a service account's Secret.
// It prefers the CA of the user's kubeconfig, which is the one that fits a load balancer in front of the API.
func ReadLogin(ctx context.Context, client *kube.Client, namespace, name string) (Login, error) {
	secret, err := client.Secret(ctx, namespace, name)
	if err != nil || secret.Data[corev1.ServiceAccountTokenKey] == nil {
		return Login{}, err
	}
	config := rest.CopyConfig(client.Config)
	err = rest.LoadTLSFiles(config)
	return Login{
		Token: string(secret.Data[corev1.ServiceAccountTokenKey]),
		CA:    cmp.Or(string(config.CAData), string(secret.Data[corev1.ServiceAccountRootCAKey])),
	}, err
}

// Kubeconfig returns a file with the login. It is the same text each time.
func (l Login) Kubeconfig(server string) string {
	const name = "default"
	file, _ := clientcmd.Write(api.Config{ // Strings always encode.
		Clusters: map[string]*api.Cluster{name: {Server: server, CertificateAuthorityData: []byte(l.CA)}},
		AuthInfos: map[string]*api.AuthInfo{
			name: {Token: l.Token, ClientCertificateData: []byte(l.Client.Cert), ClientKeyData: []byte(l.Client.Key)},
		},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	return string(file)
}

// CheckReachable refuses a URL that means something else inside a pod.
func CheckReachable(server string) error {
	parsed, err := url.Parse(server)
	if err != nil {
		return err
	}
	if IsLocalHost(parsed.Hostname()) {
		return fmt.Errorf("no pod can reach %s", server)
	}
	return nil
}

// IsLocalHost reports whether a name or an address means something else inside a pod.
func IsLocalHost(host string) bool {
	address, _ := netip.ParseAddr(host) // A name is no address.
	return host == "localhost" || address.IsLoopback() || address.IsUnspecified()
}

// ChangesKeys reports whether a cluster goes to another phase of a rotation. Only its logins show what that disrupts.
func ChangesKeys(before, after access.Target) bool {
	return before.Ref != nil && after.Ref != nil && before.Ref.Rotation != after.Ref.Rotation
}
