package encryption

import (
	"slices"
)

// Step is one change of the keys in use. Every API server must have restarted with one before the next.
type Step struct {
	// Name says what the step does. It is empty when there is nothing left to do.
	Name string
	// Rewrites is set when every Secret must first be written again, and be seen to be under the wanted key.
	Rewrites bool
	// InUse are the keys afterwards. The first one writes.
	InUse []KeyID
}

// IsOn reports whether API servers need a configuration for those keys in use.
func IsOn(inUse []KeyID) bool {
	return slices.ContainsFunc(inUse, func(id KeyID) bool { return id != KeyID{} })
}

// Next returns the step that leads from the keys in use toward the wanted one alone.
// A server must be able to read with a key before another one writes with it.
func Next(inUse []KeyID, wanted KeyID) Step {
	if len(inUse) == 0 {
		inUse = []KeyID{{}}
	}
	others := slices.DeleteFunc(slices.Clone(inUse), func(id KeyID) bool { return id == wanted })
	switch {
	case len(others) == 0:
		return Step{}
	case len(others) == len(inUse):
		return Step{Name: "read Secrets also with " + wanted.String(), InUse: append(others, wanted)}
	case inUse[0] != wanted:
		return Step{Name: "write Secrets with " + wanted.String(), InUse: append([]KeyID{wanted}, others...)}
	}
	return Step{Name: "rewrite every Secret with " + wanted.String(), Rewrites: true, InUse: []KeyID{wanted}}
}
