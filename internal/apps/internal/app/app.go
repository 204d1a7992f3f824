// Package app is what the applications share: the probe of a URL, logins, and the ladder of remedies.
package app

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// The kinds of finding that several applications have.
const (
	FindingUntestedVersion converge.FindingKind = "untested-version"
	FindingUnreachableURL  converge.FindingKind = "unreachable-from-pods"
	FindingNameTaken       converge.FindingKind = "name-taken"
	FindingHasMembers      converge.FindingKind = "has-members"
	FindingNotCleaned      converge.FindingKind = "not-cleaned"
	FindingExpiring        converge.FindingKind = "expiring"
	FindingUnused          converge.FindingKind = "unused"
)

// StepDeleteCluster deletes the object by which Karmada or KubeCube knows a member.
const StepDeleteCluster converge.StepKind = "delete-cluster"

// Refusal is a setting, or a change of one, that is not allowed.
type Refusal struct {
	// Attribute is where it is reported, as names joined by dots.
	Attribute string
	// RestsOn names the attributes that must be known for it to count.
	RestsOn         []string
	Summary, Detail string
}

// Repair is the plan of one finding and the step that removes it. If the step fails, it gives the finding's advice.
func Repair(finding converge.Finding, step converge.Step) converge.Plan {
	step.Next = cmp.Or(step.Next, finding.Next)
	return converge.Plan{Findings: []converge.Finding{finding}, Stages: [][]converge.Step{{step}}}
}

// RemoveUnused deletes what was made for a setting that is off. That is drift, since a failed edit can leave it behind.
func RemoveUnused(subject access.Subject, removal apply.Removal) converge.Plan {
	plan := removal.Plan()
	for _, impact := range converge.MergeImpacts(plan.Impacts()) {
		plan.Report(subject.Drift(FindingUnused, "no longer uses "+impact.Object))
	}
	return plan
}

// Settled reports whether the plans have neither drift nor a step.
func Settled(plans ...converge.Plan) bool {
	return !slices.ContainsFunc(plans, func(plan converge.Plan) bool { return !plan.Idle() || len(plan.Lines()) > 0 })
}

// CheckNoDriftLeft fails a proof when drift is left after a change: that drift has kept later phases from running.
func CheckNoDriftLeft(last converge.Plan, touched []string) error {
	if len(touched) > 0 && len(last.Lines()) > 0 {
		return errors.New(converge.FormatFindings(last.WithSeverity(converge.Repairable, converge.Unrepairable)))
	}
	return nil
}

// DeclaredEndpoint is the URL of a cluster's API, as far as the configuration tells.
// It is empty where a kubeconfig has it.
func DeclaredEndpoint(given string, target access.Target) string {
	if given == "" && target.Ref != nil && target.Nested == nil {
		return target.Ref.InternalURL()
	}
	return given
}

// CanCompare reports whether it is known if two results of DeclaredEndpoint are the same URL.
func CanCompare(before, after string) bool { return (before == "") == (after == "") }

// AbandonAdvice says what to do about a member that a destroy cannot reach.
func AbandonAdvice(member string) string {
	return fmt.Sprintf("bring it back; or, if it is gone for good, add %q to the provider's abandon_members", member)
}
