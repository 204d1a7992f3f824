package etcd

import (
	"context"
	"errors"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// observeSnapshot reads the snapshot that a restore names, once for an apply. What goes wrong is in the Problem.
func (c *Cluster) observeSnapshot(ctx context.Context, hosts host.Snapshots) snapshot.Info {
	if !c.snapshotFile.IsOpen() {
		file, err := c.openSnapshot(ctx, hosts)
		if err != nil {
			return snapshot.Info{Problem: err.Error()}
		}
		c.snapshotFile = file
	}
	return c.snapshotFile.Info
}

func (c *Cluster) openSnapshot(ctx context.Context, hosts host.Snapshots) (snapshot.File, error) {
	restore := c.spec.Restore
	if restore.Host == "" {
		return snapshot.OpenLocal(ctx, restore.Snapshot)
	}
	for _, member := range c.inventory.AllHosts() {
		if member.Name == restore.Host && hosts.Of(member).Down == nil {
			return snapshot.OpenRemote(ctx, c.connector.Host(member), restore.Snapshot)
		}
	}
	return snapshot.File{}, errors.New("cannot be read, because that is not a member that answers")
}
