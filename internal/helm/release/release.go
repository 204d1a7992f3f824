package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	helm "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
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
	log *applyLog
}

// applyLog is what the steps of one apply have seen, and the cluster does not record. No phase reads it.
type applyLog struct {
	waiter ready.Waiter
	// kept holds a warning for each object that has left the release, and was not deleted.
	// No observation could find those, since the release's records have ceased to name them.
	kept []converge.Finding
}

// New touches nothing.
func New(scope access.Scope, spec Spec) *Release {
	return &Release{Scope: scope, Spec: spec, log: &applyLog{waiter: ready.Waiter{Limit: spec.WaitLimit}}}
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
	// An apply shows only the warnings of its last plan, so each plan repeats these.
	plan.Findings = slices.Concat(o.kept, plan.Findings)
	for i, finding := range plan.Findings {
		plan.Findings[i].Text = chart.Redact(finding.Text, o.secret)
	}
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

func (r *Release) awaitReady(ctx context.Context, o Observed) error {
	var objects []*unstructured.Unstructured
	for _, object := range o.Objects {
		if object.Live != nil {
			objects = append(objects, object.Wanted)
		}
	}
	return r.log.waiter.Await(ctx, o.API, objects, false)
}

// Deployed reports whether the release was seen as this state's own, deployed, and still wanted.
func (r *Release) Deployed(o Observed) bool {
	return r.Intent != access.Delete && r.blocker(o) == nil && o.History.deployed()
}

// Prove implements converge.System.
func (r *Release) Prove(ctx context.Context, last Observed, touched []string) error {
	return r.ProveAlso(ctx, last, touched, func(context.Context) error { return nil })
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

// SecretsChanged reports whether the secret values that are given differ from those of the deployed revision.
func (r *Release) SecretsChanged(ctx context.Context) (bool, error) {
	client, err := r.Connect(ctx, r.Connector)
	if err != nil {
		return false, err
	}
	history, err := ReadHistory(client, r.Namespace, r.Name)
	if err != nil || r.outdated(history) != "" {
		return false, err
	}
	secret, err := r.secretValues(ctx, client, history)
	if err != nil {
		return false, err
	}
	return !reflect.DeepEqual(chart.Merge(r.Values, secret), chart.Merge(nil, history.Values())), nil
}

// Components observes the releases of a larger resource, whose specs may change from one observation to the next.
// Its zero value is ready for use.
type Components struct{ logs map[string]*applyLog }

// Component is one such release, as observed. Its zero value was not observed, and plans and proves nothing.
type Component struct {
	Observed
	release *Release
}

// Observe looks at a release through a session that several may share.
func (c *Components) Observe(
	ctx context.Context, scope access.Scope, session access.Session, spec Spec,
) (Component, error) {
	return c.observe(ctx, New(scope, spec), session, ReadHistory)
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
	if c.logs == nil {
		c.logs = map[string]*applyLog{}
	}
	r.log = cmp.Or(c.logs[r.Name], r.log)
	c.logs[r.Name] = r.log
	observed, err := r.observeIn(ctx, session, read)
	return Component{Observed: observed, release: r}, err
}

// Plan compares the observation.
func (c Component) Plan() converge.Plan {
	if c.release == nil {
		return converge.Plan{}
	}
	return c.release.Compare(c.Observed)
}

// Prove is the release's own proof.
func (c Component) Prove(ctx context.Context, touched []string) error {
	if c.release == nil {
		return nil
	}
	return c.release.Prove(ctx, c.Observed, touched)
}

// Running reports whether the wanted revision is deployed, and all of its objects exist and are ready.
// Until then there is no use in observing what depends on them.
func (c Component) Running() bool {
	down := func(object Object) bool { return object.lost() || object.Unready != "" }
	return c.release != nil && c.release.Deployed(c.Observed) && !c.release.needsRevision(c.History) &&
		!slices.ContainsFunc(c.Objects, down)
}

// AdoptedByAnother reports whether another state has adopted the release, and with it all that belongs with it.
func (c Component) AdoptedByAnother() bool {
	return c.release != nil && c.release.Intent != access.Create && c.release.hasOtherOwner(c.History)
}
