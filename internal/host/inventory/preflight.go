package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	mostClockSpread = 30 * time.Second
	// mostClockOffset is well inside the hour by which new certificates are backdated.
	mostClockOffset = 30 * time.Minute
)

// Requirements is what a role asks of a host before it is first installed.
type Requirements struct {
	Memory int64
	// Disk holds free bytes by folder. Each folder needs its ProbeDir.
	Disk  map[string]int64
	Ports []int
	// Programs are folders besides BinDir from which programs run,
	// and Networks ranges besides its own that must reach the host.
	Programs, Networks []string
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

// Preflight returns every reason why the host cannot take a role, and warns of what may stand in its way.
func (s HostState) Preflight(required Requirements) []converge.Finding {
	var refusals []converge.Finding
	refuse := func(next, format string, args ...any) { refusals = append(refusals, s.Refuse(next, format, args...)) }
	facts := s.Facts
	if !facts.Systemd {
		refuse("use a host that boots with systemd", "does not run systemd")
	}
	if facts.PackageManager() == "" {
		refuse("use a system of the Debian or Red Hat family", "runs %s %s, which has none of apt, dnf and yum",
			facts.OS, facts.OSVersion)
	}
	if facts.Arch() == "" {
		refuse("use an amd64 or arm64 host", "has the architecture %s", facts.Machine)
	}
	for _, command := range []string{"ip", "ss", "flock"} {
		if !facts.Has(command) {
			refuse("install iproute2 (iproute) and util-linux", "lacks the command %s", command)
		}
	}
	holds := func(a host.Address) bool { return a.Prefix.Addr().String() == s.InternalAddress }
	if facts.Has("ip") && !slices.ContainsFunc(facts.Addresses, holds) {
		refuse("set internal_address to one of the host's own addresses", "has no interface with the address %s",
			s.InternalAddress)
	}
	if facts.Memory < required.Memory {
		refuse("give the host more memory", "has %d MiB of memory, and needs %d", facts.Memory/host.MiB,
			required.Memory/host.MiB)
	}
	for _, dir := range slices.Sorted(maps.Keys(required.Disk)) {
		if s.Dirs[dir].Free < required.Disk[dir] {
			refuse("free some space, or mount a larger disk there", "has less than %d MiB free for %s",
				required.Disk[dir]/host.MiB, dir)
		}
	}
	for _, listener := range facts.Listeners {
		if slices.Contains(required.Ports, listener.Port) {
			refuse("stop that program, or use another host", "port %d is in use by %s (process %d)", listener.Port,
				listener.Process, listener.PID)
		}
	}
	if facts.ClockOffset.Abs() > mostClockOffset {
		refuse("set both clocks, with NTP", "its clock is more than %s from that of the machine that runs Terraform",
			mostClockOffset)
	}
	for _, dir := range append([]string{host.BinDir}, required.Programs...) {
		for _, option := range []string{"ro", "noexec"} {
			if point := facts.MountOf(dir); slices.Contains(facts.Mounts[point], option) {
				refuse("mount it without that option, or mount another file system at "+dir,
					"%s is mounted %s, and programs must run from %s", point, option, dir)
			}
		}
	}
	networks := append([]string{facts.Network(s.InternalAddress)}, required.Networks...)
	return append(refusals, s.firewallWarning(networks)...)
}

// firewallWarning gives the commands that would let the networks in, if a firewall is on.
// It only warns, since Slipway cannot tell what the rules allow.
func (s HostState) firewallWarning(networks []string) []converge.Finding {
	var commands []string
	for _, network := range networks {
		if s.Facts.Firewall == "ufw" {
			commands = append(commands, "ufw allow from "+network, "ufw route allow from "+network)
		} else {
			commands = append(commands, "firewall-cmd --permanent --zone=trusted --add-source="+network)
		}
	}
	switch s.Facts.Firewall {
	case "":
		return nil
	case "firewalld":
		commands = append(commands, "firewall-cmd --reload")
	}
	return []converge.Finding{{
		Subject: s.Name, Severity: converge.Warning,
		Text: s.Facts.Firewall + " is on, and must let the cluster's traffic in",
		Next: "unless it does: " + strings.Join(commands, "; "),
	}}
}

// CheckDuplicatesAndClocks finds the same machine twice, and clocks that disagree.
// It refuses only on account of a new host.
func CheckDuplicatesAndClocks(hosts []HostState) []converge.Finding {
	var refusals []converge.Finding
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(s HostState) bool { return s.Down != nil })
	machines := map[string]HostState{}
	var offsets []time.Duration
	for _, h := range hosts {
		// Clones share a machine ID and containers a boot ID, but neither share all their addresses.
		identity := fmt.Sprint(h.Facts.MachineID, h.Facts.BootID, h.Facts.Addresses)
		if first, twice := machines[identity]; twice && (h.Joining || first.Joining) {
			refusals = append(refusals, h.Refuse("list each machine once",
				"%s is the same machine as %s at %s", h.Address, first.Name, first.Address))
		}
		machines[identity] = h
		offsets = append(offsets, h.Facts.ClockOffset)
	}
	slices.Sort(offsets)
	for _, h := range hosts {
		// A clock is compared with the median. With an even number of hosts it is compared with both middle ones,
		// so that a new host is never compared only with itself.
		low, high := offsets[(len(offsets)-1)/2], offsets[len(offsets)/2]
		apart := max((h.Facts.ClockOffset - low).Abs(), (h.Facts.ClockOffset - high).Abs())
		if h.Joining && apart > mostClockSpread {
			refusals = append(refusals, h.Refuse("set the clocks, with NTP",
				"its clock is about %s from the other hosts'; at most %s is allowed", apart.Round(10*time.Second),
				mostClockSpread))
		}
	}
	return refusals
}
