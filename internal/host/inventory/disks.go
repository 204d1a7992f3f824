package inventory

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// access finds the folders that cannot be written to, and those from which programs cannot run.
func (c Check) access() (faults []converge.Finding) {
	programs := map[string][]string{}
	for _, dir := range append([]string{host.BinDir}, c.Required.Programs...) {
		point := c.Facts.MountOf(dir)
		programs[point] = append(programs[point], dir)
	}
	for _, point := range slices.Sorted(maps.Keys(programs)) {
		dirs := strings.Join(programs[point], ", ")
		for _, option := range []string{"ro", "noexec"} {
			if slices.Contains(c.Facts.Mounts[point], option) {
				faults = append(faults, c.Fault("mount it without that option, or mount another file system at "+dirs,
					"%s is mounted %s, and programs must run from %s", point, option, dirs))
			}
		}
	}
	readOnly := c.folders(func(path string, dir host.Dir) bool {
		point := c.Facts.MountOf(path)
		namedAbove := programs[point] != nil && slices.Contains(c.Facts.Mounts[point], "ro")
		return dir.ReadOnly && !namedAbove
	})
	if len(readOnly) > 0 {
		faults = append(faults, c.Fault("look for disk errors in dmesg, and mount it read-write",
			"the disk is read-only at %s", strings.Join(readOnly, ", ")))
	}
	if broken := c.folders(func(_ string, dir host.Dir) bool { return dir.BrokenLink }); len(broken) > 0 {
		faults = append(faults, c.Fault("mount the disk that the link leads to",
			"a link leads nowhere at %s", strings.Join(broken, ", ")))
	}
	return faults
}

// space gives a line for each disk that is too full. It names the limit, and not the free space, which moves.
func (c Check) space() (faults []converge.Finding) {
	// Folders on one disk are known by its size.
	bySize := map[int64][]string{}
	for _, path := range c.folders(c.lacksSpace) {
		size := c.Dirs[path].Size
		bySize[size] = append(bySize[size], path)
	}
	format := "has less than %d MiB free for %s"
	if c.Installed {
		format += ": the disk is full, or nearly"
	}
	for _, size := range slices.Sorted(maps.Keys(bySize)) {
		var least int64
		for _, path := range bySize[size] {
			least = max(least, c.leastFree(path))
		}
		faults = append(faults, c.Fault("free some space, or mount a larger disk there",
			format, least/host.MiB, strings.Join(bySize[size], ", ")))
	}
	return faults
}

func (c Check) lacksSpace(path string, dir host.Dir) bool {
	known := dir.Size > 0 || dir.Free > 0
	return known && dir.Free < c.leastFree(path)
}

// leastFree is what an installation needs. Afterwards it is 5% of the disk, and at most a quarter of that need.
func (c Check) leastFree(path string) int64 {
	// smallDisk is the limit where 5% is too little: etcd needs this much for its next log file.
	const smallDisk = 64 * host.MiB
	needed := c.Required.Disk[path]
	if !c.Installed {
		return needed
	}
	return min(needed/4, max(c.Dirs[path].Size/20, smallDisk))
}

func (c Check) inodes() []converge.Finding {
	const plenty = 1000
	exhausted := c.folders(func(_ string, dir host.Dir) bool {
		return dir.Inodes > 0 && dir.FreeInodes <= min(plenty, dir.Inodes/20)
	})
	if len(exhausted) == 0 {
		return nil
	}
	return []converge.Finding{c.Fault("delete files that are not needed; du --inodes finds them",
		"the disk is out of inodes, or nearly, at %s", strings.Join(exhausted, ", "))}
}

// folders lists the role's folders that pass the test.
func (c Check) folders(test func(path string, dir host.Dir) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Required.Disk)),
		func(path string) bool { return !test(path, c.Dirs[path]) })
}
