package crds

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// The kinds of steps.
const (
	StepApply  converge.StepKind = "apply-crds"
	StepRepair converge.StepKind = "repair-crd"
	StepDelete converge.StepKind = "delete-crd"
)

// The kinds of findings, besides those of access, apply and ownership.
const (
	FindingUnserved  converge.FindingKind = "api-unserved"
	FindingWouldLose converge.FindingKind = "crd-would-lose"
	FindingImmutable converge.FindingKind = "field-immutable"
	FindingUnusable  converge.FindingKind = "crd-unusable"
	FindingUnchecked converge.FindingKind = "unchecked"
	FindingAdopted   converge.FindingKind = "crd-adopted"
)

type input struct {
	set *Set
	Observed
}

// phases is the procedure of slipway_crds. A destroy is a set that wants no CRD.
var phases = []converge.Phase[input]{
	{Name: "reach the cluster", If: unreachable, Plan: reportUnreachable, Stop: true},
	{Name: "write the wanted CRDs", Plan: writeWanted},
	{Name: "find the stored CRDs", If: sourceChanged, Plan: reportMissing, Stop: true},
	{Name: "delete the CRDs that have left the set", Gate: converge.AfterEarlierWork, Plan: deleteOthers},
}

func unreachable(in input) bool { return in.Problem != "" }

func sourceChanged(in input) bool { return in.set.SourceChanged }

func reportUnreachable(in input) converge.Plan {
	return converge.Report(in.set.About(in.set.Title).Blocking(access.FindingUnreachable, in.Problem, in.Next))
}

// writeWanted applies the CRDs that are missing or edited, and repairs those that have drifted.
func writeWanted(in input) (plan converge.Plan) {
	s := in.set
	var due []*unstructured.Unstructured
	var dueImpacts []converge.Impact
	var repairs []converge.Step
	for _, d := range in.Wanted {
		findings, writable := s.check(in.Catalog, d)
		plan.Report(findings...)
		if !writable {
			continue
		}
		marked := ownership.WithClaim(d.Wanted, s.claim(d.Live))
		switch {
		case d.Live == nil, s.Intent.IsChange() && needsApply(d, marked):
			due = append(due, marked)
			dueImpacts = append(dueImpacts, writeImpact(d))
		case len(d.Changes) > 0:
			repair := func(ctx context.Context) error { return d.Repair(ctx, in.API) }
			step := s.About(d.Wanted.GetName()).Step(StepRepair, "repair", repair)
			repairs = append(repairs, step.WithImpact(writeImpact(d)))
		}
	}
	if due != nil {
		plan.Then(s.About(s.Title).Step(StepApply, "apply the CRDs", func(ctx context.Context) error {
			return installExactly(ctx, in, due)
		}).WithImpact(dueImpacts...))
	}
	plan.Then(repairs...)
	return plan
}

// needsApply reports whether a create or an edit has anything to write to a live CRD, its claim included.
func needsApply(d apply.Difference, marked *unstructured.Unstructured) bool {
	return len(d.Changes) > 0 || d.Unchecked != "" ||
		ownership.RecordedClaim(d.Live) == ownership.Unknown || apply.DropsMetadata(marked, d.Live)
}

// installExactly installs the CRDs, and takes out what people have added to those that existed.
func installExactly(ctx context.Context, in input, due []*unstructured.Unstructured) error {
	if err := Install(ctx, in.API, due); err != nil {
		return err
	}
	dueNames := Bundle{Definitions: due}.Names()
	for _, d := range in.Wanted {
		if len(d.Changes) == 0 || !slices.Contains(dueNames, d.Wanted.GetName()) {
			continue
		}
		if err := apply.RemoveAdditions(ctx, in.API, d.Wanted); err != nil {
			return err
		}
	}
	return nil
}

