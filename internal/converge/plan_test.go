package converge

import "testing"

func TestLinesAreSortedWithoutRepeatsOrWarnings(t *testing.T) {
	var plan Plan
	plan.Drift("h2", "is %s", "stopped")
	plan.Report(Finding{Subject: "h3", Text: "is in maintenance", Severity: Warning},
		Finding{Subject: "h1", Text: "is unreachable", Severity: Unrepairable})
	plan.Drift("h2", "is stopped")
	same(t, plan.Lines(), "h1: is unreachable", "h2: is stopped")
}

func TestAnEmptyStageIsNotAdded(t *testing.T) {
	var plan Plan
	plan.Then()
	plan.Then(Step{Subject: "h1", Name: "restart"})
	same(t, plan.StepNames(), "h1: restart")
}
