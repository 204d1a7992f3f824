package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

const restoreDir = "/var/lib/slipway/restore"

func (r *review) restored(m *member) bool {
	return m.Marker != nil && slices.Contains(m.Marker.Restores, r.spec.Restore.ID)
}

// restoring reports whether the plan asked for a restore that has not reached every member.
// A host that joins after all the others have it is no reason to go back in time.
func (r *review) restoring() bool {
	if r.spec.Restore == nil {
		return false
	}
	done := slices.Contains(r.lineage.Restores, r.spec.Restore.ID)
	if done && (r.lineage.Founders != r.founders() || r.lineage.Restores[len(r.lineage.Restores)-1] != r.spec.Restore.ID) {
		return false
	}
	return len(r.where(func(m *member) bool { return !m.Leaving && !r.restored(m) })) > 0 && (!done || r.guide == nil || !r.restored(r.guide))
}

// restore unpacks and checks the snapshot everywhere before it stops anything. The usual phases then start the members.
func (r *review) restore() {
	resumed := slices.Contains(r.lineage.Restores, r.spec.Restore.ID)
	if !resumed {
		// The new CA shuts out old members and API servers that could not be reached.
		r.ca = r.cluster.freshCA
		r.lineage = host.Marker{
			CA: pki.Fingerprint(r.ca.Cert), Token: r.cluster.freshToken, Founders: r.founders(),
			Restores: append(slices.Clone(r.lineage.Restores), r.spec.Restore.ID),
			// Watchers list again only if the revision is beyond any that they have seen, also after an earlier restore of the same file.
			Bump: r.now.UnixMilli(),
		}
	}
	source := r.snapshotSource()
	var unpack, stop, swap []converge.Step
	for _, m := range r.where(func(m *member) bool { return !m.Leaving && !r.restored(m) }) {
		if m.Maintenance || m.Unmounted != "" {
			r.plan.Report(m.Refuse("bring it back, or remove it in the same apply", "cannot take part in the restore"))
		}
		var sum string
		unpack = append(unpack, r.unpackStep(m, source, &sum))
		swap = append(swap, r.swapStep(m, &sum))
	}
	for _, m := range r.where(func(m *member) bool { return m.Usable && !r.restored(m) }) {
		stop = append(stop, converge.Step{Subject: m.Name, Name: "stop etcd", Do: func(ctx context.Context) error {
			_, err := m.client.host.Change(ctx, host.Call("remove_unit", unit))
			return err
		}})
	}
	r.plan.Then(unpack...)
	r.plan.Then(r.stopControlPlane()...)
	r.plan.Then(stop...)
	r.plan.Then(swap...)
}

type snapshotSource func(ctx context.Context, to io.Writer) error

func (r *review) snapshotSource() snapshotSource {
	restore := *r.spec.Restore
	if restore.Host == "" {
		return func(_ context.Context, to io.Writer) error {
			file, err := os.Open(restore.Snapshot)
			if err != nil {
				return err
			}
			_, err = io.Copy(to, file)
			return errors.Join(err, file.Close())
		}
	}
	holders := r.where(func(m *member) bool { return m.Name == restore.Host && m.Down == nil })
	if len(holders) == 0 {
		r.plan.Note(r.Name, converge.Refusal, "name another member, or copy the snapshot to this machine and leave host out",
			"the snapshot is on %s, which is not a member that answers", restore.Host)
		return nil
	}
	return func(ctx context.Context, to io.Writer) error {
		return holders[0].client.host.Copy(ctx, to, restore.Snapshot)
	}
}

// receiveSnapshot runs a script on the member, with the snapshot on its stdin.
func (r *review) receiveSnapshot(ctx context.Context, m *member, source snapshotSource, script host.Script) (string, error) {
	restore, h := r.spec.Restore, m.client.host
	if restore.Host == m.Name {
		// Sending it to its own holder would take a third session beside the lock's, and sshd may allow two.
		return h.Change(ctx, host.Call("set", "--", restore.Snapshot)+`[ -f "$1" ] || fail "read $1: no such file"`+"\n{\n"+script+"\n} <\"$1\"\n")
	}
	reader, writer := io.Pipe()
	read := make(chan error, 1)
	go func() {
		err := source(ctx, writer)
		read <- err
		writer.CloseWithError(err)
	}()
	out, err := h.ChangeFrom(ctx, script, reader)
	reader.CloseWithError(err)
	if failure := <-read; failure != nil {
		return "", fmt.Errorf("read %s: %w", restore.Snapshot, failure)
	}
	return out, err
}

