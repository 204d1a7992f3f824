package access

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

// Grant says who a kubeconfig is for.
type Grant struct {
	Cluster, Server, User string
	Groups                []string
	Lifetime              time.Duration
	// Stable asks for the same bytes each time, until half the lifetime has passed.
	Stable bool
}

// Issuer is what signs a target's kubeconfigs, and their defaults.
type Issuer struct {
	CA                          pki.Pair
	Cluster, Server, AdminGroup string
	// LagsRef is set when the ref names a phase of a rotation that the cluster has not reached yet.
	LagsRef bool
}

// Issuer reads the CA on a control-plane host, or that of a nested API in its cluster.
func (t Target) Issuer(ctx context.Context, connector *host.Connector) (Issuer, error) {
	if t.Nested != nil {
		return t.Nested.Issuer(ctx, t.Outer(), connector)
	}
	if t.Ref == nil {
		return Issuer{}, errors.New("a cluster that is known by its kubeconfig has no CA that Slipway can read")
	}
	connection, err := t.Ref.Connect(ctx, connector)
	if err != nil || connection.CA == "" {
		return Issuer{}, cmp.Or[error](err, &UnreachableError{Reason: connection.Problem})
	}
	return Issuer{
		CA:         connection.Authority(),
		Cluster:    t.Ref.Name,
		Server:     t.Ref.PublicURL(connection),
		AdminGroup: t.Ref.AdminGroup,
		LagsRef:    lags(connection.CA, rotation.PhaseOfStage(t.Ref.Rotation)),
	}, nil
}

// lags reports whether the cluster's CAs are still those of an earlier phase. The first of them signs.
func lags(bundle string, phase rotation.Phase) bool {
	certs := pki.Certs(bundle)
	if len(certs) < 2 {
		return phase != ""
	}
	signer, signerErr := pki.ParseCert(certs[0])
	other, otherErr := pki.ParseCert(certs[1])
	return phase == rotation.Switch && signerErr == nil && otherErr == nil && signer.NotBefore.Before(other.NotBefore)
}

// Kubeconfig is a file, and its parts for those who take them one by one.
type Kubeconfig struct {
	File, Server, CA string
	Client           pki.Pair
	Expires          time.Time
}

// Issue signs a client certificate. Nothing is written anywhere: a stable one is derived from the CA's key.
func (g Grant) Issue(ca pki.Pair, now time.Time) (Kubeconfig, error) {
	const clockAllowance = 5 * time.Minute
	start, sign := now.Truncate(time.Second), ca.Issue
	if g.Stable {
		start, sign = now.Truncate(g.Lifetime/2), ca.Derive
	}
	client, err := sign(pki.Request{
		CommonName: g.User,
		Groups:     g.Groups,
		Client:     true,
		NotBefore:  start.Add(-clockAllowance),
		NotAfter:   start.Add(g.Lifetime),
	})
	if err != nil {
		return Kubeconfig{}, err
	}
	cert, err := pki.ParseCert(client.Cert)
	if err != nil {
		return Kubeconfig{}, err
	}
	name := g.User + "@" + g.Cluster
	file, err := clientcmd.Write(api.Config{
		Clusters: map[string]*api.Cluster{
			g.Cluster: {Server: g.Server, CertificateAuthorityData: []byte(ca.Cert)},
		},
		AuthInfos: map[string]*api.AuthInfo{
			name: {ClientCertificateData: []byte(client.Cert), ClientKeyData: []byte(client.Key)},
		},
		Contexts:       map[string]*api.Context{name: {Cluster: g.Cluster, AuthInfo: name}},
		CurrentContext: name,
	})
	return Kubeconfig{File: string(file), Server: g.Server, CA: ca.Cert, Client: client, Expires: cert.NotAfter}, err
}
