package compat

import (
	"fmt"
	"slices"
	"strings"
)

// CheckKubernetes refuses a version that Slipway cannot install, and warns of one that it is not tested with.
func CheckKubernetes(v Version) (warning string, err error) {
	if oldest := releases[0].minor; v.Major != 1 || v.Minor < oldest {
		return "", &Violation{
			Rule:   fmt.Sprintf("Kubernetes %s is not supported", v),
			Remedy: fmt.Sprintf("use 1.%d or a later 1.x, such as %s", oldest, testedKubernetes[0]),
		}
	}
	return untested("Kubernetes", v, testedKubernetes), nil
}

// CheckEtcd refuses a version that Slipway cannot install, and warns of one that is unsafe or untested.
func CheckEtcd(v Version) (warning string, err error) {
	if v.Major != 3 || v.Minor < 5 {
		return "", &Violation{
			Rule:   fmt.Sprintf("etcd %s is not supported", v),
			Remedy: fmt.Sprintf("use 3.5 or a later 3.x, such as %s", testedEtcd[0]),
		}
	}
	return etcdWarning(v), nil
}

func untested(product string, v Version, tested []Version) string {
	if slices.Contains(tested, v) {
		return ""
	}
	names := make([]string, len(tested))
	for i, t := range tested {
		names[i] = t.String()
	}
	return fmt.Sprintf("Slipway has not been tested with %s %s, only with %s", product, v, strings.Join(names, ", "))
}

// EtcdPairing warns of an etcd that is not known to go with a Kubernetes version.
func EtcdPairing(etcd, kubernetes Version) (warning string) {
	r := releaseOf(kubernetes)
	if etcd.AtLeast(3, r.oldestEtcd) && !etcd.AtLeast(3, r.newestEtcd+1) {
		return ""
	}
	known := fmt.Sprintf("3.%d", r.oldestEtcd)
	if r.newestEtcd != r.oldestEtcd {
		known += fmt.Sprintf(" to 3.%d", r.newestEtcd)
	}
	return fmt.Sprintf("etcd %s is not a known pairing for Kubernetes %s, which goes with etcd %s", etcd,
		kubernetes.Series(), known)
}

// CheckContainerd refuses a containerd that does not go with a version's kubelet.
func CheckContainerd(containerd, kubernetes Version) error {
	r := releaseOf(kubernetes)
	remedy := fmt.Sprintf("use containerd %s", r.containerd)
	switch {
	case containerd.Compare(r.minContainerd) < 0:
		return &Violation{
			Rule: fmt.Sprintf("containerd %s is too old for Kubernetes %s, which needs %s or later", containerd,
				kubernetes.Series(), r.minContainerd),
			Remedy: remedy,
		}
	case containerd.AtLeast(2, 0) && !kubernetes.AtLeast(1, 23):
		return &Violation{
			Rule: fmt.Sprintf("containerd %s lacks CRI v1alpha2, which Kubernetes %s needs", containerd,
				kubernetes.Series()),
			Remedy: remedy,
		}
	}
	return nil
}

// CheckProxyMode refuses a kube-proxy mode that a version lacks, or has only behind a feature gate.
func CheckProxyMode(mode string, kubernetes Version) error {
	switch mode {
	case "iptables", "ipvs":
		return nil
	case "nftables":
		if kubernetes.AtLeast(1, 31) {
			return nil
		}
		return &Violation{
			Rule:   fmt.Sprintf("kube-proxy's nftables mode needs Kubernetes 1.31 or later, not %s", kubernetes),
			Remedy: "use iptables or ipvs",
		}
	}
	return &Violation{
		Rule:   fmt.Sprintf("%q is not a kube-proxy mode", mode),
		Remedy: "use iptables, ipvs or nftables",
	}
}

// CheckKarmada refuses a version whose webhooks Slipway's chart does not know.
func CheckKarmada(v Version) (warning string, err error) {
	if v.Major != 1 || v.Minor < 18 {
		return "", &Violation{
			Rule:   fmt.Sprintf("Karmada %s is not supported", v),
			Remedy: "use 1.18 or a later 1.x, such as 1.18.2",
		}
	}
	return untested("Karmada", v, []Version{{1, 18, 2}, {1, 19, 2}}), nil
}
