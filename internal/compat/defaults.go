package compat

// Components are the versions of what runs on a node beside Kubernetes.
type Components struct{ Containerd, Runc, CNIPlugins, Crictl, KubeRouter Version }

// DefaultComponents returns what a new cluster gets.
func DefaultComponents(kubernetes Version) Components {
	return Components{
		Containerd: releaseOf(kubernetes).containerd,
		Runc:       Version{1, 4, 1},
		CNIPlugins: Version{1, 9, 1},
		Crictl:     Version{1, 34, 0},
		KubeRouter: Version{2, 11, 1},
	}
}

// PauseTag returns the tag of the sandbox image that this version's kubeadm expects.
func PauseTag(kubernetes Version) string { return releaseOf(kubernetes).pause }

// KubeadmAPI returns the apiVersion of this version's kubeadm configuration.
func KubeadmAPI(kubernetes Version) string {
	if kubernetes.AtLeast(1, 31) {
		return "kubeadm.k8s.io/v1beta4"
	}
	return "kubeadm.k8s.io/v1beta3"
}

// NeedsCgroupV2 reports whether the kubelet refuses to start on cgroup v1.
func NeedsCgroupV2(kubernetes Version) bool { return kubernetes.AtLeast(1, 35) }
