package compat

import (
	"fmt"
	"strings"
)

// flaw is a reason to leave the versions from first up to, but not including, fixed.
type flaw struct {
	first, fixed Version
	// problem follows the program's name and version in a sentence.
	problem string
	moveTo  Version
}

const (
	runcEscape = "lets a container break out to its host (CVE-2025-31133, CVE-2025-52565, CVE-2025-52881)"
	runcCrash  = "can crash at random on cgroup v2 under Linux 6.17 to 7.1"
	runcEnded  = "gets no more security fixes"

	etcdLosesWrites = "can lose acknowledged writes when it is killed"
	etcdCorrupts    = "can corrupt its data when it is defragmented while it takes in a snapshot"
)

// The sources are runc's and etcd's changelogs, and runc's and containerd's RELEASES.md.
// Flaws in features that Kubernetes with containerd does not use are left out.
// No row depends on today's date, so the same configuration always gives the same plan.
var (
	runcFlaws = []flaw{
		{Version{0, 0, 1}, Version{1, 2, 8}, runcEscape, defaultRunc},
		{Version{1, 2, 8}, Version{1, 3, 0}, runcEnded, defaultRunc},
		{Version{1, 3, 0}, Version{1, 3, 3}, runcEscape, defaultRunc},
		{Version{1, 3, 3}, Version{1, 4, 0}, runcEnded, defaultRunc},
		{Version{1, 4, 0}, Version{1, 4, 4}, runcCrash, defaultRunc},
		{Version{1, 5, 0}, Version{1, 5, 2}, runcCrash, defaultRunc},
	}
	// containerd supports an upgrade to the next minor, and from 1.7 to 2.3. So 2.1 must pass through 2.2.
	containerdFlaws = []flaw{
		{Version{1, 7, 0}, Version{1, 8, 0}, "has had no security fixes since September 2026", containerd2},
		{Version{2, 1, 0}, Version{2, 2, 0}, "has had no security fixes since July 2026", Version{2, 2, 10}},
		{Version{2, 2, 0}, Version{2, 3, 0}, "has had no security fixes since November 2026", containerd2},
	}
	etcdFlaws = []flaw{
		{Version{3, 5, 0}, Version{3, 5, 5}, etcdLosesWrites, Version{3, 5, 37}},
		{Version{3, 5, 5}, Version{3, 5, 23}, etcdCorrupts, Version{3, 5, 37}},
		{Version{3, 6, 0}, Version{3, 6, 5}, etcdCorrupts, Version{3, 6, 17}},
	}
)

// IsSafeToDefragment reports whether that version of etcd is free of the flaws that can lose or corrupt its data.
func IsSafeToDefragment(etcd Version) bool {
	_, flawed := findFlaw(etcdFlaws, etcd)
	return !flawed
}

func findFlaw(flaws []flaw, v Version) (flaw, bool) {
	for _, f := range flaws {
		if v.Compare(f.first) >= 0 && v.Compare(f.fixed) < 0 {
			return f, true
		}
	}
	return flaw{}, false
}

// ComponentWarning names each component that has a serious flaw or is past its end, and the HCL that moves it.
// It is empty if there is none. Versions that are zero are not judged.
func ComponentWarning(c Components, kubernetes Version) string {
	var lines, settings []string
	if f, found := findFlaw(containerdFlaws, c.Containerd); found {
		lines = append(lines, fmt.Sprintf("containerd %s %s.", c.Containerd, f.problem))
		if c.Containerd.Major == 1 && releaseOf(kubernetes).containerd == containerd1 {
			lines = append(lines, fmt.Sprintf(
				"No supported containerd is recommended for Kubernetes %s. Upgrade to 1.30, and then move it to %s.",
				kubernetes.Series(), containerd2))
			f.moveTo = containerd1
		}
		if c.Containerd.Compare(f.moveTo) < 0 {
			settings = append(settings, fmt.Sprintf("containerd = %q", f.moveTo))
		}
	}
	if f, found := findFlaw(runcFlaws, c.Runc); found {
		lines = append(lines, fmt.Sprintf("runc %s %s.", c.Runc, f.problem))
		settings = append(settings, fmt.Sprintf("runc = %q", f.moveTo))
	}
	if len(settings) > 0 {
		lines = append(lines, "", "Set this, and apply. The nodes change in turn, and their pods keep running.", "",
			"  component_versions = { "+strings.Join(settings, ", ")+" }")
	}
	return strings.Join(lines, "\n")
}

// etcdWarning names a flaw that can lose data, or else says that the version is untested.
func etcdWarning(v Version) string {
	if f, found := findFlaw(etcdFlaws, v); found {
		return fmt.Sprintf("etcd %s %s; use a later patch, such as version = %q", v, f.problem, f.moveTo)
	}
	return untested("etcd", v, testedEtcd)
}
