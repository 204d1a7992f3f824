package node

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

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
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
		"apiVersion", "kind", "cgroupDriver", "clusterDomain", "staticPodPath",
		"healthzPort", "healthzBindAddress", "containerRuntimeEndpoint",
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
		var parsed map[string]json.RawMessage
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = yaml.UnmarshalStrict(document, &parsed)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("it is not a YAML or JSON object: %w", err)
		case len(parsed) > 0 && fields != nil:
			return nil, errors.New("it holds more than one YAML document")
		case len(parsed) > 0:
			fields = parsed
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

// turnsOff reports whether extra_config sets the field to false.
func (k Kubelet) turnsOff(field string) bool { return string(k.ExtraConfig[field]) == "false" }

// kubeletConfig is the text of the host's KubeletConfiguration.
func (s Spec) kubeletConfig(snapshot host.Snapshot) string {
	eviction := map[string]string{
		"memory.available":  "100Mi",
		"nodefs.available":  "10%",
		"imagefs.available": "15%",
		"nodefs.inodesFree": "5%",
	}
	config := map[string]any{
		"apiVersion":          "kubelet.config.k8s.io/v1beta1",
		"kind":                "KubeletConfiguration",
		"authentication":      map[string]any{"x509": map[string]any{"clientCAFile": cluster.CAPath}},
		"cgroupDriver":        "systemd",
		"clusterDNS":          []string{s.Cluster.DNSServiceAddress()},
		"clusterDomain":       s.Cluster.DNSDomain,
		"staticPodPath":       cluster.ManifestDir,
		"rotateCertificates":  true,
		"serializeImagePulls": false,
		"evictionHard":        eviction,
	}
	// A stub on the host's loopback means nothing in a pod, and makes CoreDNS forward to itself.
	if snapshot.Facts.Resolved && slices.ContainsFunc(snapshot.Facts.Nameservers, isLoopback) {
		config["resolvConf"] = "/run/systemd/resolve/resolv.conf"
	}
	// The kubelet's percentages would evict pods from a 1 TB disk that has 100 GB free.
	const (
		largeDisk = 80 * host.GiB
		reserve   = "4Gi"
		collectAt = 8 * host.GiB
	)
	if snapshot.Dirs[cluster.KubeletDir].Size > largeDisk {
		eviction["nodefs.available"] = reserve
	}
	if size := snapshot.Dirs[cluster.ContainerdDir].Size; size > largeDisk {
		eviction["imagefs.available"] = reserve
		high := 99 - collectAt*100/size
		config["imageGCHighThresholdPercent"] = high
		config["imageGCLowThresholdPercent"] = high - 5
	}
	if len(s.Sources.Images) > 0 && !compat.SparesPinnedImages(s.Version) {
		config["imageGCHighThresholdPercent"] = 100 // This turns the collection off.
	}

	maps.Copy(eviction, s.Kubelet.EvictionHard)
	if s.Kubelet.MaxPods != 0 {
		config["maxPods"] = s.Kubelet.MaxPods
	}
	if len(s.Kubelet.SystemReserved) > 0 {
		config["systemReserved"] = s.Kubelet.SystemReserved
	}
	if len(s.Kubelet.KubeReserved) > 0 {
		config["kubeReserved"] = s.Kubelet.KubeReserved
	}
	for field, value := range s.Kubelet.ExtraConfig {
		config[field] = value
	}
	return cluster.Banner + s.restoreLine() + cluster.ToYAML(config)
}

// restoreLine is a comment that names etcd's last restore, so that each restore restarts the kubelets.
func (s Spec) restoreLine() string {
	if s.Cluster.Restore == "" {
		return ""
	}
	return "# Started after the restore " + s.Cluster.Restore + ".\n"
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddr(address)
	return err == nil && parsed.IsLoopback()
}

func (s Spec) kubeletFlags(h host.Spec) []string {
	flags := []string{
		"--config=" + cluster.KubeletConfigPath,
		"--kubeconfig=" + cluster.KubeletKubeconfigPath,
		"--container-runtime-endpoint=" + cluster.CRISocket,
		"--hostname-override=" + h.Name,
		"--node-ip=" + h.InternalAddress,
	}
	if !s.Version.AtLeast(1, 24) {
		flags = append(flags, "--container-runtime=remote")
	}
	return append(flags, cluster.Flags(s.Kubelet.ExtraArgs)...)
}
