package converge

import (
	"testing"

	"gotest.tools/v3/assert"
)

// apiIsUp is the whole input of the phases in these tests.
type apiIsUp bool

func isUp(up apiIsUp) bool   { return bool(up) }
func isDown(up apiIsUp) bool { return !bool(up) }

// repairs is a phase's Plan that reports one finding on a host, and has one step for it.
func repairs(host, what string) func(apiIsUp) Plan {
	return func(apiIsUp) Plan {
		return Plan{
			Findings: []Finding{{Subject: host, Text: what}},
			Stages:   [][]Step{{{Subject: host, Name: "repair " + what}}},
		}
	}
}

func reports(findings ...Finding) func(apiIsUp) Plan {
	return func(apiIsUp) Plan { return Plan{Findings: findings} }
}

func TestPlanPhases(t *testing.T) {
	symptom := Finding{Subject: "h1", Text: "is down", Symptom: true}
	for _, c := range []struct {
		name         string
		phases       []Phase[apiIsUp]
		up           apiIsUp
		drift, steps []string
	}{
		{
			name:   "ungated steps follow each other",
			phases: []Phase[apiIsUp]{{Plan: repairs("h1", "a")}, {Plan: repairs("h1", "b")}},
			drift:  []string{"h1: a", "h1: b"},
			steps:  []string{"h1: repair a", "h1: repair b"},
		},
		{
			name:   "a gated phase reports, and holds its steps back behind earlier work",
			phases: []Phase[apiIsUp]{{Plan: repairs("h1", "a")}, {Gate: AfterEarlierWork, Plan: repairs("h1", "b")}},
			drift:  []string{"h1: a", "h1: b"},
			steps:  []string{"h1: repair a"},
		},
		{
			name:   "a gated phase runs once no earlier phase has a step",
			phases: []Phase[apiIsUp]{{Plan: reports()}, {Gate: AfterEarlierWork, Plan: repairs("h1", "b")}},
			drift:  []string{"h1: b"},
			steps:  []string{"h1: repair b"},
		},
		{
			name:   "a phase whose condition is false is left out, with its StopIf",
			phases: []Phase[apiIsUp]{{If: isUp, Plan: repairs("h1", "a"), StopIf: isDown}, {Plan: repairs("h1", "b")}},
			drift:  []string{"h1: b"},
			steps:  []string{"h1: repair b"},
		},
		{
			name:   "StopIf keeps its own phase, and leaves out the later ones",
			phases: []Phase[apiIsUp]{{Plan: repairs("h1", "a"), StopIf: isUp}, {Plan: repairs("h1", "b")}},
			up:     true,
			drift:  []string{"h1: a"},
			steps:  []string{"h1: repair a"},
		},
		{
			name: "a last resort is left out behind earlier work, with its Stop",
			phases: []Phase[apiIsUp]{
				{Plan: repairs("h1", "a")},
				{Gate: UnlessEarlierWork, Plan: repairs("h1", "b"), Stop: true},
				{Plan: repairs("h1", "c")},
			},
			drift: []string{"h1: a", "h1: c"},
			steps: []string{"h1: repair a", "h1: repair c"},
		},
		{
			name:   "a last resort is planned once no earlier phase has a step",
			phases: []Phase[apiIsUp]{{Plan: reports()}, {Gate: UnlessEarlierWork, Plan: repairs("h1", "b")}},
			drift:  []string{"h1: b"},
			steps:  []string{"h1: repair b"},
		},
		{
			name: "a precaution runs once, ahead of later work, and does not hold that back",
			phases: []Phase[apiIsUp]{
				{Gate: BeforeLaterWork, Plan: repairs("h1", "a")},
				{Plan: reports()},
				{Gate: AfterEarlierWork, Plan: repairs("h1", "b")},
				{Plan: repairs("h1", "c")},
			},
			drift: []string{"h1: a", "h1: b", "h1: c"},
			steps: []string{"h1: repair a", "h1: repair b", "h1: repair c"},
		},
		{
			name:   "a precaution does not run alone",
			phases: []Phase[apiIsUp]{{Gate: BeforeLaterWork, Plan: repairs("h1", "a")}, {Plan: reports()}},
			drift:  []string{"h1: a"},
			steps:  []string{},
		},
		{
			name: "ReportOnlyIf takes the steps of earlier and later phases, which still count as work",
			phases: []Phase[apiIsUp]{
				{Plan: repairs("h1", "a")},
				{Plan: reports(), ReportOnlyIf: isDown},
				{Plan: repairs("h1", "b"), ReportOnlyIf: isUp},
				{Gate: UnlessEarlierWork, Plan: repairs("h1", "c")},
			},
			drift: []string{"h1: a", "h1: b"},
			steps: []string{},
		},
		{
			name:   "a symptom is left out where earlier drift explains it",
			phases: []Phase[apiIsUp]{{Plan: repairs("h1", "a")}, {Plan: reports(symptom)}},
			drift:  []string{"h1: a"},
			steps:  []string{"h1: repair a"},
		},
		{
			name: "neither a warning nor another host's drift explains a symptom",
			phases: []Phase[apiIsUp]{
				{Plan: reports(Finding{Subject: "h1", Severity: Warning}, Finding{Subject: "h2", Text: "a"})},
				{Plan: reports(symptom)},
			},
			drift: []string{"h1: is down", "h2: a"},
			steps: []string{},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan := PlanPhases(c.phases, c.up)
			assert.DeepEqual(t, plan.Lines(), c.drift)
			assert.DeepEqual(t, plan.StepNames(), c.steps)
		})
	}
}
