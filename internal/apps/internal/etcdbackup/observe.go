package etcdbackup

import (
	"context"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// Backups is the part of a converge.System that backs up and restores its etcd.
type Backups struct {
	scope    access.Scope
	spec     Spec
	subject  access.Subject
	releases release.Components
	// localFile caches the snapshot of a restore from this machine, so that it is copied and checked once.
	localFile snapshot.File
}

// New touches nothing.
func New(scope access.Scope, spec Spec) *Backups {
	return &Backups{scope: scope, spec: spec, subject: scope.About(spec.Namespace + "/" + spec.Name)}
}

// CheckSnapshot says why the application cannot run on a snapshot, as the rest of a sentence that starts with its name.
type CheckSnapshot func(snapshot.File) error

// Observed is one look at the backups. Its zero value plans nothing.
type Observed struct {
	backups *Backups
	session access.Session
	at      time.Time

	release release.Component
	// runs has an entry for each member, once the release is deployed.
	runs []runs

	record        record
	checkSnapshot CheckSnapshot
	// snapshotErr says why the local snapshot of a restore that is due cannot be used.
	snapshotErr error
}

// Observe looks through a session that has no problem.
func (b *Backups) Observe(ctx context.Context, session access.Session, check CheckSnapshot) (o Observed, err error) {
	o = Observed{backups: b, session: session, at: time.Now(), checkSnapshot: check}
	if o.release, err = b.releases.ObserveOptional(ctx, b.scope, session, b.spec.release()); err != nil {
		return o, err
	}
	if b.scope.Intent == access.Delete {
		return o, nil
	}
	if o.record, err = b.readRecord(ctx, session.Client); err != nil {
		return o, err
	}
	if o.restoreIsDue() && b.spec.Restore.Claim == "" {
		_, o.snapshotErr = o.openSnapshot(ctx)
	}
	if o.release.History.Serving() && b.spec.Schedule != nil {
		o.runs, err = b.observeRuns(ctx, session.Client, o.release.History)
	}
	return o, err
}

// PlanRelease installs, repairs or uninstalls the CronJobs. The claims stay, with their snapshots.
func (o Observed) PlanRelease() converge.Plan { return o.release.Plan() }

// Prove is the release's own proof. That a backup works is proved by the run that PlanRuns asks for.
func (o Observed) Prove(ctx context.Context, touched []string) error {
	return o.release.Prove(ctx, touched)
}
