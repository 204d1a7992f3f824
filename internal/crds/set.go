package crds

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Kind is the resource's type.
const Kind = "slipway_crds"

// Set is the converge.System of one source's CRDs.
type Set struct {
	access.Scope
	// Title stands for the set as a whole.
	Title  string
	Wanted []*unstructured.Unstructured
	// Stored names the CRDs in state. Unread is set when their source has changed or gone, so that only their presence can be judged.
	Stored []string
	Unread bool
	// DeleteWithObjects lets a CRD that leaves the set take its objects along.
	DeleteWithObjects bool

	// applied is set once this run has applied the CRDs. An edit always does, since a dry run does not show a label or annotation that goes.
	applied bool
	// givenUp holds the warning about each CRD that this run has kept and given up.
	givenUp []converge.Finding
}

// Observed is one look at the cluster.
type Observed struct {
	access.Session
	Wanted []kube.Difference
	// Others are the stored CRDs that are not among the wanted.
	Others []Other
}

// Other is a CRD that is known only by name.
type Other struct {
	Name  string
	Live  *unstructured.Unstructured
	Usage kube.Usage
}

// Observe implements converge.System.
func (s *Set) Observe(ctx context.Context) (Observed, error) {
	o := Observed{Session: s.Open(ctx)}
	if o.Problem != "" {
		return o, context.Cause(ctx)
	}
	var err error
	if o.Wanted, err = o.Client.Diff(ctx, o.Catalog, s.Wanted); err != nil {
		return o, err
	}
	for _, name := range s.Stored {
		if slices.Contains(Bundle{Definitions: s.Wanted}.Names(), name) {
			continue
		}
		other := Other{Name: name}
		if other.Live, err = o.Client.Live(ctx, o.Catalog, named(name)); err != nil {
			o.Fail(name+" cannot be read", err)
			break
		}
		if other.Live != nil && !s.Unread {
			other.Usage = UsageOf(ctx, o.Client, other.Live)
		}
		o.Others = append(o.Others, other)
	}
	return o, context.Cause(ctx)
}

// Compare implements converge.System.
func (s *Set) Compare(o Observed) converge.Plan {
	var plan converge.Plan
	if o.Problem != "" {
		plan.Report(s.Obstacle(s.Title, o.Problem, o.Next))
		return plan
	}
	var due []*unstructured.Unstructured
	var mends []converge.Step
	for _, d := range o.Wanted {
		switch {
		case !s.judge(&plan, o.Catalog, d):
		case d.Live == nil || s.Intent != access.Repair && !s.applied:
			due = append(due, kube.WithClaim(d.Wanted, s.claim(d.Live)))
		default:
			mends = append(
				mends,
				converge.Step{Subject: d.Wanted.GetName(), Name: "repair", Do: func(ctx context.Context) error {
					return o.Client.Mend(ctx, o.Catalog, d)
				}},
			)
		}
	}
	if due != nil {
		plan.Then(converge.Step{Subject: s.Title, Name: "apply the CRDs", Do: func(ctx context.Context) error {
			s.applied = true
			return Install(ctx, o.Client, due)
		}})
	}
	plan.Then(mends...)
	plan.Otherwise(s.compareOthers(&plan, o)...)
	return plan
}

