package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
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

// Slipway's labels on a static pod. The kubelet restarts the pod when either changes.
const (
	credentialsLabel = "slipway/credentials"
	startLabel       = "slipway/start"
)

func (c Component) manifestPath() string  { return path.Join(manifestDir, string(c)+".yaml") }
func (c Component) referencePath() string { return path.Join(kubeadmDir, string(c)+".yaml") }

// credentials sums up what the component reads once, at start.
func (c Component) credentials(snapshot host.Snapshot, restore string) string {
	paths := []string{kubeconfigPath(strings.TrimPrefix(string(c), "kube-"))}
	if c == APIServer {
		paths = []string{
			etcdCAPath,
			etcdLeaf.CertPath,
			servingLeaf.CertPath,
			kubeletClientLeaf.CertPath,
			frontProxyLeaf.CertPath,
		}
	}
	text := restore + snapshot.Files[c.repairNotePath()].Content
	for _, file := range paths {
		text += snapshot.Files[file].Content
	}
	return shortDigest(text)
}

func shortDigest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func parsePod(manifest string) (corev1.Pod, bool) {
	var pod corev1.Pod
	ok := yaml.Unmarshal([]byte(manifest), &pod) == nil && len(pod.Spec.Containers) > 0
	return pod, ok
}

// version is that of the image in the live manifest, or zero.
func (c Component) version(snapshot host.Snapshot) compat.Version {
	pod, ok := parsePod(snapshot.Files[c.manifestPath()].Content)
	if !ok {
		return compat.Version{}
	}
	return imageVersion(pod)
}

func imageVersion(pod corev1.Pod) compat.Version {
	version, _ := kube.ImageVersion(pod.Spec.Containers[0].Image)
	return version
}

var publicFlags = configdiff.Named(
	"--advertise-address",
	"--allow-privileged",
	"--authorization-mode",
	"--bind-address",
	"--cluster-cidr",
	"--enable-admission-plugins",
	"--etcd-servers",
	"--leader-elect",
	"--secure-port",
	"--service-cluster-ip-range",
	"--controllers",
)

// manifestProblem says how the live manifest differs from kubeadm's, or is empty.
func (c Component) manifestProblem(snapshot host.Snapshot) string {
	live, exists := snapshot.Files[c.manifestPath()]
	if !exists {
		return c.manifestPath() + " is missing"
	}
	// Both go through the same type, so that only what Kubernetes reads is compared.
	flatten := func(manifest string) configdiff.List {
		pod, ok := parsePod(manifest)
		if !ok {
			return nil
		}
		delete(pod.Labels, credentialsLabel)
		delete(pod.Labels, startLabel)
		delete(pod.Labels, filesLabel)
		return configdiff.YAML(toYAML(pod))
	}
	have := flatten(live.Content)
	if have == nil {
		return c.manifestPath() + " is not a pod"
	}
	shown := func(key string) bool { return publicFlags(key) || strings.HasSuffix(key, "].image") }
	if difference := configdiff.Explain(
		have,
		flatten(snapshot.Files[c.referencePath()].Content),
		shown,
	); difference != "" {
		return c.manifestPath() + ": " + difference
	}
	return ""
}

// askHealth is for the two components that have no client of their own.
func (c Component) askHealth(ctx context.Context, h host.Host) string {
	port := map[Component]int{ControllerManager: 10257, Scheduler: 10259}[c]
	if err := askLocally(ctx, h, fmt.Sprintf("https://127.0.0.1:%d/healthz", port)); err != nil {
		return err.Error()
	}
	return ""
}

// askAnyHealth says why the component is not healthy, or is empty. The client talks to the host's own API server.
func (c Component) askAnyHealth(ctx context.Context, h host.Host, client *kube.Client) string {
	if c == APIServer {
		return askServer(ctx, client).Unready
	}
	return c.askHealth(ctx, h)
}
