package kube

import (
	"regexp"
	"slices"
)

var otherElection = regexp.MustCompile(`^--leader-elect(=false|-resource-name)`)

// IgnoresLease reports whether a component with these flags does without the Lease of its own name.
// Such a Lease may still exist, left from earlier settings.
func IgnoresLease(flags []string) bool { return slices.ContainsFunc(flags, otherElection.MatchString) }
