package cluster

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Kubelet holds the user's kubelet settings.
type Kubelet struct {
	MaxPods                                    int64
	SystemReserved, KubeReserved, EvictionHard map[string]string
	// ExtraArgs holds flags without their dashes.
	ExtraArgs map[string]string
	// ExtraConfig holds top-level fields of KubeletConfiguration, which replace Slipway's.
	ExtraConfig map[string]json.RawMessage
}

var (
	managedKubeletFields = []string{
		"apiVersion",
		"kind",
		"cgroupDriver",
		"clusterDomain",
		"staticPodPath",
		"healthzPort",
		"healthzBindAddress",
		"containerRuntimeEndpoint",
	}
	// ManagedKubeletFlags are those that extra_args cannot set.
	ManagedKubeletFlags = []string{
		"config", "kubeconfig", "bootstrap-kubeconfig", "hostname-override", "node-ip", "container-runtime-endpoint",
		"root-dir", "cert-dir", "cgroup-driver", "pod-manifest-path", "healthz-port",
	}
)

// ParseKubeletConfig reads extra_config.
func ParseKubeletConfig(text string) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(strings.TrimPrefix(text, "\uFEFF"))))
	for {
		var found map[string]json.RawMessage
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = yaml.UnmarshalStrict(document, &found)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("it is not a YAML or JSON object: %w", err)
		case len(found) > 0 && fields != nil:
			return nil, errors.New("it holds more than one YAML document")
		case len(found) > 0:
			fields = found
		}
	}
	// A whole KubeletConfiguration file is as good as its fields.
	if string(fields["kind"]) == `"KubeletConfiguration"` {
		delete(fields, "kind")
		delete(fields, "apiVersion")
	}
	for _, name := range managedKubeletFields {
		if _, set := fields[name]; set {
			return nil, fmt.Errorf("%s is managed by Slipway", name)
		}
	}
	return fields, nil
}

func (k Kubelet) toleratesSwap() bool { return string(k.ExtraConfig["failSwapOn"]) == "false" }

type kubeletConfig struct {
	APIVersion     string `json:"apiVersion"`
	Kind           string `json:"kind"`
	Authentication struct {
		X509 struct {
			ClientCAFile string `json:"clientCAFile"`
		} `json:"x509"`
	} `json:"authentication"`
	CgroupDriver       string            `json:"cgroupDriver"`
	ClusterDNS         []string          `json:"clusterDNS"`
	ClusterDomain      string            `json:"clusterDomain"`
	StaticPodPath      string            `json:"staticPodPath"`
	RotateCertificates bool              `json:"rotateCertificates"`
	SerializePulls     bool              `json:"serializeImagePulls"`
	ResolvConf         string            `json:"resolvConf,omitempty"`
	MaxPods            int64             `json:"maxPods,omitempty"`
	SystemReserved     map[string]string `json:"systemReserved,omitempty"`
	KubeReserved       map[string]string `json:"kubeReserved,omitempty"`
	EvictionHard       map[string]string `json:"evictionHard"`
	ImageGCHigh        int64             `json:"imageGCHighThresholdPercent,omitempty"`
	ImageGCLow         int64             `json:"imageGCLowThresholdPercent,omitempty"`
}

func (n NodeSpec) kubeletConfig(cluster Ref, snapshot host.Snapshot) string {
	config := kubeletConfig{
		APIVersion:         "kubelet.config.k8s.io/v1beta1",
		Kind:               "KubeletConfiguration",
		CgroupDriver:       "systemd",
		ClusterDNS:         []string{cluster.serviceAddress(10)},
		ClusterDomain:      cluster.DNSDomain,
		StaticPodPath:      manifestDir,
		RotateCertificates: true,
		MaxPods:            n.Kubelet.MaxPods,
		SystemReserved:     n.Kubelet.SystemReserved,
		KubeReserved:       n.Kubelet.KubeReserved,
		EvictionHard: map[string]string{
			"memory.available":  "100Mi",
			"nodefs.available":  "10%",
			"imagefs.available": "15%",
			"nodefs.inodesFree": "5%",
		},
	}
	config.Authentication.X509.ClientCAFile = caPath
	// A stub on the host's loopback means nothing in a pod, and makes CoreDNS forward to itself.
	if snapshot.Facts.Resolved && slices.ContainsFunc(snapshot.Facts.Nameservers, isLoopback) {
		config.ResolvConf = "/run/systemd/resolve/resolv.conf"
	}
	// The kubelet's percentages would evict pods from a 1 TB disk that has 100 GB free.
	const largeDisk, reserve, collectAt = 80 * host.GiB, "4Gi", 8 * host.GiB
	if snapshot.Dirs[kubeletDir].Size > largeDisk {
		config.EvictionHard["nodefs.available"] = reserve
	}
	if size := snapshot.Dirs[containerdDir].Size; size > largeDisk {
		config.EvictionHard["imagefs.available"] = reserve
		config.ImageGCHigh = 99 - collectAt*100/size
		config.ImageGCLow = config.ImageGCHigh - 5
	}
	if len(n.Reach.Images) > 0 && !compat.SparesPinnedImages(n.Version) {
		config.ImageGCHigh = 100 // This turns the collection off.
	}
	maps.Copy(config.EvictionHard, n.Kubelet.EvictionHard)

	var fields map[string]json.RawMessage
	_ = yaml.Unmarshal([]byte(toYAML(config)), &fields) // Our own output.
	maps.Copy(fields, n.Kubelet.ExtraConfig)
	return banner + cluster.restoreLine() + toYAML(fields)
}

// restoreLine makes each restore a change to the kubelet's settings.
func (r Ref) restoreLine() string {
	if r.Restore == "" {
		return ""
	}
	return "# Started after the restore " + r.Restore + ".\n"
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddr(address)
	return err == nil && parsed.IsLoopback()
}

func (n NodeSpec) kubeletFlags(node host.Spec) []string {
	flags := []string{
		"--config=" + kubeletConfigPath,
		"--kubeconfig=" + kubeletKubeconfigPath,
		"--container-runtime-endpoint=" + criSocket,
		"--hostname-override=" + node.Name,
		"--node-ip=" + node.InternalAddress,
	}
	if !n.Version.AtLeast(1, 24) {
		flags = append(flags, "--container-runtime=remote")
	}
	for _, name := range slices.Sorted(maps.Keys(n.Kubelet.ExtraArgs)) {
		flags = append(flags, "--"+name+"="+n.Kubelet.ExtraArgs[name])
	}
	return flags
}

// toYAML is for values made of strings, numbers and parsed JSON, which always encode.
func toYAML[T any](value T) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
