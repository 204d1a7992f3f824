package converge

import "slices"

// Phase is one part of a system's procedure. A system is one list of phases.
//
// Every phase gets the same input: what is wanted, what was observed, and their difference.
// No phase changes the input, and none sees what another has planned.
type Phase[Input any] struct {
	// Name says what the phase does, as a verb and an object.
	Name string
	// If, when set, is the condition under which the phase is planned at all, such as that the API is up.
	If func(Input) bool
	// Gate says when the phase's steps may run.
	Gate Gate
	// Plan is pure. It returns the phase's findings and steps.
	Plan func(Input) Plan
	// StopIf, when set, is the condition under which no later phase is planned.
	StopIf func(Input) bool
	// Stop means that no later phase is planned once this one is.
	Stop bool
	// ReportOnlyIf, when set, is the condition under which the whole plan loses its steps, and keeps its findings.
	ReportOnlyIf func(Input) bool
}

// Gate says how a phase depends on the steps of the others.
type Gate int

const (
	// Always runs the steps after those of the earlier phases, with no new observation in between.
	Always Gate = iota
	// AfterEarlierWork reports the findings at once, and holds the steps back until no earlier phase has a step.
	// They are then decided on a fresh observation, which is what a step that depends on health needs.
	AfterEarlierWork
	// UnlessEarlierWork leaves the whole phase out while an earlier one has a step.
	// It is for a refusal whose cause those steps may repair, and which would keep them from running.
	UnlessEarlierWork
	// BeforeLaterWork runs the steps only ahead of a later phase's, and they hold no phase back.
	// It is for a precaution, such as a snapshot, of which no observation shows that it has been taken.
	BeforeLaterWork
)

// PlanPhases plans each phase in turn, and joins the results.
func PlanPhases[Input any](phases []Phase[Input], input Input) Plan {
	var whole Plan
	var precautions [][]Step
	reportOnly := false
	for _, phase := range phases {
		if phase.If != nil && !phase.If(input) || phase.Gate == UnlessEarlierWork && !whole.Idle() {
			continue
		}
		part := phase.Plan(input)
		// A phase's own findings do not explain each other, so they are all judged before any is added.
		findings := slices.DeleteFunc(slices.Clone(part.Findings), func(f Finding) bool {
			return f.Symptom && whole.hasDrift(f.Subject)
		})
		whole.Report(findings...)
		if phase.Gate != BeforeLaterWork {
			whole.Expect(part.Impacts()...)
		}
		switch {
		case phase.Gate == BeforeLaterWork:
			precautions = append(precautions, part.Stages...)
		case !part.Idle() && (phase.Gate == Always || whole.Idle()):
			whole.Stages = slices.Concat(whole.Stages, precautions, part.Stages)
			precautions = nil
		}
		reportOnly = reportOnly || phase.ReportOnlyIf != nil && phase.ReportOnlyIf(input)
		if phase.Stop || phase.StopIf != nil && phase.StopIf(input) {
			break
		}
	}
	if reportOnly {
		whole.Stages = nil
		whole.Expected = nil
	}
	return whole
}

// InOrder returns a plan of the stages that have a step.
func InOrder(stages ...[]Step) (plan Plan) {
	for _, stage := range stages {
		plan.Then(stage...)
	}
	return plan
}

// StepsFor returns a step for each item, to run as one stage.
func StepsFor[T any](items []T, step func(T) Step) []Step {
	steps := make([]Step, len(items))
	for i, item := range items {
		steps[i] = step(item)
	}
	return steps
}

// hasDrift reports whether the plan has a finding about the subject that is more than a warning.
func (p *Plan) hasDrift(subject string) bool {
	return slices.ContainsFunc(p.Findings,
		func(f Finding) bool { return f.Subject == subject && f.Severity != Warning })
}
