package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	helm "helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// abandonedAfter is how long someone else's pending revision is taken to be at work: three times Helm's own timeout.
const abandonedAfter = 15 * time.Minute

// Release is the converge.System of one Helm release.
type Release struct {
	access.Scope
	Spec

	waiter kube.Waiter
	secret chart.Values
	// kept holds what this run has spared from Helm's deletions.
	kept []converge.Finding
}

// New touches nothing.
func New(site access.Scope, spec Spec) *Release {
	return &Release{Scope: site, Spec: spec, waiter: kube.Waiter{Limit: spec.WaitLimit}}
}

// Compare implements converge.System.
func (r *Release) Compare(o Observed) converge.Plan {
	plan := converge.Plan{Findings: slices.Clone(r.kept)}
	switch obstacle := r.obstacle(o); {
	case obstacle != nil:
		plan.Report(*obstacle)
	case r.Intent == access.Delete:
		if o.History.Installed() {
			plan.Then(r.step("uninstall", func(ctx context.Context) error { return r.uninstall(ctx, o) }))
		}
	default:
		if why := r.outdated(o.History); why != "" && (!r.Imported || r.Inputs != nil) {
			plan.Drift(r.Title(), "%s", why)
		}
		if o.Candidate != nil {
			r.revise(&plan, o)
		}
		r.repair(&plan, o)
	}
	for i, finding := range plan.Findings {
		plan.Findings[i].Text = chart.Redact(finding.Text, r.secret)
	}
	return plan
}

// obstacle is what keeps this state from touching the release at all.
func (r *Release) obstacle(o Observed) *converge.Finding {
	stop := func(next, format string, args ...any) *converge.Finding {
		return new(r.Obstacle(r.Title(), fmt.Sprintf(format, args...), next))
	}
	if o.Problem != "" {
		return stop(o.Next, "%s", o.Problem)
	}
	if !o.History.Installed() {
		return nil
	}
	last, owner := o.History.Last(), o.History.Owner()
	switch foreign := owner != "" && owner != r.Owner; {
	case r.Intent == access.Create && last.Labels[formatLabel] == "":
		return stop("choose another name, or import it", "exists already, and was not made by Slipway")
	case r.Intent == access.Create && foreign && last.Labels[settingsLabel] != r.digest():
		return stop(
			"if you renamed the resource, add a moved block; otherwise import it",
			"exists already, with other settings, and belongs to another resource",
		)
	case r.Intent == access.Delete && foreign:
		return &converge.Finding{
			Subject:  r.Title(),
			Severity: converge.Warning,
			Text:     "is left alone, since another resource has adopted it",
		}
	case r.Intent != access.Create && foreign:
		return stop("take it out of this state with terraform state rm", "has been adopted by another resource")
	case last.Info.Status.IsPending() && !o.History.ours() && o.At.Sub(last.Info.LastDeployed.Time) < abandonedAfter:
		return stop(
			"wait for that; after "+abandonedAfter.String()+" it counts as interrupted",
			"revision %d is %s: another Helm command may be at work",
			last.Version,
			last.Info.Status,
		)
	}
	if r.Intent == access.Delete || o.Candidate != nil {
		if err := o.History.checkDiscovered(o.Catalog); err != nil {
			return stop(kube.DiscoveryAdvice, "%v", err)
		}
	}
	return nil
}

// outdated says why a new revision may be due, or is empty.
func (r *Release) outdated(h History) string {
	switch {
	case !h.Installed():
		return "is not installed"
	case h.status() == helm.StatusFailed:
		return fmt.Sprintf("revision %d has failed", h.Last().Version)
	case h.status() != helm.StatusDeployed:
		return fmt.Sprintf("revision %d was left %s", h.Last().Version, h.status())
	case !h.ours():
		return fmt.Sprintf("revision %d was made outside Terraform", h.Last().Version)
	case h.Last().Labels[settingsLabel] != r.digest():
		return fmt.Sprintf("revision %d has other settings", h.Last().Version)
	}
	return ""
}

