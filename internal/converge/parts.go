package converge

import (
	"context"
	"errors"
)

// Parts is one look at systems that make up a larger one, each of which builds on those before it.
type Parts []Part

// Part is what a look at one of them has given. Prove may be nil.
type Part struct {
	Plan
	Prove func(ctx context.Context, touched []string) error
}

// PartOf compares a system's observation.
func PartOf[O any](system System[O], observed O) Part {
	return Part{
		system.Compare(observed),
		func(ctx context.Context, touched []string) error { return system.Prove(ctx, observed, touched) },
	}
}

// Add appends a part that needs no proof.
func (p *Parts) Add(plan Plan) { *p = append(*p, Part{Plan: plan}) }

// Report appends a part that has only findings.
func (p *Parts) Report(findings ...Finding) { p.Add(Plan{Findings: findings}) }

// Plan has the findings of all parts, and the steps of the first that has any: the later ones are decided on a fresh look.
func (p Parts) Plan() Plan {
	var whole Plan
	for _, part := range p {
		if whole.Report(part.Findings...); whole.Idle() {
			whole.Stages = part.Stages
		}
	}
	return whole
}

// Settled reports whether there is neither drift nor a step.
func (p Parts) Settled() bool {
	whole := p.Plan()
	return whole.Idle() && len(whole.Lines()) == 0
}

// Prove runs each part's proof in turn. Drift that is left after a change has kept later parts from being looked at, and so fails it.
func (p Parts) Prove(ctx context.Context, touched []string) error {
	if whole := p.Plan(); len(touched) > 0 && len(whole.Lines()) > 0 {
		return errors.New(FormatFindings(whole.WithSeverity(Repairable, Unrepairable)))
	}
	for _, part := range p {
		if part.Prove != nil {
			if err := part.Prove(ctx, touched); err != nil {
				return err
			}
		}
	}
	return nil
}
