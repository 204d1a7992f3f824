package health

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Unknown is a check that could not be made.
type Unknown struct {
	// What is the thing that was not checked, such as "webhooks".
	What, Cause string
	// Unsupported is set when the user lacks the right, or the API does not take such a request.
	// That is no fault of the cluster.
	Unsupported bool
}

// Unknowns are the checks of one observation that could not be made.
type Unknowns []Unknown

// unknown is empty for a nil error.
func unknown(what string, err error) Unknowns {
	if err == nil {
		return nil
	}
	unsupported := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsBadRequest(err)
	return Unknowns{{What: what, Cause: stable(kube.Cause(err)), Unsupported: unsupported}}
}

// mustLast gives a failed read a second try.
func (u Unknowns) mustLast(r *Reader) time.Duration {
	if slices.ContainsFunc(u, func(one Unknown) bool { return !one.Unsupported }) {
		return r.glance()
	}
	return 0
}

// Findings has a line for each cause. What is unsupported is only a warning.
func (u Unknowns) Findings(subject string) (findings []converge.Finding) {
	reason := func(one Unknown) Unknown { return Unknown{Cause: one.Cause, Unsupported: one.Unsupported} }
	for _, same := range groupBy(u, reason) {
		what := names(same.items, func(one Unknown) string { return one.What })
		finding := fault(FindingUnknown, subject, "cannot check "+what+": "+same.key.Cause,
			"check the API servers and etcd, and plan again")
		if same.key.Unsupported {
			finding.Severity = converge.Warning
			finding.Next = ""
		}
		findings = append(findings, finding)
	}
	return findings
}
