package etcd

import (
	"context"
	"errors"

	"github.com/slipway/terraform-provider-slipway/internal/encryption"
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
		return snapshot.OpenLocal(ctx, restore.Snapshot, restore.Identities...)
	}
	for _, member := range c.inventory.AllHosts() {
		if member.Name == restore.Host && hosts.Of(member).Down == nil {
			return snapshot.OpenRemote(ctx, c.connector.Host(member), restore.Snapshot, restore.Identities...)
		}
	}
	return snapshot.File{}, errors.New("cannot be read, because that is not a member that answers")
}

// findMissingKeys names the keys of the snapshot's Secrets that no API server has.
// Where none answers, the control plane that takes their place checks its own key before it starts anything.
func (c *Cluster) findMissingKeys(ctx context.Context, d *diff) []encryption.KeyID {
	record := d.snapshot.Record
	if record == nil || !encryption.IsOn(record.Encryption) {
		return nil
	}
	var probes host.ProbeSet
	probes.Add(d.apiServers(), host.ProbeFiles(encryption.KeysPath, host.RoleKubelet.MarkerPath()))
	servers, _ := c.connector.Observe(ctx, probes) // The caller sees that ctx has ended.
	var keys encryption.Keys
	anyAnswers := false
	for _, server := range servers {
		_, isServer := server.Files[host.RoleKubelet.MarkerPath()]
		anyAnswers = anyAnswers || isServer
		keys = keys.With(encryption.ParseKeys(server.Files[encryption.KeysPath].Reveal())...)
	}
	if !anyAnswers {
		return nil
	}
	return keys.Missing(record.Encryption)
}
