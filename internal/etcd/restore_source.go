package etcd

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var errNoSnapshot = errors.New("does not exist")

// observeSnapshot reads the snapshot that a restore names, once for an apply. What goes wrong is in the Problem.
func (c *Cluster) observeSnapshot(ctx context.Context, r *review) SnapshotInfo {
	if c.snapshot.file != nil {
		return c.snapshot.SnapshotInfo
	}
	source, err := r.openRestoreSource(ctx)
	if err != nil {
		return SnapshotInfo{Problem: err.Error()}
	}
	defer source.Close()
	snapshot, err := openSnapshot(ctx, c.spec.Restore.Snapshot, source)
	if err != nil {
		return SnapshotInfo{Problem: err.Error()}
	}
	c.snapshot = snapshot
	return snapshot.SnapshotInfo
}

func (r *review) openRestoreSource(ctx context.Context) (io.ReadCloser, error) {
	restore := r.spec.Restore
	if restore.Host == "" {
		file, err := os.Open(restore.Snapshot)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errNoSnapshot
		}
		if err != nil {
			return nil, describeReadError(err)
		}
		return file, nil
	}
	holders := r.where(func(m *member) bool { return m.Name == restore.Host && m.Down == nil })
	if len(holders) == 0 {
		return nil, errors.New("cannot be read, because that is not a member that answers")
	}
	holder := holders[0].host
	found, err := holder.Run(ctx, host.Call("set", "--", restore.Snapshot)+`if [ -f "$1" ]; then echo found; fi`)
	if err != nil {
		return nil, describeReadError(err)
	}
	if found == "" {
		return nil, errNoSnapshot
	}
	return holder.Open(ctx, restore.Snapshot), nil
}
