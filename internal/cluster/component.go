package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/settings"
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
		paths = []string{etcdCAPath, etcdLeaf.CertPath, servingLeaf.CertPath, kubeletClientLeaf.CertPath, frontProxyLeaf.CertPath}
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

var publicFlags = settings.Named("--advertise-address", "--allow-privileged", "--authorization-mode", "--bind-address", "--cluster-cidr",
	"--enable-admission-plugins", "--etcd-servers", "--leader-elect", "--secure-port", "--service-cluster-ip-range", "--controllers")

// manifestProblem says how the live manifest differs from kubeadm's, or is empty.
func (c Component) manifestProblem(snapshot host.Snapshot) string {
	live, exists := snapshot.Files[c.manifestPath()]
	if !exists {
		return c.manifestPath() + " is missing"
	}
	// Both go through the same type, so that only what Kubernetes reads is compared.
	flatten := func(manifest string) settings.List {
		pod, ok := parsePod(manifest)
		if !ok {
			return nil
		}
		delete(pod.Labels, credentialsLabel)
		delete(pod.Labels, startLabel)
		delete(pod.Labels, filesLabel)
		return settings.YAML(toYAML(pod))
	}
	have := flatten(live.Content)
	if have == nil {
		return c.manifestPath() + " is not a pod"
	}
	shown := func(key string) bool { return publicFlags(key) || strings.HasSuffix(key, "].image") }
	if difference := settings.Explain(have, flatten(snapshot.Files[c.referencePath()].Content), shown); difference != "" {
		return c.manifestPath() + ": " + difference
	}
	return ""
}

// Process is how a component runs on one host.
type Process struct {
	Running bool
	// Start is the start label of its newest pod, and Exits counts that pod's restarts.
	Start string
	Exits int
	// LastWords is the complaint of the last container that ended.
	LastWords string
	// Unhealthy is empty when its health endpoint answers well.
	Unhealthy string
}

func (p Process) healthy() bool { return p.Running && p.Unhealthy == "" }

// doubtful reports whether the component runs and has failed a health check. It may be serving all the same.
func (p Process) doubtful() bool { return p.Running && p.Unhealthy != "" }

// problem leaves the count of exits out, so that the same fault gives the same plan.
func (p Process) problem(c Component) string {
	switch {
	case p.healthy():
		return ""
	case p.LastWords != "" && (p.Exits > 1 || p.Exits > 0 && !p.Running):
		return fmt.Sprintf("%s is crash-looping (%s); want it running", c, p.LastWords)
	case !p.Running && p.LastWords != "":
		return fmt.Sprintf("%s has exited (%s); want it running", c, p.LastWords)
	case !p.Running:
		return fmt.Sprintf("%s is not running; want it running", c)
	}
	return fmt.Sprintf("%s is not ready (%s); want it ready", c, p.Unhealthy)
}

func processProbe(components ...Component) host.Probe {
	crictl := "exec 2>/dev/null\ntest -S /run/containerd/containerd.sock && " + host.BinDir + "/crictl -r " + criSocket
	probe := host.ProbeScript("containers", host.Script(crictl+" ps -a -o json --name '^kube-(apiserver|controller-manager|scheduler)$'")) +
		host.ProbeScript("pods", host.Script(crictl+" pods -o json --label tier=control-plane"))
	for _, c := range components {
		probe += host.ProbeScript(string(c), host.Script(host.Render(templates, "last-words.sh", c)))
	}
	return probe
}

// process reads the probe's answers. Without containerd nothing is known, and the health endpoint alone decides.
func (c Component) process(snapshot host.Snapshot) Process {
	var listed struct {
		Containers []struct {
			PodSandboxID string
			State        string
			Metadata     struct {
				Name    Component
				Attempt int
			}
		}
	}
	var pods struct {
		Items []struct {
			ID     string
			Labels map[string]string
		}
	}
	if json.Unmarshal([]byte(snapshot.Answers["containers"].Output), &listed) != nil {
		return Process{Running: true}
	}
	_ = json.Unmarshal([]byte(snapshot.Answers["pods"].Output), &pods) // Without it, Start stays empty.
	// crictl lists the newest first.
	for _, container := range listed.Containers {
		if container.Metadata.Name != c {
			continue
		}
		process := Process{Running: container.State == "CONTAINER_RUNNING", Exits: container.Metadata.Attempt}
		for _, pod := range pods.Items {
			if pod.ID == container.PodSandboxID {
				process.Start = pod.Labels[startLabel]
			}
		}
		words := strings.Split(snapshot.Answers[string(c)].Output+"\n", "\n")
		if process.Running {
			words = words[1:]
		}
		process.LastWords = explainExit(words[0], snapshot)
		return process
	}
	return Process{}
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
