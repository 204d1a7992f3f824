package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Prove implements converge.System: a write read back through every API server, and a pod on each new or changed node.
func (p *ControlPlane) Prove(ctx context.Context, last Observation, touched []string) error {
	g := p.Group(last)
	if needed, err := g.NeedsProof(touched); !needed {
		return err
	}
	if err := proveWrite(ctx, g); err != nil {
		return err
	}
	if err := proveVirtualIP(ctx, g); err != nil {
		return err
	}
	if err := node.Prove(ctx, g, touched); err != nil {
		return err
	}
	if !g.Verified {
		if err := p.spec.Etcd.BackUpNow(ctx, p.connector, last.Hosts); err != nil {
			return err
		}
	}
	return g.MarkVerified(ctx, p.connector)
}

// proveWrite writes through one API server, and reads that back through each.
func proveWrite(ctx context.Context, g *node.Group) error {
	const name = "slipway-proof"
	data := map[string]string{"value": rand.Text()}
	// An API server finds that an etcd member has died only when a write on that connection fails.
	write := func(ctx context.Context) error { return g.API.Client().PutConfigMap(ctx, name, data) }
	if err := converge.Await(ctx, time.Minute, write); err != nil {
		return fmt.Errorf("write to the API: %w", err)
	}
	for _, n := range g.Staying() {
		read, err := g.API.ClientOf(n.Name).CoreV1().ConfigMaps(kube.System).Get(ctx, name, metav1.GetOptions{})
		if err == nil && read.Data["value"] != data["value"] {
			err = errors.New("it gave another value")
		}
		if err != nil {
			return fmt.Errorf("read the write back through %s: %w", n.Name, err)
		}
	}
	return nil
}
