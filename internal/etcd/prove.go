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
	d := c.diff(last)
	if d.Disowned || d.Deleting() || d.alarmed(alarmCorrupt) != nil {
		return nil
	}
	if d.healthyMember == nil {
		if len(touched) == 0 && d.BlockingSeverity() == converge.Unrepairable {
			return nil // Nothing was done, and the findings say why nothing could be.
		}
		return errors.New("etcd has no quorum, so it takes no write")
	}
	if err := d.proveWrite(ctx); err != nil {
		return err
	}
	return d.MarkVerified(ctx, c.connector)
}

func (d *diff) proveWrite(ctx context.Context) error {
	written := rand.Text()
	if err := d.healthyMember.client.WriteProof(ctx, written); err != nil {
		return fmt.Errorf("write through %s: %w", d.healthyMember.Name, err)
	}
	// Any other member that does not serve has been reported as unrepairable.
	readers := d.where(func(m *member) bool { return m.Usable && !m.Leaving && (m.healthy() || m.Joining) })
	return converge.Each(d.connector.Parallel, readers, func(_ int, m *member) error {
		read, err := m.client.ReadProof(ctx)
		if err == nil && read != written {
			err = errors.New("it gave another value")
		}
		if err != nil {
			return fmt.Errorf("read the write back through %s: %w", m.Name, err)
		}
		return nil
	})
}
