package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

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
// A sealed snapshot's name ends in .age. It is verified first, since no host can open it afterwards.
func SnapshotFunction(port int, draft string, sealed bool) host.Script {
	data := struct {
		Ctl, Draft, Recipients string
	}{Ctl: EtcdctlCommand(port), Draft: draft}
	if sealed {
		data.Recipients = RecipientsPath
	}
	return host.Script(host.Render(templates, "snapshot.sh", data))
}

// Snapshot saves a verified snapshot on the member, in DefaultBackupDir. The file's name starts with the purpose.
// It runs the timer's own function on the host, so the data does not cross the SSH connection.
func (c Client) Snapshot(ctx context.Context, purpose string) error {
	path := fmt.Sprintf("%s/%s-%s.db", DefaultBackupDir, purpose, time.Now().UTC().Format("20060102T150405Z"))
	const draft = ".slipway-draft-once.db"
	define := "if [ -e " + RecipientsPath + " ]; then\n" + SnapshotFunction(c.port, draft, true) +
		"else\n" + SnapshotFunction(c.port, draft, false) + "fi\n"
	_, err := c.host.Run(ctx, define+host.Call("snapshot", path))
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
			return fmt.Errorf("the backup on %s: %w", member.Name, err)
		}
		return nil
	})
}
