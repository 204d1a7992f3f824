package compat

import (
	"fmt"
	"strings"
)

// Violation is the error of every check in this package.
type Violation struct {
	Rule   string // what is wrong, in one clause that names the versions
	Remedy string // what would work
}

func (v *Violation) Error() string { return v.Rule + "; " + v.Remedy }

// upgradePath lists the minors from one version to a later one of the same
// major: "1.31 -> 1.32 -> 1.33". A mistyped 1.340 must not fill the screen.
func upgradePath(from, to Version) string {
	const longest = 20
	var steps []string
	for v := from; v.Minor < to.Minor; v.Minor++ {
		if len(steps) == longest {
			steps = append(steps, "...")
			break
		}
		steps = append(steps, v.Series())
	}
	return strings.Join(append(steps, to.Series()), " -> ")
}

func minors(n int) string {
	if n == 1 {
		return "1 minor version"
	}
	return fmt.Sprintf("%d minor versions", n)
}
