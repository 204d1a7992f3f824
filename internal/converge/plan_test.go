package converge

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestLinesAreSortedWithoutRepeatsOrWarnings(t *testing.T) {
	var plan Plan
	plan.Drift("h2", "is %s", "stopped")
	plan.Report(Finding{Subject: "h3", Text: "is in maintenance", Severity: Warning},
		Finding{Subject: "h1", Text: "is unreachable", Severity: Unrepairable})
	plan.Drift("h2", "is stopped")
	assert.DeepEqual(t, plan.Lines(), []string{"h1: is unreachable", "h2: is stopped"})
}

func TestAnEmptyStageIsNotAdded(t *testing.T) {
	var plan Plan
	plan.Then()
	plan.Then(Step{Subject: "h1", Name: "restart"})
	assert.DeepEqual(t, plan.StepNames(), []string{"h1: restart"})
}
