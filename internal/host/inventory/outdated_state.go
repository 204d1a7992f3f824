package inventory

import (
	"errors"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// OutdatedState is the finding that a later apply has changed the hosts than the one that wrote this state.
const OutdatedState converge.FindingKind = "outdated state"

// IsOutdatedState reports whether an apply was refused because its state is older than the hosts.
func IsOutdatedState(err error) bool {
	refused, ok := errors.AsType[*converge.RefusedError](err)
	return ok && slices.ContainsFunc(refused.Findings, func(f converge.Finding) bool { return f.Kind == OutdatedState })
}

// refuseOutdatedState compares the state with the hosts, whose markers hold what the last apply declared.
// An old copy of the state would undo later applies,
// or destroy a part of a cluster that has since grown or been protected.
//
// Markers that declare what this run wants are fine:
// an apply was killed after its proof, before it could store the state.
func (s *State) refuseOutdatedState() {
	if s.Creating() || s.Disowned || s.StoredDeclared == nil {
		return
	}
	var newest int64
	proved := slices.DeleteFunc(slices.Clone(s.HostStates),
		func(h HostState) bool { return h.Marker == nil || !h.Marker.Verified })
	for _, h := range proved {
		newest = max(newest, h.Marker.Serial)
	}
	if newest <= s.StoredSerial && s.StoredSerial != 0 {
		return
	}
	var example HostState
	var differing []string
	for _, h := range proved {
		if h.Marker.Serial != newest {
			continue // It was down during the last apply.
		}
		example, differing = h, s.differences(s.StoredDeclared(h.Name), h.Marker)
		if len(differing) == 0 || !s.Deleting() && len(s.differences(s.Declared(h.Name), h.Marker)) == 0 {
			return
		}
	}
	if len(differing) == 0 {
		return
	}
	s.Outdated = true
	s.Findings = append(s.Findings, converge.Finding{
		Kind: OutdatedState, Subject: s.Name, Severity: converge.Refusal,
		Text: "this state is older than the hosts, on which a later apply has set " + strings.Join(differing, ", "),
		Next: "use the newest state, or apply the configuration of that later apply. " +
			"If both are lost, take the resource out with terraform state rm, " +
			"and import it with the ID " + example.Route(),
	})
}

// differences names the attributes that matter, and in which a marker differs from a declaration.
func (s *State) differences(declared Declaration, marker *Marker) []string {
	return slices.DeleteFunc(declared.Differences(marker.Declared), func(name string) bool {
		if name == "deletion_protection" || name == s.HostsAttribute {
			return false
		}
		// A marker without a serial may hold the settings of an apply that failed.
		return marker.Serial == 0 || slices.Contains(s.IgnoredInAdoption, name)
	})
}