// check reports what is wrong with a wanted CRD, and whether this resource may write to it.
func (s *Set) check(catalog kube.Catalog, d apply.Difference) (findings []converge.Finding, writable bool) {
	subject := s.About(kube.Title(d.Wanted))
	blocked := func(kind converge.FindingKind, text, next string) ([]converge.Finding, bool) {
		return []converge.Finding{subject.Blocking(kind, text, next)}, false
	}
	switch {
	case !catalog.Serves(d.Wanted):
		why, next := catalog.Unserved(d.Wanted)
		return blocked(FindingUnserved, why, next)
	case d.Unreadable != "":
		return blocked(apply.FindingUnreadable, "cannot be read: "+d.Unreadable, kube.ReadAdvice(d.Unreadable))
	case d.Missing():
		return append(findings, subject.Drift(apply.FindingMissing, "is missing")), true
	}
	name := d.Live.GetName()
	differs := len(d.Changes) > 0 || d.Unchecked != ""
	if holder := s.holder(d.Live); holder != "" && differs {
		return blocked(access.FindingForeign, "belongs to "+holder+", and differs", "declare it in one place only")
	} else if holder != "" {
		return nil, false
	}
	if refusals := CheckStored(d.Wanted, d.Live); refusals != nil {
		return blocked(FindingWouldLose, refusals[0].Text, refusals[0].Next)
	}
	if d.NeedsReplacement() {
		return blocked(FindingImmutable, strings.Join(d.OnlyImmutable().Lines(), "; "),
			"use a source that has the live value; or save its objects, delete the CRD and apply")
	}
	if lost := losses(d.Wanted, d.Live); lost != nil && s.claim(d.Live) != ownership.Made {
		const command = "kubectl annotate --overwrite crd %s %s=%s"
		handOver := fmt.Sprintf(command, name, ownership.ClaimAnnotation, ownership.Made)
		return blocked(FindingWouldLose, "was not made by this resource, and would lose "+converge.ListNames(lost),
			"use a source that has them; or hand the CRD over, for good: "+handOver)
	}
	for _, line := range d.Lines() {
		findings = append(findings, subject.Drift(apply.FindingChanged, line))
	}
	if why, _ := whyUnusable(d.Live); why != "" && !differs {
		next := "see kubectl describe crd " + name
		findings = append(findings, subject.Finding(converge.Unrepairable, FindingUnusable, why, next))
	}
	if d.Unchecked != "" {
		findings = append(findings, subject.Warning(FindingUnchecked, "was not checked for drift: "+d.Unchecked, ""))
	}
	if !slices.Contains(s.Stored, name) && s.claim(d.Live) == ownership.Adopted {
		const text = "exists already, so this resource updates it, and will never delete it"
		findings = append(findings, subject.Warning(FindingAdopted, text, ""))
	}
	return findings, true
}

func reportMissing(in input) (plan converge.Plan) {
	for _, other := range in.Others {
		if other.Live == nil {
			plan.Report(in.set.About(kube.Title(named(other.Name))).Drift(apply.FindingMissing, "is missing"))
		}
	}
	return plan
}

// deleteOthers deletes the CRDs that may go, and warns of the rest. Prove gives those up.
func deleteOthers(in input) (plan converge.Plan) {
	var steps []converge.Step
	for _, other := range in.Others {
		if other.Live == nil {
			continue
		}
		deletion := ownership.Deletion{
			Live: other.Live, Claim: in.set.claim(other.Live), Holder: in.set.holder(other.Live), Usage: other.Usage,
			InKarmada: in.Catalog.IsKarmada(), DeleteData: in.set.DeleteWithObjects,
		}
		if deletion.ReasonToKeep() != "" {
			plan.Report(deletion.KeptWarning())
			continue
		}
		steps = append(steps, in.set.About(other.Name).Step(StepDelete, "delete", func(ctx context.Context) error {
			return remove(ctx, in.API, deletion)
		}).WithImpact(deleteImpact(other)))
	}
	plan.Then(steps...)
	return plan
}
