package etcd

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/backup"
)

// repairBackups keeps the backup timer on each healthy member, or removes it if no backup is wanted.
func repairBackups(d *diff) (plan converge.Plan) {
	kind := StepBackUp
	if d.spec.Backup == nil {
		kind = StepRemoveBackup
	}
	var steps []converge.Step
	for _, m := range d.where(func(m *member) bool { return m.stays() && m.healthy() && !d.mustJoin(m) }) {
		repair := backup.Compare(d.spec.Backup, d.spec.ClientPort, m.Snapshot, m.Backup)
		if !repair.Needed() {
			continue
		}
		plan.Report(repair.Findings(m.Name)...)
		steps = append(steps, newStep(kind, m.Name, func(ctx context.Context) error {
			if err := m.host.Configure(ctx, repair); err != nil {
				return err
			}
			return m.change(ctx, backup.Activate(d.spec.Backup))
		}))
	}
	plan.Then(steps...)
	return converge.WithKind(BackupDrift, plan)
}
