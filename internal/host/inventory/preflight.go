package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Requirements is what a role asks of a host.
type Requirements struct {
	Memory int64
	// Disk holds, by folder, the free bytes that an installation needs. Each folder needs its ProbeDir.
	Disk map[string]int64
	// Ports holds, by port, the program that listens on it.
	Ports map[int]string
	// Programs are folders besides BinDir from which programs run.
	Programs []string
}

// Check judges a host by a role's requirements. One list serves before the installation and ever after.
type Check struct {
	HostState
	Required Requirements
	// Installed is set when the host has the role already.
	// Its faults then stop no apply, and its limits are lower, so that a host that was just admitted has none.
	Installed bool
}

// Findings returns every way in which the host falls short.
func (c Check) Findings() []converge.Finding {
	return slices.Concat(c.System(), c.address(), c.memory(), c.ports(), c.access(), c.space(), c.inodes(),
		c.clock())
}

// Fault is a refusal before the installation, and afterwards drift that only the operator can remove.
func (c Check) Fault(next, format string, args ...any) converge.Finding {
	finding := c.Refuse(next, format, args...)
	if c.Installed {
		finding.Severity = converge.Unrepairable
	}
	return finding
}

// Refuse builds a refusal about the host.
func (s HostState) Refuse(next, format string, args ...any) converge.Finding {
	return converge.Finding{Subject: s.Name, Severity: converge.Refusal, Text: fmt.Sprintf(format, args...), Next: next}
}

// WarnOfReplacedFiles warns of foreign files that an installation replaces.
func (s HostState) WarnOfReplacedFiles(paths []string) []converge.Finding {
	if len(paths) == 0 {
		return nil
	}
	return []converge.Finding{{
		Subject: s.Name, Severity: converge.Warning,
		Text: "Slipway replaces " + strings.Join(paths, ", ") + ", and keeps a copy under /var/lib/slipway/replaced",
	}}
}

// neededCommands are those that Slipway runs on a host before it can install a package there.
var neededCommands = []struct{ command, pkg string }{
	{"ip", "iproute2 (iproute)"},
	{"ss", "iproute2 (iproute)"},
	{"flock", "util-linux"},
	{"gzip", "gzip"},
}

// System finds an operating system or an architecture that Slipway does not support.
func (c Check) System() (faults []converge.Finding) {
	facts := c.Facts
	if !facts.Systemd {
		faults = append(faults, c.Fault("use a host that boots with systemd", "does not run systemd"))
	}
	if facts.PackageManager() == "" {
		faults = append(faults, c.Fault("use a system of the Debian or Red Hat family",
			"runs %s %s, which has none of apt, dnf and yum", facts.OS, facts.OSVersion))
	}
	if facts.Arch() == "" {
		faults = append(faults, c.Fault("use an amd64 or arm64 host", "has the architecture %s", facts.Machine))
	}
	for _, needed := range neededCommands {
		if !facts.Has(needed.command) {
			faults = append(faults, c.Fault("install "+needed.pkg, "lacks the command %s", needed.command))
		}
	}
	return faults
}

func (c Check) address() []converge.Finding {
	holds := func(a host.Address) bool { return a.Prefix.Addr().String() == c.InternalAddress }
	if !c.Facts.Has("ip") || slices.ContainsFunc(c.Facts.Addresses, holds) {
		return nil
	}
	next := "set internal_address to one of the host's own addresses"
	if c.Installed {
		next = "give the host that address back, or replace the host"
	}
	return []converge.Finding{c.Fault(next, "has no interface with the address %s", c.InternalAddress)}
}

func (c Check) memory() []converge.Finding {
	least := c.Required.Memory
	if c.Installed {
		least -= least / 10 // Another kernel keeps another share for itself.
	}
	if c.Facts.Memory >= least {
		return nil
	}
	return []converge.Finding{c.Fault("give the host more memory", "has %d MiB of memory, and needs %d",
		c.Facts.Memory/host.MiB, c.Required.Memory/host.MiB)}
}

// ports leaves the process ID out of drift, since a program that keeps restarting would change the plan.
func (c Check) ports() (faults []converge.Finding) {
	for _, listener := range c.Facts.Listeners {
		program, needed := c.Required.Ports[listener.Port]
		holder := c.Facts.PortTakenFrom(program, listener.Port)
		switch {
		case !needed:
		case !c.Installed:
			faults = append(faults, c.Fault("stop that program, or use another host",
				"port %d is in use by %s (process %d)", listener.Port, listener.Process, listener.PID))
		case holder != "":
			faults = append(faults, c.Fault("stop that program, or give it another port",
				"port %d is in use by %s; want it free for %s", listener.Port, holder, program))
		}
	}
	return faults
}

// CheckDuplicates refuses a new host that is the same machine as another. Between installed hosts, the markers tell.
func CheckDuplicates(hosts []HostState) (refusals []converge.Finding) {
	machines := map[string]HostState{}
	for _, h := range answering(hosts) {
		// Clones share a machine ID and containers a boot ID, but neither share all their addresses.
		identity := fmt.Sprint(h.Facts.MachineID, h.Facts.BootID, h.Facts.Addresses)
		if first, twice := machines[identity]; twice && (h.Joining || first.Joining) {
			refusals = append(refusals, h.Refuse("list each machine once",
				"%s is the same machine as %s at %s", h.Address, first.Name, first.Address))
		}
		machines[identity] = h
	}
	return refusals
}

func answering(hosts []HostState) []HostState {
	return slices.DeleteFunc(slices.Clone(hosts), func(s HostState) bool { return s.Down != nil })
}
