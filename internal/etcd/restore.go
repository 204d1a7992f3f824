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

// setUnpackDir is a script that sets $unpacked to the folder into which a snapshot is unpacked.
// That is on the data's own file system, so that a rename puts it in place.
func (s Spec) setUnpackDir() host.Script {
	return host.Script(host.Render(templates, "unpack-dir.sh", s.DataDir))
}

// removeUnpacked is a script that deletes a restore's working copies.
func (s Spec) removeUnpacked() host.Script {
	return s.setUnpackDir() + `rm -rf "$unpacked" ` + restoreDir + "\n"
}

func (d *diff) isRestored(m *member) bool {
	return m.Marker != nil && slices.Contains(m.Marker.Restores, d.spec.Restore.ID)
}

func (d *diff) awaitsRestore(m *member) bool { return !m.Leaving && !d.isRestored(m) }

// restoreIsDue reports whether the plan asked for a restore that has not reached every member.
func (d *diff) restoreIsDue() bool {
	if d.spec.Restore == nil || !d.has(d.awaitsRestore) {
		return false
	}
	id, done := d.spec.Restore.ID, d.identity.Restores
	if !slices.Contains(done, id) {
		return true
	}
	// Some members have it. The others follow only while it is the latest, is of these hosts, and has no quorum yet.
	// After that a host joins as usual, which is no reason to go back in time.
	hasQuorum := d.healthyMember != nil && d.isRestored(d.healthyMember)
	return done[len(done)-1] == id && d.identity.InitialCluster == d.initialCluster() && !hasQuorum
}

// restore unpacks the snapshot everywhere, and saves the present data, before it stops anything.
func restore(d *diff) (plan converge.Plan) {
	waiting := d.where(d.awaitsRestore)
	var withData []string
	for _, m := range waiting {
		if m.HasWAL {
			withData = append(withData, m.Name)
		}
	}
	plan.Expect(d.spec.restoreImpact(withData)...)
	plan.Then(converge.StepsFor(waiting, d.unpackStep)...)
	// Without a quorum no snapshot can be taken. The data that is moved aside can be restored in its place.
	if d.healthyMember != nil {
		save := d.snapshotStep(StepSnapshotBeforeRestore, "before-restore-"+d.spec.Restore.ID)
		plan.Then(withAdvice("free some space in "+store.DefaultBackupDir, save))
	}
	if len(d.apiServers()) > 0 {
		plan.Then(newStep(StepStopAPIServers, d.Name, d.stopAPIServers))
	}
	toStop := d.where(func(m *member) bool { return m.Usable && !d.isRestored(m) })
	plan.Then(converge.StepsFor(toStop, stopStep)...)
	plan.Then(converge.StepsFor(waiting, d.replaceDataStep)...)
	return plan
}

// stopStep also removes the unit, so that a boot does not start the member on its old data.
func stopStep(m *member) converge.Step {
	return m.scriptStep(StepStop, host.Call("remove_unit", store.Unit))
}

// noteRestoreProgress is a script that notes in the member's present marker how far the restore has come.
func (d *diff) noteRestoreProgress(m *member, replacing bool) host.Script {
	marker := d.MarkerFor(m.HostState)
	// What an earlier restore has replaced stays replaced.
	replacing = replacing || marker.Restoring != nil && marker.Restoring.Replacing
	marker.Restoring = &inventory.Restoring{ID: d.spec.Restore.ID, Replacing: replacing}
	return putMarker(marker)
}

