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

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
)

const (
	// tunnelGate is the Deployment at which proxy-agents connect. It reads the revoked names at its start.
	tunnelGate = "karmada-tunnel-gate"
	// revokedSecret lists, one to a line, the common names of revoked tunnel certificates. It is kept with the CAs.
	revokedSecret = "karmada-tunnel-revoked"
	revokedKey    = "names"
)

// compareRevocationList makes the list, without which the gate does not start.
func (h *Hub) compareRevocationList(client *kube.Client, keys keyring) (plan converge.Plan) {
	if h.spec.TunnelPort == 0 || keys[revokedSecret] != nil {
		return plan
	}
	plan.Drift("Secret "+h.spec.Namespace+"/"+revokedSecret, "is missing")
	plan.Then(
		converge.Step{
			Subject: h.title(),
			Name:    "make the list of revoked tunnel certificates",
			Do: func(ctx context.Context) error {
				return changeRevoked(ctx, client, h.spec.Namespace, func(names []string) []string { return names })
			},
		},
	)
	return plan
}

// tunnelName is the common name of a member's tunnel certificate: its own name, numbered once that has been revoked.
func tunnelName(member string, revoked []string) string {
	name := member
	for number := 2; slices.Contains(revoked, name); number++ {
		name = fmt.Sprintf("%s:%d", member, number)
	}
	return name
}

func readRevoked(ctx context.Context, client *kube.Client, namespace string) ([]string, error) {
	secret, err := objects.Secret(ctx, client, namespace, revokedSecret)
	if err != nil {
		return nil, fmt.Errorf("the revoked tunnel certificates cannot be read: %s", steadyCause(err))
	}
	return strings.Fields(string(secret.Data[revokedKey])), nil
}

// changeRevoked starts again when another member has changed the list meanwhile.
func changeRevoked(ctx context.Context, client *kube.Client, namespace string, change func([]string) []string) error {
	secrets := client.CoreV1().Secrets(namespace)
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, lostRace, func() error {
		secret, err := objects.Secret(ctx, client, namespace, revokedSecret)
		if err != nil {
			return err
		}
		names := change(strings.Fields(string(secret.Data[revokedKey])))
		data := map[string][]byte{revokedKey: []byte(strings.Join(names, "\n") + "\n")}
		if secret.Name == "" {
			_, err = secrets.Create(
				ctx,
				&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: revokedSecret}, Data: data},
				metav1.CreateOptions{},
			)
			return err
		}
		secret.Data = data
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}

// revokeTunnel revokes every tunnel certificate that this membership has had, and ends its connections.
// The other members' tunnels connect again within seconds. Slipway cannot revoke for a Karmada that it did not install.
func (m *Member) revokeTunnel(ctx context.Context) error {
	if m.hub.Karmada == nil {
		return nil
	}
	namespace := m.hub.Karmada.Namespace
	outer, err := m.hub.Host().Connect(ctx, m.hub.Connector)
	if err != nil {
		return err
	}
	err = changeRevoked(
		ctx,
		outer,
		namespace,
		func(names []string) []string { return append(names, tunnelName(m.spec.Name, names)) },
	)
	if err != nil {
		return err
	}
	// There is no gate while the tunnel is off.
	if err := outer.Restart(ctx, namespace, tunnelGate); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
