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
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// Kind is the resource's type.
const Kind = "slipway_crds"

// Set is the converge.System of one source's CRDs.
type Set struct {
	access.Scope
	// Title stands for the set as a whole.
	Title  string
	Wanted []*unstructured.Unstructured
	// Stored names the CRDs in state.
	Stored []string
	// SourceChanged is set when the source is no longer what state says. Only the CRDs' presence is then judged.
	SourceChanged bool
	// DeleteWithObjects lets a CRD that leaves the set take its objects along.
	DeleteWithObjects bool
}

// Observed is one look at the cluster.
type Observed struct {
	access.Session
	Wanted []apply.Difference
	// Others are the stored CRDs that are not among the wanted.
	Others []Other
}

// Other is a CRD that is known only by name.
type Other struct {
	Name  string
	Live  *unstructured.Unstructured
	Usage ownership.Usage
}

// Observe implements converge.System.
func (s *Set) Observe(ctx context.Context) (Observed, error) {
	o := Observed{Session: s.Open(ctx)}
	if o.Problem != "" {
		return o, context.Cause(ctx)
	}
	var err error
	if o.Wanted, err = apply.Diff(ctx, o.API, s.Wanted); err != nil {
		return o, err
	}
	wantedNames := Bundle{Definitions: s.Wanted}.Names()
	for _, name := range s.Stored {
		if slices.Contains(wantedNames, name) {
			continue
		}
		other := Other{Name: name}
		if other.Live, err = o.Get(ctx, named(name)); err != nil {
			o.Fail(name+" cannot be read", err)
			break
		}
		if other.Live != nil && !s.SourceChanged {
			other.Usage = UsageOf(ctx, o.Client, other.Live)
		}
		o.Others = append(o.Others, other)
	}
	return o, context.Cause(ctx)
}

// Compare implements converge.System.
func (s *Set) Compare(o Observed) converge.Plan {
	return converge.PlanPhases(phases, input{set: s, Observed: o})
}

// Prove implements converge.System: the CRDs are served. It then records which of them are this resource's.
// That comes last, so that a create that has failed stands in nobody's way.
func (s *Set) Prove(ctx context.Context, last Observed, touched []string) error {
	if last.Problem != "" && len(touched) > 0 {
		return errors.New(last.Problem)
	}
	if last.Problem != "" {
		return nil
	}
	if err := s.disownKept(ctx, last); err != nil || s.Intent == access.Delete {
		return err
	}
	var present []*unstructured.Unstructured
	for _, d := range last.Wanted {
		if d.Live != nil {
			present = append(present, d.Live)
		}
	}
	if err := awaitServed(ctx, last.Client, present); err != nil {
		return err
	}
	for _, live := range present {
		if err := s.own(ctx, last.API, live); err != nil {
			return err
		}
	}
	return nil
}

// own labels a wanted CRD as this resource's. It takes one from another state only as it enters the set.
func (s *Set) own(ctx context.Context, api kube.API, live *unstructured.Unstructured) error {
	lostToAnother := slices.Contains(s.Stored, live.GetName()) && s.holder(live) != ""
	inRelease := live.GetAnnotations()[kube.ReleaseNameAnnotation] != ""
	if lostToAnother || inRelease || live.GetLabels()[access.OwnerLabel] == s.Owner {
		return nil
	}
	claim := s.claim(live)
	if claim == ownership.Foreign {
		claim = ownership.Adopted
	}
	return setOwner(ctx, api, live.GetName(), &s.Owner, claim)
}

// disownKept takes this resource's label off the CRDs that have left the set, and were not deleted.
func (s *Set) disownKept(ctx context.Context, last Observed) error {
	for _, other := range last.Others {
		if s.SourceChanged || other.Live == nil || other.Live.GetLabels()[access.OwnerLabel] != s.Owner {
			continue
		}
		if err := setOwner(ctx, last.API, other.Name, nil, ownership.Adopted); err != nil {
			return fmt.Errorf("give %s up: %w", other.Name, err)
		}
	}
	return nil
}