func (d *diff) unpackStep(m *member) converge.Step {
	const file = restoreDir + "/snapshot.db"
	id := d.wantedIdentity
	etcdutl := []string{
		etcdutlPath, "snapshot", "restore", file,
		"--name=" + m.Name,
		"--initial-advertise-peer-urls=" + d.spec.peerURL(m.Spec),
		"--initial-cluster=" + id.InitialCluster,
		"--initial-cluster-token=" + id.Token,
		fmt.Sprint("--bump-revision=", id.RevisionBump),
		"--mark-compacted",
	}
	unpack := host.Call("mkdir", "-p", path.Dir(d.spec.DataDir)) + d.spec.setUnpackDir() + "umask 077\n" +
		// A half-unpacked copy must not stay on the disk of a member that is serving.
		`trap 'rm -rf ` + restoreDir + `; [ -n "${whole:-}" ] || rm -rf "$unpacked"' EXIT` + "\n" +
		host.Call("mkdir", restoreDir) + "cat >" + file + "\n" +
		"set -- " + host.Call(etcdutl...) +
		`quietly "$@" --data-dir="$unpacked"` + "\nwhole=yes\n"
	return newStep(StepUnpack, m.Name, func(ctx context.Context) error {
		if err := m.change(ctx, d.noteRestoreProgress(m, false)+d.spec.removeUnpacked()); err != nil {
			return err
		}
		if err := m.host.Install(ctx, d.spec.release(), m.Facts.Arch()); err != nil {
			return err
		}
		_, err := m.host.ChangeFrom(ctx, unpack, d.snapshotFile.Reader())
		return err
	})
}

// replaceDataStep moves the member's data aside, and the unpacked snapshot in. It only renames, so it needs no space.
// It records the restore last: until then, a second attempt does this member again.
func (d *diff) replaceDataStep(m *member) converge.Step {
	dir, ca := d.spec.DataDir, d.wantedIdentity.authority
	marker := d.markerFor(m)
	marker.Restoring = &inventory.Restoring{ID: d.spec.Restore.ID, Replacing: true}
	return disruptive(newStep(StepReplaceData, m.Name, func(ctx context.Context) error {
		if pki.Fingerprint(ca.Cert) != marker.CA {
			return errors.New("the CA that this restore began with is gone; give the restore a new id")
		}
		script := d.spec.setUnpackDir() + `[ -d "$unpacked/member" ] || fail "$unpacked is gone"` + "\n" +
			d.noteRestoreProgress(m, true) +
			host.Call("set_aside", dir) +
			host.Call("install", "-d", "-m", "700", dir) +
			`mv "$unpacked/member" ` + host.Call(dir+"/member") +
			`rmdir "$unpacked"` + "\n" +
			host.Call("sync", "-f", dir)
		for _, file := range d.wantedIdentity.files() {
			script += host.Put(file)
		}
		return m.change(ctx, script+putMarker(marker))
	}))
}

// apiServers lists the hosts of the control plane that uses the cluster, but for abandoned ones in maintenance.
func (d *diff) apiServers() []host.Spec {
	var servers []host.Spec
	if d.controlPlaneRecord != nil {
		servers = host.NewSpecs(d.controlPlaneRecord.Hosts)
	}
	// A member's own entry is newer than the record's.
	for _, m := range d.members {
		i := slices.IndexFunc(servers, func(s host.Spec) bool { return s.InternalAddress == m.InternalAddress })
		if i >= 0 && (m.Leaving || !servers[i].Maintenance) {
			servers[i] = m.Spec
		} else if i < 0 && d.controlPlaneMarker(m) != nil {
			servers = append(servers, m.Spec)
		}
	}
	isAbandoned := func(s host.Spec) bool { return s.Maintenance && slices.Contains(d.Abandoned, s.Address) }
	return slices.DeleteFunc(servers, isAbandoned)
}

// stopAPIServers stops every API server that can be reached, since their caches hold what the restore undoes.
// It takes all their hosts' locks before it stops the first.
func (d *diff) stopAPIServers(ctx context.Context) error {
	servers := d.apiServers()
	unlock, err := d.connector.Lock(ctx, host.RoleKubelet, servers)
	if err != nil {
		return err
	}
	defer unlock()
	script := host.Script(host.Render(templates, "stop-control-plane.sh", d.ID))
	return converge.Each(d.connector.Parallel, servers, func(_ int, server host.Spec) error {
		_, err := d.connector.Host(server).Change(ctx, script)
		if _, unreachable := errors.AsType[*remote.ConnectError](err); err == nil || unreachable {
			return nil
		}
		return fmt.Errorf("%s: %w", server.Name, err)
	})
}
