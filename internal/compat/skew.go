package compat

import "fmt"

// CheckKubelet applies the skew policy to a kubelet.
func CheckKubelet(kubelet, apiServer Version) error {
	return CheckComponent("kubelet", kubelet, apiServer)
}

// CheckComponent applies the skew policy to kubelet, kube-proxy,
// kube-controller-manager or kube-scheduler, or to one kube-apiserver against
// the newest. The policy is about minor versions: patches may differ either way.
func CheckComponent(name string, component, apiServer Version) error {
	lag := 1
	if name == "kubelet" || name == "kube-proxy" {
		lag = releaseOf(component).nodeLag
	}
	behind := apiServer.Minor - component.Minor

	switch {
	case component.Major != apiServer.Major:
		return &Violation{
			Rule: fmt.Sprintf("%s is %s, of another major version than kube-apiserver %s", name, component.Tag(),
				apiServer.Tag()),
			Remedy: fmt.Sprintf("use %s %s", name, apiServer.Tag()),
		}
	case behind < 0:
		return &Violation{
			Rule: fmt.Sprintf("%s is %s, newer than kube-apiserver %s", name, component.Tag(), apiServer.Tag()),
			Remedy: fmt.Sprintf("it must not be newer, so use %s %s, or upgrade the control plane first (%s)",
				name, apiServer.Tag(), upgradePath(apiServer, component)),
		}
	case behind > lag:
		return &Violation{
			Rule: fmt.Sprintf("%s is %s, more than %s older than kube-apiserver %s", name, component.Tag(), minors(lag),
				apiServer.Tag()),
			Remedy: fmt.Sprintf("upgrade it (%s), or keep the control plane at %d.%d or older",
				upgradePath(component, apiServer), component.Major, component.Minor+lag),
		}
	}
	return nil
}
