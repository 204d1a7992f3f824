package etcd

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// restoreDir holds the snapshot's file while it is unpacked.
const restoreDir = "/var/lib/slipway/restore"

// unpackDir is a script that sets $unpacked to a folder on the data's own file system, so that a rename puts it in place.
func (s Spec) unpackDir() host.Script {
	return host.Script(host.Render(templates, "unpack-dir.sh", s.DataDir))
}

// removeUnpacked is a script that deletes a restore's working copies.
func (s Spec) removeUnpacked() host.Script {
	return s.unpackDir() + `rm -rf "$unpacked" ` + restoreDir + "\n"
}

func (r *review) restored(m *member) bool {
	return m.Marker != nil && slices.Contains(m.Marker.Restores, r.spec.Restore.ID)
}

func (r *review) awaitsRestore(m *member) bool { return !m.Leaving && !r.restored(m) }

// restoring reports whether the plan asked for a restore that has not reached every member.
// A host that joins after all the others have it is no reason to go back in time.
func (r *review) restoring() bool {
	if r.spec.Restore == nil {
		return false
	}
	done := slices.Contains(r.lineage.Restores, r.spec.Restore.ID)
	if done &&
		(r.lineage.InitialCluster != r.founders() || r.lineage.Restores[len(r.lineage.Restores)-1] != r.spec.Restore.ID) {
		return false
	}
	return len(r.where(r.awaitsRestore)) > 0 && (!done || r.guide == nil || !r.restored(r.guide))
}

// restore unpacks the snapshot everywhere, and saves the present data, before it stops anything.
// The usual phases then start the members.
func (r *review) restore() {
	if !slices.Contains(r.lineage.Restores, r.spec.Restore.ID) {
		// The new CA shuts out old members and API servers that could not be reached.
		r.ca = r.cluster.freshCA
		r.lineage = inventory.Marker{
			CA: pki.Fingerprint(r.ca.Cert), Token: r.cluster.freshToken, InitialCluster: r.founders(),
			Restores: append(slices.Clone(r.lineage.Restores), r.spec.Restore.ID), Snapshot: r.snapshot.SHA256,
			// Watchers list again only if the revision is beyond any that they have seen, also after an earlier restore of the same file.
			RevisionBump: r.now.UnixMilli(),
		}
	}
	var unpack, stop, swap []converge.Step
	for _, m := range r.where(r.awaitsRestore) {
		unpack = append(unpack, r.unpackStep(m))
		swap = append(swap, r.swapStep(m))
	}
	for _, m := range r.where(func(m *member) bool { return m.Usable && !r.restored(m) }) {
		stop = append(stop, m.change("stop etcd", host.Call("remove_unit", unit)))
	}
	r.plan.Then(unpack...)
	// Without a quorum no snapshot can be taken. The data that is moved aside can be restored in its place.
	if guide := r.guide; guide != nil {
		r.plan.Then(converge.Step{
			Subject: guide.Name,
			Name:    "save a snapshot of the present data",
			Next:    "free some space in " + store.DefaultBackupDir,
			Do: func(ctx context.Context) error {
				return guide.client.Snapshot(ctx, "before-restore-"+r.spec.Restore.ID)
			},
		})
	}
	if servers := r.apiServers(); len(servers) > 0 {
		r.plan.Then(converge.Step{Subject: r.Name, Name: "stop the API servers", Do: func(ctx context.Context) error {
			return r.stopAPIServers(ctx, servers)
		}})
	}
	r.plan.Then(stop...)
	r.plan.Then(swap...)
}

// restoringMarker is the member's present marker, with a note of how far the restore has come.
func (r *review) restoringMarker(m *member, replacing bool) host.Script {
	marker := r.MarkerFor(m.HostState)
	// What an earlier restore has replaced stays replaced.
	replacing = replacing || marker.Restoring != nil && marker.Restoring.Replacing
	marker.Restoring = &inventory.Restoring{ID: r.spec.Restore.ID, Replacing: replacing}
	return host.Put(marker.File(host.RoleEtcd))
}

