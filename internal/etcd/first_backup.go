package etcd

import (
	"context"
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// BackUpNow runs the backup on each member that has the timer and answers.
// A new control plane calls it, because no backup is made while etcd is empty, and the timer's next may be a day away.
func (r Ref) BackUpNow(ctx context.Context, connector *host.Connector, snapshots host.Snapshots) error {
	script := host.Script(
		"if systemctl is-active -q " + backupTimer + " && systemctl is-active -q " + unit + "; then\n" +
			"systemctl start " + backupUnit + " 2>/dev/null || { journalctl -u " + backupUnit + " -n 15 -o cat --no-pager >&2; exit 1; }\nfi\n",
	)
	return converge.Each(connector.Parallel, r.Members, func(_ int, member host.Spec) error {
		if marker, _ := inventory.ReadMarker(snapshots.Of(member), host.RoleEtcd); marker == nil || marker.ID != r.ID {
			return nil
		}
		if _, err := connector.Host(member).Run(ctx, script); err != nil {
			return fmt.Errorf("the first backup, on %s: %w", member.Name, err)
		}
		return nil
	})
}