func (r *review) unpackStep(m *member, source snapshotSource, sum *string) converge.Step {
	const file = restoreDir + "/snapshot.db"
	claim := r.MarkerFor(m.Seat).File(host.RoleEtcd)
	unpack := host.Call("quietly", etcdutlPath, "snapshot", "restore", file, "--data-dir="+restoreDir+"/data",
		"--name="+m.Name, "--initial-advertise-peer-urls="+r.spec.peerURL(m.Spec), "--initial-cluster="+r.lineage.Founders,
		"--initial-cluster-token="+r.lineage.Token, fmt.Sprint("--bump-revision=", r.lineage.Bump), "--mark-compacted")
	return converge.Step{Subject: m.Name, Name: "unpack the snapshot", Next: "check the snapshot's path, or use another", Do: func(ctx context.Context) error {
		h := m.client.host
		if _, err := h.Change(ctx, host.Put(claim)+host.Call("rm", "-rf", restoreDir)+host.Call("mkdir", restoreDir)); err != nil {
			return err
		}
		if err := h.Install(ctx, r.spec.release(), m.Facts.Arch()); err != nil {
			return err
		}
		out, err := r.receiveSnapshot(ctx, m, source, "umask 077\ncat >"+file+"\nsha256sum <"+file)
		if err != nil {
			return err
		}
		*sum, _, _ = strings.Cut(out, " ")
		if r.lineage.Snapshot != "" && r.lineage.Snapshot != *sum {
			return errors.New("the other members were restored from another file; use that, or give the restore a new id")
		}
		_, err = h.Change(ctx, unpack)
		return err
	}}
}

// swapStep writes the marker last: until then, a second attempt does this member again.
func (r *review) swapStep(m *member, sum *string) converge.Step {
	marker := r.marker(m)
	return converge.Step{Subject: m.Name, Name: "move the data aside and put the snapshot in place", Disruptive: true, Do: func(ctx context.Context) error {
		if pki.Fingerprint(r.ca.Cert) != marker.CA {
			return errors.New("the CA that this restore began with is gone; give the restore a new id")
		}
		marker.Snapshot = *sum
		script := host.Call("set_aside", r.spec.DataDir) + host.Call("install", "-d", "-m", "700", r.spec.DataDir) +
			host.Call("mv", restoreDir+"/data/member", r.spec.DataDir+"/member") + host.Call("sync", "-f", r.spec.DataDir)
		for _, file := range caFiles(r.ca) {
			script += host.Put(file)
		}
		_, err := m.client.host.Change(ctx, script+host.Put(marker.File(host.RoleEtcd))+host.Call("rm", "-rf", restoreDir))
		return err
	}}
}

// stopControlPlane keeps API servers from serving their caches of a future that the restore undoes.
func (r *review) stopControlPlane() []converge.Step {
	servers := map[string]host.Entry{}
	if record := r.tenant(); record != nil {
		maps.Copy(servers, record.Hosts)
	}
	for _, m := range r.members {
		if marker := r.hostsTenant(m); marker != nil {
			servers[marker.Host] = m.Entry
		}
	}
	script := host.Script(host.Render(templates, "stop-control-plane.sh", r.ID))
	var steps []converge.Step
	for _, spec := range host.NewSpecs(servers) {
		steps = append(steps, converge.Step{Subject: spec.Name, Name: "stop the API server", Do: func(ctx context.Context) error {
			_, err := r.cluster.fleet.Host(spec).Run(ctx, script)
			if _, unreachable := errors.AsType[*remote.ConnectError](err); unreachable {
				return nil
			}
			return err
		}})
	}
	return steps
}