// revise lists the steps to a new revision.
func (r *Release) revise(plan *converge.Plan, o Observed) {
	c := o.Candidate
	if c.Repeats && !o.History.ours() {
		plan.Then(r.step("adopt the deployed revision", func(ctx context.Context) error {
			return relabel(ctx, o.Client, o.History.Last(), r.labels(o.History.Last().Version))
		}))
		return
	}
	plan.Report(r.check(c)...)
	if o.History.Installed() && o.History.status() == helm.StatusUninstalling {
		// It is wanted after all. What the uninstall has deleted is then drift.
		plan.Then(r.step("call the uninstall off", func(context.Context) error {
			o.History.Last().SetStatus(helm.StatusDeployed, "Uninstall called off")
			o.History.Last().Info.Deleted = helmtime.Time{}
			return records(o.Client, r.Namespace).Update(o.History.Last())
		}))
		return
	}
	if o.History.Installed() && o.History.status().IsPending() {
		plan.Then(r.step("close the interrupted revision", func(context.Context) error {
			o.History.Last().SetStatus(helm.StatusFailed, "Interrupted")
			return records(o.Client, r.Namespace).Update(o.History.Last())
		}))
	}
	if c.NoNamespace {
		plan.Then(
			r.step(
				"create the namespace",
				func(ctx context.Context) error { return r.createNamespace(ctx, o.Client, c) },
			),
		)
	}
	for _, object := range c.Objects {
		if d := (kube.Difference{Wanted: object, Live: c.Existing[kube.Title(object)]}); d.Reclaim() {
			plan.Then(
				r.step(
					"free "+kube.Title(object),
					func(ctx context.Context) error { return o.Client.Mend(ctx, o.Catalog, d) },
				),
			)
		}
	}
	if definitions := r.definitions(c); definitions != nil {
		plan.Then(
			r.step(
				"apply the CRDs",
				func(ctx context.Context) error { return crds.Install(ctx, o.Client, definitions) },
			),
		)
	}
	if o.History.upgradable() {
		plan.Then(r.step("upgrade", func(ctx context.Context) error { return r.upgrade(ctx, o) }))
	} else {
		plan.Then(r.step("install", func(ctx context.Context) error { return r.install(ctx, o) }))
	}
}

func (r *Release) step(name string, do func(context.Context) error) converge.Step {
	return converge.Step{
		Subject: r.Title(),
		Name:    name,
		Do:      func(ctx context.Context) error { return r.redact(do(ctx)) },
	}
}

func (r *Release) await(ctx context.Context, o Observed) error {
	var objects []*unstructured.Unstructured
	for _, object := range o.Objects {
		if object.Live != nil {
			objects = append(objects, object.Wanted)
		}
	}
	return r.waiter.Await(ctx, o.Client, o.Catalog, objects, false)
}

// Settled reports whether the release was seen as this state's own, and deployed.
func (r *Release) Settled(o Observed) bool {
	return r.Intent != access.Delete && r.obstacle(o) == nil && o.History.Installed() &&
		o.History.status() == helm.StatusDeployed
}

// Prove implements converge.System.
func (r *Release) Prove(ctx context.Context, last Observed, touched []string) error {
	return r.ProveAlso(ctx, last, touched, func(context.Context) error { return nil })
}

// ProveAlso claims the release only after the caller's own proof, so that a create that has failed can be retried with other settings.
func (r *Release) ProveAlso(
	ctx context.Context,
	last Observed,
	touched []string,
	proof func(context.Context) error,
) error {
	if last.Problem != "" && len(touched) > 0 {
		return errors.New(last.Problem)
	}
	if !r.Settled(last) {
		return nil
	}
	if r.Wait {
		if err := r.await(ctx, last); err != nil {
			return r.redact(err)
		}
	}
	if err := proof(ctx); err != nil {
		return r.redact(err)
	}
	// Every revision, since helm rollback brings an old one's labels back.
	for _, revision := range last.History {
		if revision.Labels[access.OwnerLabel] != r.Owner {
			if err := relabel(ctx, last.Client, revision, map[string]string{access.OwnerLabel: r.Owner}); err != nil {
				return err
			}
		}
	}
	return nil
}
