//go:build linux

package host

import (
	"slices"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"
)

func TestOnlyCanonicalNamesAreHosts(t *testing.T) {
	if h, err := Parse("h15"); err != nil || h.Address().String() != "10.77.0.25" {
		t.Errorf("h15 is at %s, error %v", h.Address(), err)
	}
	for _, name := range []string{"", "h", "1", "h0", "h01", "h245", "h1/..", "H1"} {
		if _, err := Parse(name); err == nil {
			t.Errorf("%q was taken for a host", name)
		}
	}
}

func TestForgettingAHostKeepsTheOthers(t *testing.T) {
	kept := "10.77.0.111 ssh-ed25519 A\n" + knownhosts.HashHostname("10.77.0.12") + " ssh-ed25519 B\n"
	dropped := "h1,10.77.0.11 ssh-ed25519 C\n[10.77.0.11]:2222 ssh-ed25519 D\n" + knownhosts.HashHostname(
		"10.77.0.11",
	) + " ssh-ed25519 E\n"
	if got := withoutHosts(dropped+kept, []Host{1}); got != kept {
		t.Errorf("left:\n%swant:\n%s", got, kept)
	}
}

func TestTheSweepTakesOnlyHostsCgroups(t *testing.T) {
	for dir, want := range map[string]bool{
		"/sys/fs/cgroup/memory/user/slipway-lab-h1":        true,
		"/sys/fs/cgroup/slipway-lab-h12/kubepods.slice":    true,
		"/sys/fs/cgroup/memory/user":                       false,
		"/sys/fs/cgroup/h1":                                false,
		"/sys/fs/cgroup/system.slice/slipway-lab-ci.scope": false,
	} {
		if got := inHostCgroup(dir); got != want {
			t.Errorf("%s: %t, want %t", dir, got, want)
		}
	}
}

func TestHostsCannotSetTheClockOrLoadModules(t *testing.T) {
	caps := Host(1).spec().Process.Capabilities.Bounding
	if slices.Contains(caps, "CAP_SYS_TIME") || slices.Contains(caps, "CAP_SYS_MODULE") {
		t.Errorf("a host has %v", caps)
	}
}
