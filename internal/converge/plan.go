// Package converge is the one loop behind every resource: observe, compare, execute, prove.
package converge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// System is something with a wanted state. The receiver holds what is wanted.
type System[O any] interface {
	// Observe changes nothing. A host that does not answer is data, not an error.
	Observe(context.Context) (O, error)
	// Compare is pure: all I/O sits in the steps that it returns.
	Compare(O) Plan
	// Prove uses the system as its users would. Touched lists the subjects of the steps that ran.
	Prove(ctx context.Context, last O, touched []string) error
}

// Severity says what an apply does about a finding.
type Severity int

const (
	// Repairable findings are drift that an apply removes.
	Repairable Severity = iota
	// Unrepairable findings are drift that an apply reports and leaves.
	Unrepairable
	// Refusal findings stop an apply before it changes anything more.
	Refusal
	// Warning findings are not drift.
	Warning
)

// Finding is one thing that is not as wanted. Its text holds no time of day and no secret.
type Finding struct {
	Kind                FindingKind
	Subject, Text, Next string
	Severity            Severity
	// RequiresApproval is set when the repair may only run if the plan that the user approved has shown it.
	RequiresApproval Risk
	// Transient marks a refusal that a later look may not find, such as a failed read. See Plan.Wait.
	Transient bool
	// Symptom marks a finding that is left out when an earlier phase has reported drift on its subject.
	Symptom bool
}

// Line is the finding as it stands in a plan.
func (f Finding) Line() string { return f.Subject + ": " + f.Text }

// Advice is the line, followed by what to do about it.
func (f Finding) Advice() string {
	if f.Next == "" {
		return f.Line()
	}
	return f.Line() + "\n  Next: " + f.Next
}

// Step is one change. It must be safe to kill and to run again.
type Step struct {
	Kind          StepKind
	Subject, Name string
	// Disruptive steps take something down, so they are seen through even after Ctrl-C.
	// The parts of one that only wait can opt out, with Interruptible.
	Disruptive bool
	// RunTogether steps wait for each other, so their stage runs whole, whatever the bound.
	RunTogether bool
	// Impact is what the step disrupts. It counts from the moment that a phase plans the step, even behind a gate.
	Impact []Impact
	// Next is what to try if the step fails.
	Next string
	Do   func(context.Context) error
}

// Plan is the outcome of a comparison. The steps of one stage run in parallel.
type Plan struct {
	Findings []Finding
	Stages   [][]Step
	// Expected is the impact of steps that are held back for a later plan of the same apply.
	Expected []Impact
}

// Report returns a plan that has only findings.
func Report(findings ...Finding) Plan { return Plan{Findings: findings} }

// WithKind returns the plan, with the kind given to those of its findings that have none.
func WithKind(kind FindingKind, plan Plan) Plan {
	plan.Findings = slices.Clone(plan.Findings)
	for i, finding := range plan.Findings {
		plan.Findings[i].Kind = cmp.Or(finding.Kind, kind)
	}
	return plan
}

// Report adds findings.
func (p *Plan) Report(findings ...Finding) { p.Findings = append(p.Findings, findings...) }

// Note adds a finding of any severity, with what to do about it.
func (p *Plan) Note(subject string, severity Severity, next, format string, args ...any) {
	p.Report(Finding{Subject: subject, Severity: severity, Text: fmt.Sprintf(format, args...), Next: next})
}

// Wait adds a refusal that may pass by itself, such as a failed read.
// An apply runs none of this plan's steps. It looks again for a bounded time, and then stops with this cause.
func (p *Plan) Wait(subject, next, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	p.Report(Finding{Subject: subject, Severity: Refusal, Transient: true, Text: text, Next: next})
}

// Drift adds a repairable finding.
func (p *Plan) Drift(subject, format string, args ...any) {
	p.Report(Finding{Subject: subject, Text: fmt.Sprintf(format, args...)})
}

// Then adds a stage, unless it is empty.
func (p *Plan) Then(steps ...Step) {
	if len(steps) > 0 {
		p.Stages = append(p.Stages, steps)
	}
}

// Idle reports whether the plan has no step.
func (p *Plan) Idle() bool { return len(p.Stages) == 0 }

// WithSeverity returns the findings of the given severities, sorted and without repeats.
func (p *Plan) WithSeverity(severities ...Severity) []Finding {
	found := slices.DeleteFunc(slices.Clone(p.Findings),
		func(f Finding) bool { return !slices.Contains(severities, f.Severity) })
	slices.SortStableFunc(found, func(a, b Finding) int { return strings.Compare(a.Line(), b.Line()) })
	return slices.CompactFunc(found, func(a, b Finding) bool { return a.Line() == b.Line() })
}

// Lines returns what a Terraform plan shows as drift.
func (p *Plan) Lines() []string {
	lines := []string{}
	for _, f := range p.WithSeverity(Repairable, Unrepairable, Refusal) {
		lines = append(lines, f.Line())
	}
	return lines
}

// StepNames names the steps, one string per stage.
func (p *Plan) StepNames() []string {
	outline := []string{}
	for _, stage := range p.Stages {
		names := make([]string, len(stage))
		for i, step := range stage {
			names[i] = step.Subject + ": " + step.Name
		}
		outline = append(outline, strings.Join(names, "; "))
	}
	return outline
}
