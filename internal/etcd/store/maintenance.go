package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

func (c Client) put(ctx context.Context, key, value string) error {
	return c.call(ctx, requestLimit, func(ctx context.Context, etcd api) error {
		_, err := etcd.Put(ctx, key, value)
		return err
	})
}

// WriteProof writes a value to a key that has no other use than to show that etcd takes writes.
func (c Client) WriteProof(ctx context.Context, value string) error {
	return c.put(ctx, proofKey, value)
}

// ReadProof returns the value that WriteProof last wrote.
func (c Client) ReadProof(ctx context.Context) (value string, err error) {
	err = c.callThroughElection(ctx, func(ctx context.Context, etcd api) error {
		answer, err := etcd.Get(ctx, proofKey)
		if err == nil && len(answer.Kvs) > 0 {
			value = string(answer.Kvs[0].Value)
		}
		return err
	})
	return value, err
}

// Compact drops the history before the present revision.
func (c Client) Compact(ctx context.Context) error {
	return c.call(ctx, 10*time.Minute, func(ctx context.Context, etcd api) error {
		answer, err := etcd.Get(ctx, proofKey)
		if err != nil {
			return err
		}
		_, err = etcd.Compact(ctx, answer.Header.Revision, clientv3.WithCompactPhysical())
		return ignore(err, rpctypes.ErrCompacted)
	})
}

// Defragment gives the database's free space back. The member does not serve meanwhile.
func (c Client) Defragment(ctx context.Context) error {
	return c.call(ctx, 30*time.Minute, func(ctx context.Context, etcd api) error {
		_, err := etcd.Defragment(ctx, c.address())
		return err
	})
}

// DisarmAlarms clears every alarm, and checks that etcd takes a write again.
func (c Client) DisarmAlarms(ctx context.Context) error {
	return c.call(ctx, requestLimit, func(ctx context.Context, etcd api) error {
		// An empty AlarmMember stands for every alarm of every member.
		if _, err := etcd.AlarmDisarm(ctx, &clientv3.AlarmMember{}); err != nil {
			return err
		}
		_, err := etcd.Put(ctx, proofKey, "room")
		return err
	})
}

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

// EtcdctlCommand is the start of a command line that runs etcdctl on a member, against that member.
func EtcdctlCommand(port int) string {
	return strings.TrimSpace(string(host.Call(EtcdctlPath, "--endpoints="+LoopbackURL(port),
		"--cacert="+CAPath, "--cert="+ClientPath, "--key="+ClientKeyPath)))
}

// SnapshotFunction defines the shell function "snapshot FILE", which saves and verifies a snapshot on a member.
// It writes to a file called draft first. Callers that may run at the same time need different drafts.
func SnapshotFunction(port int, draft string) host.Script {
	data := struct{ Ctl, Draft string }{EtcdctlCommand(port), draft}
	return host.Script(host.Render(templates, "snapshot.sh", data))
}

// Snapshot saves a verified snapshot on the member, in DefaultBackupDir. The file's name starts with the purpose.
// It runs the timer's own function on the host, so the data does not cross the SSH connection.
func (c Client) Snapshot(ctx context.Context, purpose string) error {
	path := fmt.Sprintf("%s/%s-%s.db", DefaultBackupDir, purpose, time.Now().UTC().Format("20060102T150405Z"))
	_, err := c.host.Run(ctx, SnapshotFunction(c.port, ".slipway-draft-once.db")+host.Call("snapshot", path))
	// Of etcdctl's output, keep the cause, and drop the log of its retries.
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		if _, cause, found := strings.Cut("\n"+exit.Stderr, "\nError: "); found {
			return errors.New("etcdctl: " + host.FirstLine(cause))
		}
	}
	return err
}

// BackUpNow runs the backup on each member that has the timer and answers.
// A new control plane calls it, because no backup is made while etcd is empty, and the next may be a day away.
func (r Ref) BackUpNow(ctx context.Context, connector *host.Connector, snapshots host.Snapshots) error {
	const script = "if systemctl is-active -q " + BackupTimer + " && systemctl is-active -q " + Unit + "; then\n" +
		"systemctl start " + BackupUnit + " 2>/dev/null || " +
		"{ journalctl -u " + BackupUnit + " -n 15 -o cat --no-pager >&2; exit 1; }\nfi\n"
	return converge.Each(connector.Parallel, r.Members, func(_ int, member host.Spec) error {
		if !r.isMember(snapshots.Of(member)) {
			return nil
		}
		if _, err := connector.Host(member).Run(ctx, script); err != nil {
			return fmt.Errorf("the first backup, on %s: %w", member.Name, err)
		}
		return nil
	})
}
