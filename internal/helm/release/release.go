package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	helm "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ready"
)

// abandonedAfter is how long someone else's pending revision is taken to be at work: three times Helm's own timeout.
const abandonedAfter = 15 * time.Minute

// Release is the converge.System of one Helm release.
type Release struct {
	access.Scope
	Spec
	// waiter is shared by the steps of one apply. No phase reads it.
	waiter *ready.Waiter
}

// New touches nothing.
func New(scope access.Scope, spec Spec) *Release {
	return &Release{Scope: scope, Spec: spec, waiter: &ready.Waiter{Limit: spec.WaitLimit}}
}

func (r *Release) subject() access.Subject { return r.About(r.Title()) }

// Compare implements converge.System.
func (r *Release) Compare(o Observed) converge.Plan {
	procedure := phases
	if r.Intent == access.Delete {
		procedure = destroyPhases
	}
	in := input{Observed: o, release: r, blocker: r.blocker(o), drift: r.objectDrift(o)}
	plan := converge.PlanPhases(procedure, in)
	plan.Expect(r.revisionImpact(o)...)
	r.redactPlan(&plan, o.secret)
	return plan
}

// blocker is what keeps this state from touching the release at all, or nil.
func (r *Release) blocker(o Observed) *converge.Finding {
	block := func(kind converge.FindingKind, text, next string) *converge.Finding {
		return new(r.subject().Blocking(kind, text, next))
	}
	if o.Problem != "" {
		return block(access.FindingUnreachable, o.Problem, o.Next)
	}
	if !o.History.Installed() {
		return nil
	}
	const foreign = access.FindingForeign
	last := o.History.last()
	switch hasOtherOwner := r.hasOtherOwner(o.History); {
	case r.Intent == access.Create && last.Labels[formatLabel] == "":
		return block(foreign, "exists already, and was not made by Slipway", "choose another name, or import it")
	case r.Intent == access.Create && hasOtherOwner && last.Labels[settingsLabel] != r.digest():
		return block(foreign, "exists already, with other settings, and belongs to another resource",
			"if you renamed the resource, add a moved block; otherwise import it")
	case r.Intent == access.Delete && hasOtherOwner:
		return new(r.subject().Warning(foreign, "is left alone, since another resource has adopted it", ""))
	case r.Intent != access.Create && hasOtherOwner:
		const next = "take it out of this state with terraform state rm"
		return block(foreign, "has been adopted by another resource", next)
	}
	recent := o.At.Sub(last.Info.LastDeployed.Time) < abandonedAfter
	if last.Info.Status.IsPending() && !o.History.madeBySlipway() && recent {
		text := fmt.Sprintf("revision %d is %s: another Helm command may be at work", last.Version, last.Info.Status)
		return block(FindingBusy, text, "wait for that; after "+abandonedAfter.String()+" it counts as interrupted")
	}
	if r.Intent == access.Delete || o.Candidate != nil {
		if err := o.History.checkDiscovered(o.Catalog); err != nil {
			return block(apply.FindingUnreadable, err.Error(), kube.DiscoveryAdvice)
		}
	}
	return nil
}

func (r *Release) hasOtherOwner(h History) bool { return h.Owner() != "" && h.Owner() != r.Owner }

// outdated says why the last revision is not the one that the settings ask for, or is empty.
func (r *Release) outdated(h History) string {
	switch {
	case !h.Installed():
		return "is not installed"
	case h.status() == helm.StatusFailed:
		return fmt.Sprintf("revision %d has failed", h.last().Version)
	case h.status() != helm.StatusDeployed:
		return fmt.Sprintf("revision %d was left %s", h.last().Version, h.status())
	case !h.madeBySlipway():
		return fmt.Sprintf("revision %d was made outside Terraform", h.last().Version)
	case h.last().Labels[settingsLabel] != r.digest():
		return fmt.Sprintf("revision %d has other settings", h.last().Version)
	}
	return ""
}

// hasOldChart reports whether this provider embeds a later revision of the chart. An earlier one is never drift.
func (r *Release) hasOldChart(h History) bool {
	return h.Installed() && h.chartRevision() < r.ChartRevision
}

func (r *Release) needsRevision(h History) bool { return r.outdated(h) != "" || r.hasOldChart(h) }

// existingObjects returns, as they are wanted, those of the release's objects that the cluster has.
func (o Observed) existingObjects() (objects []*unstructured.Unstructured) {
	for _, object := range o.Objects {
		if object.Live != nil {
			objects = append(objects, object.Wanted)
		}
	}
	return objects
}

func (r *Release) awaitReady(ctx context.Context, o Observed) error {
	return r.waiter.Await(ctx, o.API, o.existingObjects(), false)
}

// MayTouch reports whether the cluster answers, and the release is neither another's nor busy.
func (r *Release) MayTouch(o Observed) bool { return r.blocker(o) == nil }

// Deployed reports whether the release was seen as this state's own, deployed, and still wanted.
func (r *Release) Deployed(o Observed) bool {
	return r.Intent != access.Delete && r.blocker(o) == nil && o.History.deployed()
}

// Prove implements converge.System.
func (r *Release) Prove(ctx context.Context, last Observed, touched []string) error {
	return r.ProveAlso(ctx, last, touched, func(ctx context.Context) error {
		if r.Proof == nil || !r.Wait || len(touched) == 0 && !r.Intent.IsChange() {
			return nil
		}
		return r.Proof(ctx, last.Client, last.existingObjects())
	})
}

// ProveAlso waits until the objects are ready, runs the caller's proof, and then labels the release with its owner.
// That comes last, so that a create that has failed can be retried with other settings.
func (r *Release) ProveAlso(
	ctx context.Context, last Observed, touched []string, proof func(context.Context) error,
) error {
	if last.Problem != "" && len(touched) > 0 {
		return errors.New(last.Problem)
	}
	if !r.Deployed(last) {
		return nil
	}
	if r.Wait {
		if err := r.awaitReady(ctx, last); err != nil {
			return last.redact(err)
		}
	}
	if err := proof(ctx); err != nil {
		return last.redact(err)
	}
	// Every revision gets the label, since helm rollback brings an old one's labels back.
	for _, revision := range last.History {
		if revision.Labels[access.OwnerLabel] != r.Owner {
			if err := relabel(ctx, last.Client, revision, map[string]string{access.OwnerLabel: r.Owner}); err != nil {
				return err
			}
		}
	}
	return nil
}

// ObserveWithHistory is Observe for a caller that has just read the release's history.
func (c *Components) ObserveWithHistory(
	ctx context.Context, scope access.Scope, session access.Session, spec Spec, history History,
) (Component, error) {
	known := func(*kube.Client, string, string) (History, error) { return history, nil }
	return c.observe(ctx, New(scope, spec), session, known)
}

func (c *Components) observe(
	ctx context.Context, r *Release, session access.Session, read historyReader,
) (Component, error) {
	if c.waiters == nil {
		c.waiters = map[string]*ready.Waiter{}
	}
	r.waiter = cmp.Or(c.waiters[r.Name], r.waiter)
	c.waiters[r.Name] = r.waiter
	observed, err := r.observeIn(ctx, session, read)
	return Component{Observed: observed, release: r}, err
}
