package host

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Snapshot is what one look at a host showed. Files and programs are filed by path, and absent when missing.
type Snapshot struct {
	Down     *Outage `json:",omitempty"`
	Facts    Facts
	Files    map[string]ObservedFile
	Programs map[string]compat.Version
	Units    map[string]Unit
	Dirs     map[string]Dir
	// Answers may hold secrets. Whoever asked turns them into types of its own.
	Answers map[string]Answer `json:"-"`
}

// Snapshots are filed by route.
type Snapshots map[string]Snapshot

// Of returns a host's snapshot. A host that was not asked is down.
// So is one in maintenance that was asked for its other role, since its snapshot then lacks this role's probes.
func (s Snapshots) Of(spec Spec) Snapshot {
	if snapshot, ok := s[spec.Route()]; ok && !spec.Maintenance {
		return snapshot
	}
	return Snapshot{Down: &Outage{Text: "in maintenance"}}
}

// Outage says why a host could not be read.
type Outage struct{ Text, Next string }

// ObservedFile is a file on a host.
type ObservedFile struct {
	Mode fs.FileMode
	UID  int
	// Content has a digest in place of each private key, so that no comparison can leak one.
	Content string
	secret  string
}

// NewObservedFile wraps text that may hold private keys.
func NewObservedFile(content string) ObservedFile {
	return ObservedFile{Content: pki.Redact(content), secret: content}
}

// Reveal returns the content with its private keys.
func (f ObservedFile) Reveal() string { return cmp.Or(f.secret, f.Content) }

// Unit is the state of a systemd service.
type Unit struct {
	Active, Sub, FileState string
	PID                    int
	// Loaded holds the SHA-256 that each of its files had when the process started, by path.
	Loaded map[string]string
	// Running is the process's version, when the program on disk is no longer the one that runs.
	Running *compat.Version `json:",omitempty"`
}

// Up reports whether the unit has a process.
func (u Unit) Up() bool { return u.Active == "active" && u.PID != 0 }

// Dir is a folder, which need not exist, and the file system that would hold it.
type Dir struct {
	Size, Free int64
	// Inodes is zero on a file system that has no fixed number of them.
	Inodes, FreeInodes int64
	// ReadOnly is set when not even root can write there.
	ReadOnly bool
	// BrokenLink is set when the folder, or one above it, is a link to nothing.
	BrokenLink bool
	// Entries are the first few, leaving out lost+found and what Slipway has set aside.
	Entries []string
}

// Answer is the outcome of a ProbeScript. Output includes stderr.
type Answer struct {
	Output string
	OK     bool
}

// FirstLine shortens a program's complaint for a finding.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

func parseSnapshot(out string, now time.Time) (Snapshot, error) {
	s := Snapshot{
		Files: map[string]ObservedFile{}, Programs: map[string]compat.Version{}, Units: map[string]Unit{},
		Dirs: map[string]Dir{}, Answers: map[string]Answer{},
	}
	for rest := strings.Split(out, "\x00"); len(rest) > 4; rest = rest[4:] {
		kind, key, output, succeeded := rest[0], rest[1], rest[2], rest[3] == "0"
		switch kind {
		case "facts":
			s.Facts = parseFacts(output)
		case "files":
			maps.Copy(s.Files, parseFiles(output))
		case "program":
			s.Programs[key] = compat.Version{}
			if succeeded {
				s.Programs[key], _ = compat.Find(output)
			}
		case "unit":
			s.Units[key] = parseUnit(output)
		case "dir":
			s.Dirs[key] = parseDir(output)
		case "answer":
			s.Answers[key] = Answer{Output: output, OK: succeeded}
		case "clock":
			seconds, err := strconv.ParseInt(strings.TrimSpace(output), 10, 64)
			s.Facts.ClockOffset = time.Unix(seconds, 0).Sub(now).Truncate(time.Second)
			return s, err
		}
	}
	return Snapshot{}, errors.New("its answer was cut short")
}

// parseFiles takes the contents from the last to the first, since each ends where the next one's heading begins.
func parseFiles(output string) map[string]ObservedFile {
	files := map[string]ObservedFile{}
	listing, _, _ := strings.Cut(output, "\n==> ")
	for _, line := range slices.Backward(strings.Split(listing, "\n")) {
		words := strings.SplitN(line, " ", 3)
		heading := "\n==> " + words[len(words)-1] + " <==\n"
		start := strings.Index(output, heading)
		if start < 0 {
			continue // It went between the two readings.
		}
		file := NewObservedFile(output[start+len(heading):])
		output = output[:start]
		if _, err := fmt.Sscanf(line, "%o %d", &file.Mode, &file.UID); err == nil {
			files[words[2]] = file
		}
	}
	return files
}

func parseUnit(output string) Unit {
	f := parseFields(output)
	unit := Unit{
		Active: f.text("ActiveState"), Sub: f.text("SubState"), FileState: f.text("UnitFileState"),
		PID: f.number("MainPID"), Loaded: map[string]string{},
	}
	for _, line := range f["Loaded"] {
		sum, path, _ := strings.Cut(line, "  ")
		unit.Loaded[path] = sum
	}
	if f["Running"] != nil {
		version, _ := compat.Find(f.text("Running"))
		unit.Running = &version
	}
	return unit
}

func parseDir(output string) Dir {
	lines := strings.Split(strings.TrimSuffix(output, "\n"), "\n")
	var block, size, free, inodes, freeInodes int64
	var access string
	if _, err := fmt.Sscan(lines[0], &block, &size, &free, &inodes, &freeInodes, &access); err != nil {
		return Dir{Entries: lines[1:]}
	}
	return Dir{
		Size: block * size, Free: block * free, Inodes: inodes, FreeInodes: freeInodes,
		ReadOnly: access == "read-only", BrokenLink: access == "broken-link", Entries: lines[1:],
	}
}
