package etcd

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/backup"
)

func savesASnapshot(d *diff) bool { return d.restoring || beginsUpgrade(d) }

// prepareSealingEarly is for the members that may save the snapshot before a restore or an upgrade.
// Others wait, so that a package which cannot be had keeps no member from starting.
func prepareSealingEarly(d *diff) converge.Plan {
	return converge.Plan{Stages: d.planSealing((*member).healthy).Stages}
}

func prepareSealing(d *diff) converge.Plan { return d.planSealing((*member).stays) }

func (d *diff) planSealing(isConcerned func(*member) bool) (plan converge.Plan) {
	var steps []converge.Step
	for _, m := range d.where(func(m *member) bool { return m.owned && isConcerned(m) }) {
		repair := backup.CompareSealing(d.spec.Backup, m.Snapshot, m.installScript("age"))
		if !repair.Needed() {
			continue
		}
		plan.Report(repair.Findings(m.Name)...)
		step := m.repairStep(StepPrepareSealing, repair)
		steps = append(steps, withAdvice("put the program age on the host yourself; on Red Hat it is in EPEL", step))
	}
	plan.Then(steps...)
	return converge.WithKind(BackupDrift, plan)
}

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
