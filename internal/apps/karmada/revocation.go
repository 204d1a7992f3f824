package karmada

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	// TunnelGate is the Deployment at which proxy-agents connect. It reads the revoked names at its start.
	TunnelGate = "karmada-tunnel-gate"
	// RevokedSecret lists, one to a line, the common names of revoked tunnel certificates. It is kept with the CAs.
	RevokedSecret = "karmada-tunnel-revoked"
	revokedKey    = "names"
)

// tunnelName is the common name of a member's tunnel certificate: its own name, numbered once that has been revoked.
func tunnelName(member string, revoked []string) string {
	name := member
	for number := 2; slices.Contains(revoked, name); number++ {
		name = fmt.Sprintf("%s:%d", member, number)
	}
	return name
}

// TunnelCertificate is the one that a member's proxy-agent should have. Outer is the cluster that the hub runs in.
func (r Ref) TunnelCertificate(ctx context.Context, outer *kube.Client, member string) (Certificate, error) {
	signer, err := r.Authority(ctx, outer, TunnelCA)
	if err != nil {
		return Certificate{}, err
	}
	secret, err := outer.Secret(ctx, r.Namespace, RevokedSecret)
	if err != nil {
		return Certificate{}, fmt.Errorf("the revoked tunnel certificates cannot be read: %s", StableCause(err))
	}
	name := tunnelName(member, strings.Fields(string(secret.Data[revokedKey])))
	return Certificate{Secret: ProxyAgent, Signer: signer, Request: pki.Request{CommonName: name, Client: true}}, nil
}

// MakeRevocationList makes an empty list, unless there is one.
func (r Ref) MakeRevocationList(ctx context.Context, outer *kube.Client) error {
	return changeRevoked(ctx, outer, r.Namespace, func(names []string) []string { return names })
}

// RevokeTunnel revokes every tunnel certificate that the member has had, and ends its connections.
// The other members' tunnels connect again within seconds.
func (r Ref) RevokeTunnel(ctx context.Context, outer *kube.Client, member string) error {
	revoke := func(names []string) []string { return append(names, tunnelName(member, names)) }
	if err := changeRevoked(ctx, outer, r.Namespace, revoke); err != nil {
		return err
	}
	// There is no gate while the tunnel is off.
	return ctrlclient.IgnoreNotFound(outer.Restart(ctx, r.Namespace, TunnelGate))
}

// changeRevoked rewrites the list. It starts again when another member has changed it meanwhile.
func changeRevoked(ctx context.Context, client *kube.Client, namespace string, change func([]string) []string) error {
	secrets := client.CoreV1().Secrets(namespace)
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, lostRace, func() error {
		secret, err := client.Secret(ctx, namespace, RevokedSecret)
		if err != nil {
			return err
		}
		names := change(strings.Fields(string(secret.Data[revokedKey])))
		data := map[string][]byte{revokedKey: []byte(strings.Join(names, "\n") + "\n")}
		if secret.Name == "" {
			fresh := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: RevokedSecret}, Data: data}
			_, err = secrets.Create(ctx, fresh, metav1.CreateOptions{})
			return err
		}
		secret.Data = data
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}
