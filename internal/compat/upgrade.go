package compat

import "fmt"

// etcd36From is the first 3.5 patch that is safe to upgrade from. Earlier ones
// can bring removed members back to life, or voters back as learners.
var etcd36From = Version{3, 5, 26}

// CheckKubernetesUpgrade refuses a downgrade and a skipped minor.
func CheckKubernetesUpgrade(from, to Version) error {
	if v := checkStep("Kubernetes", from, to); v != nil {
		return v
	}
	return nil
}

// CheckEtcdUpgrade refuses a downgrade, a skipped minor, and leaving 3.5 from too early a patch.
func CheckEtcdUpgrade(from, to Version) error {
	v := checkStep("etcd", from, to)
	if from.AtLeast(3, 5) && from.Compare(etcd36From) < 0 && to.Major == 3 && to.Minor >= 6 {
		if v == nil {
			v = &Violation{Rule: fmt.Sprintf("etcd %s can be reached only from %s or later, not from %s", to.Series(), etcd36From, from)}
		}
		v.Remedy = fmt.Sprintf("upgrade to %s or a later 3.5 first, then one minor version at a time (%s)", etcd36From, upgradePath(from, to))
	}
	if v != nil {
		return v
	}
	return nil
}

func checkStep(product string, from, to Version) *Violation {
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
