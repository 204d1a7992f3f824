package converge

// StepKind says what a step does. Code and tests go by the kind, and never by the step's name.
// Each package declares the kinds of its own steps.
type StepKind string

// FindingKind says what a finding is about. Code and tests go by the kind, and never by the finding's text.
// Each package declares the kinds of its own findings.
type FindingKind string

// Health is whether something works. The zero value is HealthUnknown, so a read that was never made counts as failed.
type Health int

const (
	// HealthUnknown counts against a disruption or a deletion, and never for one.
	HealthUnknown Health = iota
	// Healthy means that it has passed its check.
	Healthy
	// Unhealthy means that the check was made, and that it failed.
	Unhealthy
)
