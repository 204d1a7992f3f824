package compat

import "fmt"

// etcdStepping holds the first patch of each minor from which etcd's upgrade
// guides allow going on to the next.
var etcdStepping = []Version{{3, 5, 32}, {3, 6, 11}}

// CheckKubernetesUpgrade refuses a downgrade and a skipped minor.
func CheckKubernetesUpgrade(from, to Version) error { return checkStep("Kubernetes", from, to) }

// CheckKarmadaUpgrade refuses a downgrade and a skipped minor.
func CheckKarmadaUpgrade(from, to Version) error { return checkStep("Karmada", from, to) }

// CheckEtcdUpgrade refuses a downgrade, a skipped minor, and leaving a minor from too early a patch.
func CheckEtcdUpgrade(from, to Version) error {
	for _, first := range etcdStepping {
		leaves := from.compareSeries(first) == 0 && to.Major == from.Major && to.Minor > from.Minor
		if leaves && from.Patch < first.Patch {
			return &Violation{
				Rule: fmt.Sprintf("etcd cannot go from %s to %s: only %s or later may leave %s", from, to, first,
					first.Series()),
				Remedy: fmt.Sprintf("upgrade to %s first, then one minor version at a time (%s)", first,
					upgradePath(from, to)),
			}
		}
	}
	return checkStep("etcd", from, to)
}

func checkStep(product string, from, to Version) error {
	switch {
	case to.Compare(from) < 0:
		return &Violation{
			Rule:   fmt.Sprintf("%s cannot be downgraded from %s to %s", product, from, to),
			Remedy: fmt.Sprintf("use %s or later", from),
		}
	case to.Major != from.Major:
		return &Violation{
			Rule:   fmt.Sprintf("%s cannot go from %s to %s, another major version", product, from, to),
			Remedy: fmt.Sprintf("stay on %d.x", from.Major),
		}
	case to.Minor > from.Minor+1:
		return &Violation{
			Rule:   fmt.Sprintf("%s cannot skip a minor version, as from %s to %s", product, from, to),
			Remedy: fmt.Sprintf("upgrade one minor version at a time (%s)", upgradePath(from, to)),
		}
	}
	return nil
}