func (r *review) unpackStep(m *member) converge.Step {
	const file = restoreDir + "/snapshot.db"
	// A half-unpacked copy must not stay on the disk of a member that is serving.
	unpack := r.spec.unpackDir() + "umask 077\n" +
		`trap 'rm -rf ` + restoreDir + `; [ -n "${whole:-}" ] || rm -rf "$unpacked"' EXIT` + "\n" +
		host.Call("mkdir", restoreDir) + "cat >" + file + "\n" +
		host.Call(
			"set",
			"--",
			etcdutlPath,
			"snapshot",
			"restore",
			file,
			"--name="+m.Name,
			"--initial-advertise-peer-urls="+r.spec.peerURL(m.Spec),
			"--initial-cluster="+r.lineage.InitialCluster,
			"--initial-cluster-token="+r.lineage.Token,
			fmt.Sprint("--bump-revision=", r.lineage.RevisionBump),
			"--mark-compacted",
		) +
		`quietly "$@" --data-dir="$unpacked"` + "\nwhole=yes\n"
	return converge.Step{Subject: m.Name, Name: "unpack the snapshot", Do: func(ctx context.Context) error {
		h := m.host
		if _, err := h.Change(ctx, r.restoringMarker(m, false)+r.spec.removeUnpacked()); err != nil {
			return err
		}
		if err := h.Install(ctx, r.spec.release(), m.Facts.Arch()); err != nil {
			return err
		}
		_, err := h.ChangeFrom(
			ctx,
			host.Call("mkdir", "-p", path.Dir(r.spec.DataDir))+unpack,
			r.cluster.snapshot.reader(),
		)
		return err
	}}
}

// swapStep only renames, so it needs no space. It records the restore last: until then, a second attempt does this member again.
func (r *review) swapStep(m *member) converge.Step {
	marker := r.marker(m)
	marker.Restoring = &inventory.Restoring{ID: r.spec.Restore.ID, Replacing: true}
	return converge.Step{
		Subject:    m.Name,
		Name:       "move the data aside and put the snapshot in place",
		Disruptive: true,
		Do: func(ctx context.Context) error {
			if pki.Fingerprint(r.ca.Cert) != marker.CA {
				return errors.New("the CA that this restore began with is gone; give the restore a new id")
			}
			dir := r.spec.DataDir
			script := r.spec.unpackDir() + `[ -d "$unpacked/member" ] || fail "$unpacked is gone"` + "\n" +
				r.restoringMarker(
					m,
					true,
				) + host.Call("set_aside", dir) + host.Call("install", "-d", "-m", "700", dir) +
				`mv "$unpacked/member" ` + host.Call(dir+"/member") + `rmdir "$unpacked"` + "\n" + host.Call("sync", "-f", dir)
			for _, file := range caFiles(r.ca) {
				script += host.Put(file)
			}
			_, err := m.host.Change(ctx, script+host.Put(marker.File(host.RoleEtcd)))
			return err
		},
	}
}

// apiServers lists the hosts of the control plane that uses the cluster, but for abandoned ones in maintenance.
func (r *review) apiServers() []host.Spec {
	var servers []host.Spec
	if record := r.tenant(); record != nil {
		servers = host.NewSpecs(record.Hosts)
	}
	// A member's own entry is newer than the record's.
	for _, m := range r.members {
		i := slices.IndexFunc(servers, func(s host.Spec) bool { return s.InternalAddress == m.InternalAddress })
		if i >= 0 && (m.Leaving || !servers[i].Maintenance) {
			servers[i] = m.Spec
		} else if i < 0 && r.hostsTenant(m) != nil {
			servers = append(servers, m.Spec)
		}
	}
	return slices.DeleteFunc(
		servers,
		func(s host.Spec) bool { return s.Maintenance && slices.Contains(r.Abandoned, s.Address) },
	)
}

// stopAPIServers keeps them from serving their caches of a future that the restore undoes.
// It takes all their hosts' locks before it stops the first.
func (r *review) stopAPIServers(ctx context.Context, servers []host.Spec) error {
	connector := r.cluster.connector
	unlock, err := connector.Lock(ctx, host.RoleKubelet, servers)
	if err != nil {
		return err
	}
	defer unlock()
	script := host.Script(host.Render(templates, "stop-control-plane.sh", r.ID))
	return converge.Each(connector.Parallel, servers, func(_ int, server host.Spec) error {
		_, err := connector.Host(server).Change(ctx, script)
		if _, unreachable := errors.AsType[*remote.ConnectError](err); err == nil || unreachable {
			return nil
		}
		return fmt.Errorf("%s: %w", server.Name, err)
	})
}
