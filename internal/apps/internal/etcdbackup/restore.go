package etcdbackup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// A restore has two halves, with a write of the record after each:
//
//  1. It checks the snapshot, and unpacks it beside each member's data. Nothing stops, and a failure changes nothing.
//  2. It stops etcd and its clients, and switches the folders. Any later apply finishes this half.
//
// It starts nothing. What it has stopped is then drift, which the application's own phases repair in their order.

// restoreIsDue is also true while another restore is unfinished: one that cannot be finished gives way to a new ID.
func (o Observed) restoreIsDue() bool {
	if o.backups == nil || o.backups.spec.Restore == nil || !o.backups.scope.Intent.IsChange() {
		return false
	}
	id := o.backups.spec.Restore.ID
	return id != o.record.switching && !slices.Contains(o.record.done, id)
}

// IsRestoring reports whether a restore is due or unfinished. Nothing may be started on the data until it has ended.
func (o Observed) IsRestoring() bool { return o.restoreIsDue() || o.record.switching != "" }

// CheckRestore refuses a restore that cannot be done. A snapshot in a claim takes a pod to read, and is checked later.
func (o Observed) CheckRestore() (plan converge.Plan) {
	if !o.restoreIsDue() {
		return plan
	}
	b, wanted := o.backups, o.backups.spec.Restore
	if b.scope.Intent == access.Create && !wanted.Confirmed {
		const text = "is a new resource with a restore block, and the cluster knows nothing of the restore %q"
		const next = "if the restore block is left from an earlier restore, take it out. " +
			"To restore, apply with %s=%s in the environment"
		plan.Report(b.subject.Refusal(FindingCannotRestore,
			fmt.Sprintf(text, wanted.ID), fmt.Sprintf(next, snapshot.ConfirmRestoreVariable, wanted.ID)))
	}
	if o.snapshotErr != nil {
		plan.Report(b.snapshotRefusal(o.snapshotErr))
	}
	return plan
}

func (b *Backups) snapshotRefusal(cause error) converge.Finding {
	text := b.spec.Restore.String() + " " + cause.Error()
	return b.subject.Refusal(FindingCannotRestore, text, "check the name, or use another snapshot")
}

// PlanRestore plans the half that comes next. It needs etcd's release to be installed, but not to be healthy.
func (o Observed) PlanRestore() (plan converge.Plan) {
	b := o.backups
	switch {
	case o.restoreIsDue():
		plan.Then(b.subject.Step(StepRestore, "unpack the snapshot", o.unpack))
	case o.record.switching != "":
		text := fmt.Sprintf("the restore %q has not been finished", o.record.switching)
		plan.Report(b.subject.Drift(FindingUnfinishedRestore, text))
		step := b.subject.Step(StepRestore, "switch to the restored data", o.switchData)
		plan.Then(step.WithImpact(b.spec.restoreImpact()...))
	}
	return plan
}

// openSnapshot returns a checked copy. Its error is the rest of a sentence that starts with the snapshot's name.
func (o Observed) openSnapshot(ctx context.Context) (file snapshot.File, err error) {
	b, wanted := o.backups, o.backups.spec.Restore
	switch {
	case wanted.Claim != "":
		file, err = o.pods().readSnapshot(ctx, wanted.Claim, wanted.Snapshot)
	case b.localFile.IsOpen():
		file = b.localFile
	default:
		if file, err = snapshot.OpenLocal(ctx, wanted.Snapshot); err == nil {
			b.localFile = file
		}
	}
	if err != nil {
		return file, err
	}
	running, known := kube.ImageVersion(b.spec.Storage.Image)
	switch {
	case !file.HasData:
		return file, errors.New("holds no data")
	case known && !running.AtLeast(file.Version.Major, file.Version.Minor):
		return file, fmt.Errorf("was written by etcd %s, and %s cannot read it", file.Version.Series(), running.Tag())
	}
	return file, o.checkSnapshot(file)
}

func (o Observed) unpack(ctx context.Context) (err error) {
	b, pods := o.backups, o.pods()
	defer func() { err = errors.Join(err, pods.remove(context.WithoutCancel(ctx))) }()
	// A killed run may have left its pods.
	if err := pods.remove(ctx); err != nil {
		return err
	}
	file, err := o.openSnapshot(ctx)
	if err != nil {
		return &converge.RefusedError{Findings: []converge.Finding{b.snapshotRefusal(err)}}
	}
	if err := pods.unpackEverywhere(ctx, file, b.spec.Restore.ID); err != nil {
		return fmt.Errorf("%w; nothing has been stopped", err)
	}
	o.record.switching = b.spec.Restore.ID
	return b.writeRecord(ctx, o.session.Client, o.record)
}

func (o Observed) switchData(ctx context.Context) (err error) {
	b, pods := o.backups, o.pods()
	defer func() { err = errors.Join(err, pods.remove(context.WithoutCancel(ctx))) }()
	if err := pods.remove(ctx); err != nil {
		return err
	}
	// The pods start first, so that one that cannot start finds etcd still running.
	members, err := pods.startAtMembers(ctx)
	if err != nil {
		return err
	}
	if err := pods.runEverywhere(ctx, members, shell(checkUnpackedScript, o.record.switching)); err != nil {
		return err
	}
	stop := func(ctx context.Context) error { return b.spec.stop(ctx, o.session.API) }
	if err := converge.Substep(ctx, "stop etcd and its clients", stop); err != nil {
		return err
	}
	if err := pods.runEverywhere(ctx, members, shell(switchScript, o.record.switching)); err != nil {
		return err
	}
	o.record.done = append(slices.Clone(o.record.done), o.record.switching)
	o.record.switching = ""
	return b.writeRecord(ctx, o.session.Client, o.record)
}

func (o Observed) pods() restorePods {
	return restorePods{client: o.session.Client, spec: o.backups.spec}
}
