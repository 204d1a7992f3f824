package staticpod

import (
	"crypto/rand"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Slipway's labels on a static pod. The kubelet restarts the pod when any of them changes.
const (
	// CredentialsLabel holds CredentialsDigest.
	CredentialsLabel = "slipway/credentials"
	// filesLabel holds the Digest of the component's files, if it has any.
	filesLabel = "slipway/files"
	// startLabel is new at each restart, which gives a new pod, free of the old one's back-off.
	startLabel = "slipway/start"
)

// CredentialsDigest sums up what the component reads once, at start. Running pods hold it, so the order must stay.
func CredentialsDigest(c kubeadm.Component, snapshot host.Snapshot, restore string) string {
	paths := []string{kubeadm.KubeconfigPath(strings.TrimPrefix(string(c), "kube-"))}
	if c == kubeadm.APIServer {
		paths = []string{
			kubeadm.EtcdCAPath, kubeadm.EtcdClientCert.CertPath, kubeadm.ServingCert.CertPath,
			kubeadm.KubeletClientCert.CertPath, kubeadm.FrontProxyCert.CertPath,
		}
	}
	text := restore + snapshot.Files[c.RepairNotePath()].Content
	for _, file := range paths {
		text += kubeadm.AsIssued(snapshot, file)
	}
	return cluster.Digest(text)
}

var publicFlags = configdiff.Named("--advertise-address", "--allow-privileged", "--authorization-mode",
	"--bind-address", "--cluster-cidr", "--enable-admission-plugins", "--etcd-servers", "--leader-elect",
	"--secure-port", "--service-cluster-ip-range", "--controllers")

// manifestProblem says how the live manifest differs from kubeadm's, or is empty.
func manifestProblem(c kubeadm.Component, snapshot host.Snapshot) string {
	live, exists := snapshot.Files[c.ManifestPath()]
	if !exists {
		return c.ManifestPath() + " is missing"
	}
	livePod := podWithoutOurLabels(live.Content)
	referencePod := podWithoutOurLabels(snapshot.Files[c.ReferencePath()].Content)
	switch {
	case livePod == nil:
		return c.ManifestPath() + " is not a pod"
	case reflect.DeepEqual(livePod, referencePod):
		return "" // This is the usual case, and to list the settings is slow.
	}
	have, want := settingsOf(livePod), settingsOf(referencePod)
	shown := func(key string) bool { return publicFlags(key) || strings.HasSuffix(key, "].image") }
	if difference := configdiff.Explain(have, want, shown); difference != "" {
		return c.ManifestPath() + ": " + difference
	}
	return ""
}

// podWithoutOurLabels is what Kubernetes reads from a manifest, less Slipway's labels. It is nil if that is no pod.
func podWithoutOurLabels(manifest string) *corev1.Pod {
	pod, ok := kubeadm.ParsePod(manifest)
	if !ok {
		return nil
	}
	delete(pod.Labels, CredentialsLabel)
	delete(pod.Labels, startLabel)
	delete(pod.Labels, filesLabel)
	return &pod
}

func settingsOf(pod *corev1.Pod) configdiff.List {
	if pod == nil {
		return nil
	}
	return configdiff.YAML(cluster.ToYAML(pod))
}

// RenderProblem says why kubeadm must write the node's manifests again, or is empty.
func (s Spec) RenderProblem(n *node.Node) string {
	rendered, wanted := n.Files[kubeadm.RenderedPath].Content, s.Config.Local(n.Spec)
	missing := slices.ContainsFunc(kubeadm.Components, func(c kubeadm.Component) bool {
		_, ok := kubeadm.ParsePod(n.Files[c.ReferencePath()].Content)
		return !ok
	})
	switch {
	case missing || rendered == "":
		return "Slipway's copies of the manifests in " + kubeadm.Dir + " are missing"
	case rendered == wanted:
		return ""
	}
	shown := func(key string) bool {
		return key == "kubernetesVersion" || strings.HasPrefix(key, "etcd.external.endpoints")
	}
	difference := configdiff.Explain(configdiff.YAML(rendered), configdiff.YAML(wanted), shown)
	return "the control plane has other settings: " + difference
}

// RenderStep has kubeadm write the node's manifests beside the live ones.
func (s Spec) RenderStep(n *node.Node) converge.Step {
	return n.ScriptStep(StepRender, "have kubeadm write the manifests", kubeadm.RenderScript(s.Config.Local(n.Spec)))
}

func newStartLabel() string { return strings.ToLower(rand.Text()[:8]) }

// putManifest is a script that gives the pod to the kubelet, with Slipway's labels on it.
// Copies of the manifest go first: the kubelet ends a pod when any file that has defined it goes.
func (s Spec) putManifest(c kubeadm.Component, pod corev1.Pod, snapshot host.Snapshot, start string) host.Script {
	credentials := CredentialsDigest(c, snapshot, s.Config.Cluster.Restore)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, CredentialsLabel, credentials)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, startLabel, start)
	content := cluster.Banner + cluster.ToYAML(pod)
	script := host.Call(append([]string{"move_aside"}, node.ManifestCopies(c, snapshot)...)...)
	return script + host.Put(host.File{Path: c.ManifestPath(), Content: content, Mode: host.Private})
}
