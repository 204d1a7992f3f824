package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// WriteProof writes a value to a key that has no other use than to show that etcd takes writes.
func (c Client) WriteProof(ctx context.Context, value string) error {
	_, err := c.run(ctx, "put", proofKey, value)
	return err
}

// ReadProof returns the value that WriteProof last wrote.
func (c Client) ReadProof(ctx context.Context) (string, error) {
	out, err := c.run(ctx, "get", "--print-value-only", proofKey)
	return strings.TrimSpace(out), err
}

// Compact drops the history before the present revision.
func (c Client) Compact(ctx context.Context) error {
	out, err := c.run(ctx, "-w", "json", "get", proofKey)
	if err != nil {
		return err
	}
	answer, _ := decode[struct{ Header struct{ Revision int64 } }](host.Answer{Output: out, OK: true})
	_, err = c.run(ctx, "--command-timeout=10m", "compact", "--physical", fmt.Sprint(answer.Header.Revision))
	if err != nil && strings.HasSuffix(err.Error(), "has been compacted") {
		return nil
	}
	return err
}

// Defragment gives the database's free space back. The member does not serve meanwhile.
func (c Client) Defragment(ctx context.Context) error {
	_, err := c.run(ctx, "--command-timeout=30m", "defrag")
	return err
}

// DisarmAlarms clears every alarm, and checks that etcd takes a write again.
func (c Client) DisarmAlarms(ctx context.Context) error {
	if _, err := c.run(ctx, "alarm", "disarm"); err != nil {
		return err
	}
	return c.WriteProof(ctx, "room")
}
