package converge

import (
	"fmt"
	"strings"
)

// RefusedError holds every reason for which an apply will not go on.
type RefusedError struct {
	Findings []Finding
	// Midway is set when steps had run before the cause appeared.
	Midway bool
}

func (e *RefusedError) Error() string {
	if e.Midway {
		return "Stopped before the next step:\n\n" + FormatFindings(e.Findings)
	}
	return "Refused before changing anything:\n\n" + FormatFindings(e.Findings)
}

// StepError names the subject, the step, the cause and the remedy.
type StepError struct {
	Step Step
	Err  error
}

func (e *StepError) Error() string {
	next := e.Step.Next
	if next == "" {
		next = "remove the cause above"
	}
	return fmt.Sprintf("%s: %s: %v\n  Next: %s, then run the same command again; it resumes where this one stopped.\n",
		e.Step.Subject, e.Step.Name, e.Err, next)
}

func (e *StepError) Unwrap() error { return e.Err }

// StuckError means that steps succeeded and yet left things as they were.
type StuckError struct {
	Findings []Finding
	Steps    []string
}

func (e *StuckError) Error() string {
	return fmt.Sprintf("These steps ran without effect:\n\n%s\n\n%s\n\n"+
		"Next: look for something else on the host that undoes them, such as configuration management.",
		strings.Join(e.Steps, "\n"), FormatFindings(e.Findings))
}

// FormatFindings lists findings, each with what to do about it.
func FormatFindings(findings []Finding) string {
	lines := make([]string, len(findings))
	for i, f := range findings {
		lines[i] = f.Advice()
	}
	return strings.Join(lines, "\n")
}
