package converge

import (
	"slices"
	"testing"
)

func TestPartsGiveEveryFindingAndOnlyTheFirstSteps(t *testing.T) {
	var parts Parts
	parts.Report(Finding{Subject: "a", Text: "is old", Severity: Warning})
	if !parts.Settled() {
		t.Error("a warning unsettles the parts")
	}
	for _, subject := range []string{"b", "c"} {
		var plan Plan
		plan.Drift(subject, "is missing")
		plan.Then(Step{Subject: subject, Name: "make it"})
		parts.Add(plan)
	}
	whole := parts.Plan()
	if got := append(
		whole.Lines(),
		whole.StepNames()...); parts.Settled() ||
		!slices.Equal(got, []string{"b: is missing", "c: is missing", "b: make it"}) {
		t.Errorf("got %q", got)
	}
}
