// Package compat knows which versions of Kubernetes, etcd and containerd go
// together, and by which steps they may be upgraded.
package compat

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// Version is a release number. The zero value means "unknown".
type Version struct{ Major, Minor, Patch int }

// Nine digits always fit an int.
const number = `(0|[1-9][0-9]{0,8})`

var (
	exactVersion = regexp.MustCompile(`^v?` + number + `\.` + number + `\.` + number + `$`)
	dottedDigits = regexp.MustCompile(`[0-9]+(?:\.[0-9]+){2,}`)
)

// Parse reads a version as users write it: "1.34.3" or "v1.34.3".
func Parse(s string) (Version, error) {
	match := exactVersion.FindStringSubmatch(s)
	if match == nil {
		return Version{}, fmt.Errorf("%q is not a version: write three numbers, MAJOR.MINOR.PATCH, with no suffix", s)
	}
	var parts [3]int
	for i := range parts {
		parts[i], _ = strconv.Atoi(match[i+1]) // the pattern admits only numbers
	}
	return Version{parts[0], parts[1], parts[2]}, nil
}

// MustParse is Parse for constants. It panics on an error.
func MustParse(s string) Version {
	v, err := Parse(s)
	if err != nil {
		panic(err)
	}
	return v
}

// Find returns the first x.y.z in a program's output or an image reference.
// It passes over IP addresses, such as a registry's.
func Find(output string) (Version, bool) {
	for _, candidate := range dottedDigits.FindAllString(output, -1) {
		if v, err := Parse(candidate); err == nil {
			return v, true
		}
	}
	return Version{}, false
}

// String gives "1.34.3".
func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// Tag gives "v1.34.3".
func (v Version) Tag() string { return "v" + v.String() }

// Series gives "1.34".
func (v Version) Series() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// IsZero reports whether the version is unknown.
func (v Version) IsZero() bool { return v == Version{} }

// Compare returns -1, 0 or 1 as v is older than, equal to or newer than other.
func (v Version) Compare(other Version) int {
	return cmp.Or(v.compareSeries(other), cmp.Compare(v.Patch, other.Patch))
}

func (v Version) compareSeries(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor))
}

// AtLeast reports whether v is major.minor.0 or newer.
func (v Version) AtLeast(major, minor int) bool { return v.Compare(Version{major, minor, 0}) >= 0 }

// MarshalText writes the zero version as empty text.
func (v Version) MarshalText() ([]byte, error) {
	if v.IsZero() {
		return []byte{}, nil
	}
	return []byte(v.String()), nil
}

// UnmarshalText reads empty text as the zero version.
func (v *Version) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*v = Version{}
		return nil
	}
	parsed, err := Parse(string(text))
	if err != nil {
		return err
	}
	*v = parsed
	return nil
}
