package host

import (
	"fmt"
	"io/fs"

	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Modes of the files that Slipway writes.
const (
	Public  fs.FileMode = 0o644
	Private fs.FileMode = 0o600
)

// File is a file as it should be.
type File struct {
	Path, Content string
	Mode          fs.FileMode
	// Owner is a user other than root. Only Put heeds it.
	Owner string
	// Parse lets a finding name the setting that differs. Without it, none is named.
	Parse func(content string) configdiff.List
	// Shown reports whether a setting's value is known not to be secret. Without it, none is shown.
	Shown func(key string) bool
	// After makes a new content take effect, where no unit of Slipway's loads it.
	After Script
}

// Problem says how the host's file differs, or is empty.
func (f File) Problem(snapshot Snapshot) string {
	found, exists := snapshot.Files[f.Path]
	switch {
	case !exists:
		return f.Path + " is missing"
	case found.Content == pki.Redact(f.Content):
		return AccessProblem(f.Path, found, f.Mode)
	case f.Parse == nil:
		return f.Path + " is not the cluster's copy"
	}
	if difference := configdiff.Explain(f.Parse(found.Content), f.Parse(f.Content), f.Shown); difference != "" {
		return f.Path + ": " + difference
	}
	return f.Path + " is edited, in its comments or layout"
}

// AccessProblem says how a file's mode or owner differs, or is empty.
func AccessProblem(path string, found ObservedFile, mode fs.FileMode) string {
	switch {
	case found.Mode != mode:
		return fmt.Sprintf("%s has mode %04o, want %04o", path, uint32(found.Mode), uint32(mode))
	case found.UID != 0:
		return fmt.Sprintf("%s belongs to user %d, want root", path, found.UID)
	}
	return ""
}
