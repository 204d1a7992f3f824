package custom

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// neededBySlipway are the packages that are never removed, whoever has installed them.
var neededBySlipway = []string{
	"iptables", "conntrack", "conntrack-tools", "haproxy", "keepalived", "curl", "openssl", "age",
}

// allFiles adds those that bring the modules and the sysctls back after a boot.
func (s Spec) allFiles() []File {
	const banner = "# Written by Slipway, from a host block. Edits show in terraform plan, and apply undoes them.\n"
	files := slices.Clone(s.Files)
	add := func(name string, lines []string) {
		if len(lines) > 0 {
			content := banner + strings.Join(lines, "\n") + "\n"
			files = append(files, File{
				Path:    name,
				Mode:    host.Public,
				Content: content,
				Digest:  fmt.Sprintf("%x", sha256.Sum256([]byte(content))),
			})
		}
	}
	var assignments []string
	for _, name := range slices.Sorted(maps.Keys(s.Sysctls)) {
		assignments = append(assignments, name+" = "+s.Sysctls[name])
	}
	add(modulesPath, s.Modules)
	add(sysctlsPath, assignments)
	return files
}

// Compare says how the host differs, and what puts it right.
// Exports is the lines that give a package manager its proxy.
//
// What is no longer declared is undone first. Then each kind comes before those that may need it:
// a package may bring a module, the user's file may configure one, and a module may bring a sysctl.
func (s Spec) Compare(snapshot host.Snapshot, exports host.Script) host.Repair {
	o := parse(snapshot)
	var repair host.Repair
	add := func(problem string, fix host.Script) {
		if !repair.Needed() {
			fix = changeLibrary + fix
		}
		repair.Add(problem, fix)
	}
	s.undoDropped(o, add)
	s.addPackages(o, add, snapshot.Facts.PackageManager(), exports)
	addFiles(o, snapshot, add, s.Files)
	for _, name := range s.Modules {
		if o.modules[name] != "loaded" {
			add("the kernel module "+name+" is not loaded", host.Call("quietly", "modprobe", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sysctls)) {
		want := withSingleSpaces(s.Sysctls[name])
		set := host.Call("set_sysctl", name, sysctlPath(name), want)
		if value, exists := o.sysctls[name]; !exists {
			add(fmt.Sprintf("sysctl %s is missing, want %s", name, want), set)
		} else if value != want {
			add(fmt.Sprintf("sysctl %s is %s, want %s", name, value, want), set)
		}
	}
	// These come last, so that a value that the kernel rejects is not tried again at each boot.
	addFiles(o, snapshot, add, s.allFiles()[len(s.Files):])
	return repair
}

type addProblem func(problem string, fix host.Script)

func (s Spec) undoDropped(o observed, add addProblem) {
	files := s.allFiles()
	for _, name := range slices.Sorted(slices.Values(o.ownFiles)) {
		if !slices.ContainsFunc(files, func(file File) bool { return file.Path == name }) {
			add(name+" is no longer declared; want it undone", host.Call("undo_file", name))
		}
	}
	for _, name := range slices.Sorted(slices.Values(o.ownSysctls)) {
		if _, declared := s.Sysctls[name]; !declared {
			add("sysctl "+name+" is no longer declared; want it undone", host.Call("undo_sysctl", name))
		}
	}
	for _, name := range slices.Sorted(slices.Values(o.ownPackages)) {
		undo := "undo_package"
		if slices.Contains(neededBySlipway, name) {
			undo = "forget_package"
		}
		if !slices.Contains(s.Packages, name) {
			add("the package "+name+" is no longer declared; want it removed", host.Call(undo, name))
		}
	}
}

func (s Spec) addPackages(o observed, add addProblem, manager string, exports host.Script) {
	missing := slices.DeleteFunc(slices.Clone(s.Packages), func(name string) bool { return o.installed[name] })
	if len(missing) == 0 {
		return
	}
	var script host.Script
	for _, name := range missing {
		script += host.Call("note_package", name)
	}
	script += exports + host.Call(append([]string{"install_packages", manager}, missing...)...)
	add("lacks the packages "+strings.Join(missing, ", ")+"; want them installed", script)
}

func addFiles(o observed, snapshot host.Snapshot, add addProblem, files []File) {
	for _, file := range files {
		set := host.Call("set_file", file.Path, fmt.Sprintf("%o", file.Mode), file.Content)
		switch found, exists := o.files[file.Path]; {
		case !exists:
			add(file.Path+" is missing", set)
		case file.Keeps && !snapshot.WasWrittenWithSum(found.sum),
			!file.Keeps && !strings.HasPrefix(found.sum, file.Digest):
			add(file.Path+" is not what its block declares", set)
		case found.mode != file.Mode:
			add(fmt.Sprintf("%s has mode %04o, want %04o", file.Path, uint32(found.mode), uint32(file.Mode)), set)
		case found.owner != "0":
			add(fmt.Sprintf("%s belongs to user %s, want root", file.Path, found.owner), set)
		}
	}
}

// Obstacles says which settings the host cannot take. It excuses what a missing package or module may still bring.
func (s Spec) Obstacles(snapshot host.Snapshot) (obstacles []string) {
	o := parse(snapshot)
	packagesCome := slices.ContainsFunc(s.Packages, func(name string) bool { return !o.installed[name] })
	modulesCome := slices.ContainsFunc(s.Modules, func(name string) bool { return o.modules[name] != "loaded" })
	for _, name := range s.Modules {
		if o.modules[name] == "absent" && (!packagesCome || snapshot.Facts.Container) {
			obstacles = append(obstacles, "cannot load the kernel module "+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sysctls)) {
		// The bridge's and the connection tracker's come with modules that every node gets.
		comesLater := modulesCome || strings.HasPrefix(name, "net.bridge.") || strings.HasPrefix(name, "net.netfilter.")
		switch value, exists := o.sysctls[name]; {
		case !exists && !comesLater:
			obstacles = append(obstacles, "its kernel has no sysctl "+name)
		case o.readOnly[name] && value != withSingleSpaces(s.Sysctls[name]):
			obstacles = append(obstacles, "its sysctl "+name+" is read-only")
		}
	}
	for _, file := range s.Files {
		if o.notFiles[file.Path] {
			obstacles = append(obstacles, file.Path+" is a folder, a link or a device, and not a file")
		}
	}
	return obstacles
}

// UndoAll is the script for a host that leaves.
func UndoAll() host.Script { return changeLibrary + host.Call("undo_all") }
