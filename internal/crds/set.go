package crds

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Kind is the resource's type.
const Kind = "slipway_crds"

// Set is the converge.System of one source's CRDs.
type Set struct {
	access.Site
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
}

// Observed is one look at the cluster.
type Observed struct {
	access.Visit
	Wanted []kube.Difference
	// Others are the stored CRDs that are not among the wanted.
	Others []Other
}

// Other is a CRD that is known only by name.
type Other struct {
	Name       string
	Live       *unstructured.Unstructured
	HasObjects bool
}

// Observe implements converge.System.
func (s *Set) Observe(ctx context.Context) (Observed, error) {
	o := Observed{Visit: s.Visit(ctx)}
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
		other.HasObjects = other.Live != nil && !s.Unread && HasObjects(ctx, o.Client, other.Live)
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
		case d.Live == nil || s.Intent != access.Keep && !s.applied:
			due = append(due, d.Wanted)
		default:
			mends = append(mends, converge.Step{Subject: d.Wanted.GetName(), Name: "repair", Do: func(ctx context.Context) error {
				return o.Client.Mend(ctx, o.Catalog, d)
			}})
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
	for _, line := range d.Lines() {
		plan.Drift(subject, "%s", line)
	}
	if why, _ := unestablished(d.Live); why != "" && !differs {
		plan.Report(converge.Finding{Subject: subject, Text: why, Kind: converge.Lasting, Next: "see kubectl describe crd " + d.Live.GetName()})
	}
	if d.Unchecked != "" {
		plan.Report(converge.Finding{Subject: subject, Text: "was not checked for drift: " + d.Unchecked, Kind: converge.Warning})
	}
	if !slices.Contains(s.Stored, d.Live.GetName()) && !s.applied && differs {
		plan.Report(converge.Finding{Subject: subject, Text: "exists already, and is taken over and changed", Kind: converge.Warning})
	}
	return len(d.Changes) > 0 || s.Intent != access.Keep && !s.applied
}

// holder names another owner of a CRD. One that nobody claims, as from a chart's crds folder, is there to be taken over.
func (s *Set) holder(live *unstructured.Unstructured) string {
	if release := live.GetAnnotations()[kube.ReleaseNameNote]; release != "" {
		return "the Helm release " + release
	}
	if owner := live.GetLabels()[access.OwnerLabel]; owner != "" && owner != s.Owner {
		return "another " + Kind
	}
	return ""
}

func (s *Set) compareOthers(plan *converge.Plan, o Observed) (steps []converge.Step) {
	for _, other := range o.Others {
		subject := kube.Title(named(other.Name))
		switch {
		case other.Live == nil && s.Unread:
			plan.Drift(subject, "is missing")
		case other.Live == nil || s.Unread:
		case s.holder(other.Live) != "":
			plan.Report(converge.Finding{Subject: subject, Kind: converge.Warning, Text: "is kept, since it now belongs to " + s.holder(other.Live)})
		case other.HasObjects && !s.DeleteWithObjects:
			plan.Report(converge.Finding{
				Subject: subject, Kind: converge.Warning, Text: "is kept, since it still has objects",
				Next: "if they may go: kubectl delete crd " + other.Name,
			})
			if other.Live.GetLabels()[access.OwnerLabel] != "" {
				steps = append(steps, converge.Step{Subject: other.Name, Name: "give it up", Do: func(ctx context.Context) error {
					return setOwner(ctx, o.Client, other.Name, "null")
				}})
			}
		default:
			steps = append(steps, converge.Step{Subject: other.Name, Name: "delete", Do: func(ctx context.Context) error {
				return remove(ctx, o.Client, other.Name)
			}})
		}
	}
	return steps
}

func setOwner(ctx context.Context, client *kube.Client, name, ownerJSON string) error {
	patch := fmt.Sprintf(`{"metadata":{"labels":{%q:%s}}}`, access.OwnerLabel, ownerJSON)
	_, err := collection(client).Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: kube.FieldManager})
	return err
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
		if adopted && live.GetLabels()[access.OwnerLabel] != s.Owner && live.GetAnnotations()[kube.ReleaseNameNote] == "" {
			if err := setOwner(ctx, last.Client, live.GetName(), fmt.Sprintf("%q", s.Owner)); err != nil {
				return err
			}
		}
	}
	return nil
}
