package health

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// skewProblems finds the kubelets and components whose versions are outside the skew policy.
func skewProblems(answering compat.Version, nodes []corev1.Node, pods []corev1.Pod) (problems []string) {
	oldest, newest := answering, answering
	for _, pod := range pods {
		if name, version := component(pod); name == "kube-apiserver" {
			oldest = slices.MinFunc([]compat.Version{oldest, version}, compat.Version.Compare)
			newest = slices.MaxFunc([]compat.Version{newest, version}, compat.Version.Compare)
		}
	}
	skew := func(subject string, violations ...error) {
		if violation, ok := errors.AsType[*compat.Violation](errors.Join(violations...)); ok {
			problems = append(problems, subject+": "+violation.Rule)
		}
	}
	for _, node := range nodes {
		if kubelet, ok := compat.Find(node.Status.NodeInfo.KubeletVersion); ok {
			skew(node.Name, compat.CheckKubelet(kubelet, oldest), compat.CheckKubelet(kubelet, newest))
		}
	}
	for _, pod := range pods {
		switch name, version := component(pod); name {
		case "":
		case "kube-apiserver":
			skew(pod.Spec.NodeName, compat.CheckComponent(name, version, newest))
		default:
			skew(pod.Spec.NodeName, compat.CheckComponent(name, version, oldest),
				compat.CheckComponent(name, version, newest))
		}
	}
	return problems
}

func component(pod corev1.Pod) (string, compat.Version) {
	components := []string{"kube-apiserver", ControllerManager, Scheduler, "kube-proxy"}
	for _, container := range pod.Spec.Containers {
		if slices.Contains(components, container.Name) {
			if version, ok := kube.ImageVersion(container.Image); ok {
				return container.Name, version
			}
		}
	}
	return "", compat.Version{}
}