// judge reports what is wrong with a wanted CRD, and whether it needs writing.
func (s *Set) judge(plan *converge.Plan, catalog kube.Catalog, d kube.Difference) (due bool) {
	subject := kube.Title(d.Wanted)
	switch {
	case !catalog.Serves(d.Wanted):
		why, next := catalog.Unserved(d.Wanted)
		plan.Report(s.Obstacle(subject, why, next))
		return false
	case d.Unreadable != "":
		plan.Report(s.Obstacle(subject, "cannot be read: "+d.Unreadable, "check the API and the credentials"))
		return false
	case d.Missing():
		plan.Drift(subject, "is missing")
		return true
	}
	differs := len(d.Changes) > 0 || d.Unchecked != ""
	if holder := s.holder(d.Live); holder != "" {
		if differs {
			plan.Report(s.Obstacle(subject, "belongs to "+holder+", and differs", "declare it in one place only"))
		}
		return false
	}
	if refusals := CheckStored(d.Wanted, d.Live); refusals != nil {
		plan.Report(s.Obstacle(subject, refusals[0].Text, refusals[0].Next))
		return false
	}
	if lost := losses(d.Wanted, d.Live); lost != nil && s.claim(d.Live) != kube.ClaimMade {
		plan.Report(
			s.Obstacle(subject, "was not made by this resource, and would lose "+converge.ListNames(lost), fmt.Sprintf(
				"use a source that has them; or hand the CRD over, for good: kubectl annotate --overwrite crd %s %s=%s",
				d.Live.GetName(), kube.ClaimAnnotation, kube.ClaimMade)),
		)
		return false
	}
	for _, line := range d.Lines() {
		plan.Drift(subject, "%s", line)
	}
	if why, _ := unestablished(d.Live); why != "" && !differs {
		plan.Report(
			converge.Finding{
				Subject:  subject,
				Text:     why,
				Severity: converge.Unrepairable,
				Next:     "see kubectl describe crd " + d.Live.GetName(),
			},
		)
	}
	if d.Unchecked != "" {
		plan.Report(
			converge.Finding{
				Subject:  subject,
				Text:     "was not checked for drift: " + d.Unchecked,
				Severity: converge.Warning,
			},
		)
	}
	if !slices.Contains(s.Stored, d.Live.GetName()) && s.claim(d.Live) == kube.ClaimAdopted {
		plan.Note(
			subject,
			converge.Warning,
			"",
			"exists already, so this resource updates it, and will never delete it",
		)
	}
	return len(d.Changes) > 0 || s.Intent != access.Repair && !s.applied
}

// compareOthers returns the steps that delete or give up the CRDs which have left the set.
func (s *Set) compareOthers(plan *converge.Plan, o Observed) (steps []converge.Step) {
	for _, other := range o.Others {
		if other.Live == nil && s.Unread {
			plan.Drift(kube.Title(named(other.Name)), "is missing")
		}
		if other.Live == nil || s.Unread {
			continue
		}
		deletion := kube.Deletion{
			Live: other.Live, Claim: s.claim(other.Live), Holder: s.holder(other.Live), Usage: other.Usage,
			InKarmada: o.Catalog.IsKarmada(), DeleteData: s.DeleteWithObjects,
		}
		why := deletion.ReasonToKeep()
		if why == "" {
			steps = append(
				steps,
				converge.Step{Subject: other.Name, Name: "delete", Do: func(ctx context.Context) error {
					return remove(ctx, o.Client, o.Catalog, other.Live)
				}},
			)
			continue
		}
		if other.Live.GetLabels()[access.OwnerLabel] == s.Owner {
			steps = append(
				steps,
				converge.Step{Subject: other.Name, Name: "give it up", Do: func(ctx context.Context) error {
					s.givenUp = append(s.givenUp, kube.KeptWarning(other.Live, why))
					return setOwner(ctx, o.Client, other.Name, "", kube.ClaimAdopted)
				}},
			)
		}
		// Once it is given up it counts as adopted, which is not why it was kept.
		warning := kube.KeptWarning(other.Live, why)
		if i := slices.IndexFunc(
			s.givenUp,
			func(f converge.Finding) bool { return f.Subject == warning.Subject },
		); i >= 0 {
			warning = s.givenUp[i]
		}
		plan.Report(warning)
	}
	return steps
}

// Prove implements converge.System. It claims the CRDs only now, so that a create that has failed stands in nobody's way.
func (s *Set) Prove(ctx context.Context, last Observed, touched []string) error {
	if last.Problem != "" && len(touched) > 0 {
		return errors.New(last.Problem)
	}
	if last.Problem != "" || s.Intent == access.Delete {
		return nil
	}
	var present []*unstructured.Unstructured
	for _, d := range last.Wanted {
		if d.Live != nil {
			present = append(present, d.Live)
		}
	}
	if err := AwaitServed(ctx, last.Client, present); err != nil {
		return err
	}
	for _, live := range present {
		adopted := !slices.Contains(s.Stored, live.GetName()) || s.holder(live) == ""
		if adopted && live.GetLabels()[access.OwnerLabel] != s.Owner &&
			live.GetAnnotations()[kube.ReleaseNameNote] == "" {
			claim := s.claim(live)
			if claim == kube.ClaimForeign {
				claim = kube.ClaimAdopted
			}
			if err := setOwner(ctx, last.Client, live.GetName(), s.Owner, claim); err != nil {
				return err
			}
		}
	}
	return nil
}
