package kubeadm

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Component is a static pod of the control plane.
type Component string

// The components.
const (
	APIServer         Component = "kube-apiserver"
	ControllerManager Component = "kube-controller-manager"
	Scheduler         Component = "kube-scheduler"
)

// Components are in the order in which they start.
var Components = []Component{APIServer, ControllerManager, Scheduler}

const (
	// Dir holds the manifests as kubeadm made them, which the live ones are compared with.
	Dir = "/var/lib/slipway/kubeadm"
	// RenderedPath is the configuration that those manifests came from.
	RenderedPath = Dir + "/rendered.yaml"
)

// ManifestPath is the manifest that the kubelet runs.
func (c Component) ManifestPath() string { return path.Join(cluster.ManifestDir, string(c)+".yaml") }

// FilesDir holds the component's files on the host. Its pod sees them in cluster.FilesDir.
func (c Component) FilesDir() string {
	if c == APIServer {
		return cluster.FilesDir
	}
	return cluster.FilesDir + strings.TrimPrefix(string(c), "kube")
}

// ReferencePath is the manifest as kubeadm made it.
func (c Component) ReferencePath() string { return path.Join(Dir, string(c)+".yaml") }

// Version is that of the image in the live manifest, or zero.
func (c Component) Version(snapshot host.Snapshot) compat.Version {
	pod, ok := ParsePod(snapshot.Files[c.ManifestPath()].Content)
	if !ok {
		return compat.Version{}
	}
	return ImageVersion(pod)
}

// parsedPods holds pods by the text of their manifest. One comparison asks for each many times, and YAML is slow.
var parsedPods = lru.New(64)

// ParsePod reports whether the manifest is a pod with a container.
func ParsePod(manifest string) (corev1.Pod, bool) {
	if parsed, found := parsedPods.Get(manifest); found {
		return *parsed.(*corev1.Pod).DeepCopy(), true
	}
	var pod corev1.Pod
	if yaml.Unmarshal([]byte(manifest), &pod) != nil || len(pod.Spec.Containers) == 0 {
		return pod, false
	}
	parsedPods.Add(manifest, pod.DeepCopy())
	return pod, true
}

// ImageVersion is that of the pod's first container, or zero.
func ImageVersion(pod corev1.Pod) compat.Version {
	version, _ := kube.ImageVersion(pod.Spec.Containers[0].Image)
	return version
}
