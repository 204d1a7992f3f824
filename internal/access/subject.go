package access

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// The kinds of finding that every resource in a cluster has.
const (
	// FindingUnreachable is about a session's Problem.
	FindingUnreachable converge.FindingKind = "unreachable"
	// FindingForeign is about something that belongs to another owner.
	FindingForeign converge.FindingKind = "foreign"
)

// Subject makes the findings and steps that are about one thing.
type Subject struct {
	Name   string
	intent Intent
}

// About returns the subject of that name.
func (s Scope) About(name string) Subject { return Subject{Name: name, intent: s.Intent} }

// Drift is a finding that an apply repairs.
func (s Subject) Drift(kind converge.FindingKind, text string) converge.Finding {
	return s.Finding(converge.Repairable, kind, text, "")
}

// Warning is a finding that is not drift.
func (s Subject) Warning(kind converge.FindingKind, text, next string) converge.Finding {
	return s.Finding(converge.Warning, kind, text, next)
}

// Refusal is a finding that stops an apply.
func (s Subject) Refusal(kind converge.FindingKind, text, next string) converge.Finding {
	return s.Finding(converge.Refusal, kind, text, next)
}

// Blocking is a finding that stops a run which has a change to make. Any other run only reports it.
func (s Subject) Blocking(kind converge.FindingKind, text, next string) converge.Finding {
	if s.intent.IsChange() {
		return s.Refusal(kind, text, next)
	}
	return s.Finding(converge.Unrepairable, kind, text, next)
}

// Finding is a finding of any severity. Next says what to do about it.
func (s Subject) Finding(severity converge.Severity, kind converge.FindingKind, text, next string) converge.Finding {
	return converge.Finding{Kind: kind, Subject: s.Name, Severity: severity, Text: text, Next: next}
}

// Step is a step that changes the subject.
func (s Subject) Step(kind converge.StepKind, name string, do func(context.Context) error) converge.Step {
	return converge.Step{Kind: kind, Subject: s.Name, Name: name, Do: do}
}
