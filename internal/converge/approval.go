package converge

import "slices"

// RiskKind says why a repair needs the user's approval. The values are stored in Terraform's private state.
type RiskKind string

// The kinds of repair that need approval.
const (
	RemovesMember RiskKind = "removes-member"
	MovesData     RiskKind = "moves-data"
	LowersVersion RiskKind = "lowers-version"
	UpgradesChart RiskKind = "upgrades-chart"
)

// Risk is what a user approves. The zero value needs no approval.
type Risk struct {
	Kind RiskKind `json:"kind"`
	// Object is what the repair acts on, as it was observed, such as a program and its version.
	// An approval lapses when that changes.
	Object string `json:"object,omitempty"`
}

// Approval is one risky repair of one subject.
type Approval struct {
	Subject string `json:"subject"`
	Risk
}

// Approvals returns the risky repairs that a user approves along with this plan's drift.
func (p *Plan) Approvals() []Approval {
	var approvals []Approval
	for _, f := range p.WithSeverity(Repairable, Unrepairable, Refusal) {
		if f.RequiresApproval.Kind != "" {
			approvals = append(approvals, Approval{f.Subject, f.RequiresApproval})
		}
	}
	return approvals
}

// unapproved returns a refusal for each repair that requires approval, and that the approved plan did not show.
func (o Options) unapproved(plan Plan) []Finding {
	var refusals []Finding
	for _, f := range plan.WithSeverity(Repairable) {
		approved := slices.Contains(o.Approved, Approval{f.Subject, f.RequiresApproval})
		if f.RequiresApproval.Kind == "" || approved || slices.Contains(o.Edited, f.Subject) {
			continue
		}
		f.Severity = Refusal
		f.Next = "the plan did not show this, and its repair needs your approval: plan again"
		refusals = append(refusals, f)
	}
	return refusals
}
