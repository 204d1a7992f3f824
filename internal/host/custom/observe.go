package custom

import (
	_ "embed"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var (
	//go:embed observe.sh
	observeLibrary host.Script
	//go:embed change.sh
	changeLibrary host.Script
)

const answerName = "host settings"

// Probe reads all that Compare and Check need. Of a file it reads only a checksum, since that may be a secret.
func (s Spec) Probe() host.Probe {
	script := observeLibrary + host.Call("show_record")
	for _, name := range s.Packages {
		script += host.Call("show_package", name)
	}
	for _, name := range s.Modules {
		script += host.Call("show_module", name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sysctls)) {
		script += host.Call("show_sysctl", name, sysctlPath(name))
	}
	for _, file := range s.allFiles() {
		script += host.Call("show_file", file.Path)
	}
	probe := host.ProbeScript(answerName, script)
	if slices.ContainsFunc(s.Files, func(f File) bool { return f.Keeps }) {
		probe += host.ProbeWritten()
	}
	return probe
}

// observed is the answer to Probe.
type observed struct {
	// These list what the host records as Slipway's doing.
	ownPackages, ownSysctls, ownFiles []string

	installed map[string]bool
	// modules holds "loaded", "loadable" or "absent".
	modules map[string]string
	// sysctls holds the value of each that exists, and readOnly those that root cannot write.
	sysctls  map[string]string
	readOnly map[string]bool
	files    map[string]observedFile
	// notFiles holds the paths at which there is a folder, a link or a device.
	notFiles map[string]bool
}

type observedFile struct {
	mode       fs.FileMode
	owner, sum string
}

// parse reads lines of fields that are separated by tabs: a word, a name, and what is known of it.
func parse(snapshot host.Snapshot) observed {
	o := observed{
		installed: map[string]bool{}, modules: map[string]string{}, sysctls: map[string]string{},
		readOnly: map[string]bool{}, files: map[string]observedFile{}, notFiles: map[string]bool{},
	}
	for line := range strings.Lines(snapshot.Answers[answerName].Output) {
		word, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		name, value, _ := strings.Cut(rest, "\t")
		switch word {
		case "own-package":
			o.ownPackages = append(o.ownPackages, name)
		case "own-sysctl":
			o.ownSysctls = append(o.ownSysctls, name)
		case "own-file":
			o.ownFiles = append(o.ownFiles, name)
		case "installed":
			o.installed[name] = true
		case "module":
			o.modules[name] = value
		case "sysctl":
			o.sysctls[name] = withSingleSpaces(value)
		case "read-only":
			o.readOnly[name] = true
		case "not-a-file":
			o.notFiles[name] = true
		case "file":
			if words := strings.Fields(value); len(words) >= 3 {
				mode, _ := strconv.ParseUint(words[0], 8, 32) // One that cannot be read differs from any wanted mode.
				o.files[name] = observedFile{mode: fs.FileMode(mode), owner: words[1], sum: words[2]}
			}
		}
	}
	return o
}

// withSingleSpaces makes a list of numbers comparable, which the kernel prints with tabs.
func withSingleSpaces(value string) string { return strings.Join(strings.Fields(value), " ") }
