package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// Prove implements converge.System: a write, read back through every member that could be reached.
func (c *Cluster) Prove(ctx context.Context, last Observed, touched []string) error {
	r := c.review(last)
	if r.Disowned || r.Deleting() || r.alarmed("CORRUPT") != nil {
		return nil
	}
	if r.guide == nil {
		if len(touched) == 0 && r.BlockingSeverity() == converge.Unrepairable {
			return nil // Nothing was done, and the findings say why nothing could be.
		}
		return errors.New("etcd has no quorum, so it takes no write")
	}
	if err := r.proveWrite(ctx); err != nil {
		return err
	}
	return r.State.MarkVerified(ctx, c.connector)
}

func (r *review) proveWrite(ctx context.Context) error {
	value := rand.Text()
	if err := r.guide.client.WriteProof(ctx, value); err != nil {
		return fmt.Errorf("write through %s: %w", r.guide.Name, err)
	}
	// Any other member that does not serve is a lasting finding by now.
	readers := r.where(func(m *member) bool { return m.stays() && (m.healthy() || m.Joining) })
	return converge.Each(r.cluster.connector.Parallel, readers, func(_ int, m *member) error {
		out, err := m.client.ReadProof(ctx)
		if err == nil && out != value {
			err = errors.New("it gave another value")
		}
		if err != nil {
			return fmt.Errorf("read the write back through %s: %w", m.Name, err)
		}
		return nil
	})
}
