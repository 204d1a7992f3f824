package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// kubeadmDir holds the manifests as kubeadm made them, which the live ones are compared with.
const (
	kubeadmDir = "/var/lib/slipway/kubeadm"
	// renderedPath is the configuration that those manifests came from.
	renderedPath = kubeadmDir + "/rendered.yaml"
)

// ManagedFlags are those of any component that extra_args cannot set.
var ManagedFlags = []string{
	"secure-port", "advertise-address", "etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-prefix",
	"service-cluster-ip-range", "cluster-cidr", "kubeconfig",
	// HAProxy's checks and kubeadm's probes are anonymous: without this, every API server would count as down.
	"anonymous-auth",
}

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type initConfiguration struct {
	typeMeta
	BootstrapTokens  []bootstrapToken `json:"bootstrapTokens"`
	LocalAPIEndpoint struct {
		AdvertiseAddress string `json:"advertiseAddress"`
	} `json:"localAPIEndpoint"`
	NodeRegistration struct {
		Name      string `json:"name"`
		CRISocket string `json:"criSocket"`
	} `json:"nodeRegistration"`
}

type bootstrapToken struct {
	TTL string `json:"ttl"`
}

type clusterConfiguration struct {
	typeMeta
	ClusterName          string `json:"clusterName"`
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint,omitempty"`
	ImageRepository      string `json:"imageRepository"`
	DNS                  struct {
		ImageRepository string `json:"imageRepository,omitempty"`
	} `json:"dns"`
	Networking struct {
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
	Etcd struct {
		External struct {
			Endpoints []string `json:"endpoints"`
			CAFile    string   `json:"caFile"`
			CertFile  string   `json:"certFile"`
			KeyFile   string   `json:"keyFile"`
		} `json:"external"`
	} `json:"etcd"`
	APIServer         componentConfiguration `json:"apiServer"`
	ControllerManager componentConfiguration `json:"controllerManager"`
	Scheduler         componentConfiguration `json:"scheduler"`
}

type componentConfiguration struct {
	// ExtraArgs is a map in v1beta3, and a list in v1beta4.
	ExtraArgs json.RawMessage `json:"extraArgs,omitempty"`
	CertSANs  []string        `json:"certSANs,omitempty"`
	Volumes   []hostPathMount `json:"extraVolumes,omitempty"`
}

type proxyConfiguration struct {
	typeMeta
	Mode      string `json:"mode"`
	Conntrack struct {
		MaxPerCore *int `json:"maxPerCore,omitempty"`
	} `json:"conntrack"`
}

// extraNames are those of an API server's certificate that kubeadm does not add by itself.
func (s ControlPlaneSpec) extraNames(node host.Spec) []string {
	names := append([]string{"127.0.0.1", "localhost"}, s.ExtraNames...)
	if address := publicAddress(node); address != node.InternalAddress {
		names = append(names, address)
	}
	return names
}

// publicAddress is where users are taken to reach a host: where SSH does, unless a certificate cannot hold that name.
func publicAddress(node host.Spec) string {
	if _, err := netip.ParseAddr(node.Address); err == nil || len(validation.IsDNS1123Subdomain(node.Address)) == 0 {
		return node.Address
	}
	return node.InternalAddress
}

func (s ControlPlaneSpec) args(component Component) json.RawMessage {
	args := map[string]string{}
	if component == APIServer {
		// It fails its readiness check for long enough that every HAProxy notices, and then does not wait for watches.
		args["shutdown-delay-duration"] = "3s"
		if s.Cluster.Version.AtLeast(1, 23) {
			args["shutdown-send-retry-after"] = "true"
		}
		// The names of nodes are keys of a map, which need not resolve.
		args["kubelet-preferred-address-types"] = "InternalIP"
	}
	maps.Copy(args, s.ExtraArgs[component])
	if len(args) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(args) // Strings always encode.
	if compat.KubeadmAPI(s.Cluster.Version) != "kubeadm.k8s.io/v1beta3" {
		type arg struct {
			Name  string `json:"name"`
			Value string `json:"value"`
		}
		var list []arg
		for _, name := range slices.Sorted(maps.Keys(args)) {
			list = append(list, arg{name, args[name]})
		}
		encoded, _ = json.Marshal(list)
	}
	return encoded
}

func (s ControlPlaneSpec) clusterConfiguration(endpoint string, names []string) string {
	cluster := s.Cluster
	config := clusterConfiguration{
		typeMeta:             typeMeta{compat.KubeadmAPI(cluster.Version), "ClusterConfiguration"},
		ClusterName:          cluster.Name,
		KubernetesVersion:    cluster.Version.Tag(),
		ControlPlaneEndpoint: endpoint,
		ImageRepository:      cluster.ImageRepository,
		APIServer: componentConfiguration{
			ExtraArgs: s.args(APIServer),
			CertSANs:  names,
			Volumes:   s.volumes(),
		},
		ControllerManager: componentConfiguration{ExtraArgs: s.args(ControllerManager)},
		Scheduler:         componentConfiguration{ExtraArgs: s.args(Scheduler)},
	}
	if cluster.ImageRepository == DefaultImageRepository {
		// An old kubeadm adds this folder only under the registry that was the default in its day.
		config.DNS.ImageRepository = DefaultImageRepository + "/coredns"
	}
	network, store := &config.Networking, &config.Etcd.External
	network.PodSubnet, network.ServiceSubnet, network.DNSDomain = cluster.PodCIDR.String(), cluster.ServiceCIDR.String(), cluster.DNSDomain
	store.Endpoints, store.CAFile, store.CertFile, store.KeyFile = s.Etcd.Endpoints(), etcdCAPath, etcdLeaf.CertPath, etcdLeaf.KeyPath
	return toYAML(config)
}

func (s ControlPlaneSpec) initConfiguration(node host.Spec) string {
	// The phase that sets up the nodes' rights insists on making a token. Nodes join without one.
	config := initConfiguration{
		typeMeta: typeMeta{
			compat.KubeadmAPI(s.Cluster.Version),
			"InitConfiguration",
		},
		BootstrapTokens: []bootstrapToken{{TTL: "1s"}},
	}
	config.LocalAPIEndpoint.AdvertiseAddress = node.InternalAddress
	config.NodeRegistration.Name, config.NodeRegistration.CRISocket = node.Name, criSocket
	return toYAML(config)
}

// localConfig is for the phases that write a node's files. It leaves HAProxy out, so that admin.conf works on other machines too.
func (s ControlPlaneSpec) localConfig(node host.Spec) string {
	return s.clusterConfiguration(s.Cluster.Endpoint, s.extraNames(node)) + "---\n" + s.initConfiguration(node)
}

// sharedConfig is for the phases that write to the API.
func (s ControlPlaneSpec) sharedConfig(node host.Spec, inContainer bool) string {
	proxy := proxyConfiguration{
		typeMeta: typeMeta{"kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration"},
		Mode:     s.ProxyMode,
	}
	if inContainer {
		proxy.Conntrack.MaxPerCore = new(0) // The table's size is the machine's to set.
	}
	return s.clusterConfiguration(
		s.Cluster.nodeEndpoint(),
		s.extraNames(node),
	) + "---\n" + s.initConfiguration(
		node,
	) + "---\n" + toYAML(
		proxy,
	)
}

// runKubeadm runs phases of kubeadm init. Each purpose has its own file, so that steps can run side by side.
func runKubeadm(ctx context.Context, n *node, purpose, config string, phases ...[]string) error {
	file := host.File{Path: kubeadmDir + "/config-" + purpose + ".yaml", Content: config, Mode: host.Private}
	script := host.Put(file)
	for _, phase := range phases {
		script += host.Call(
			slices.Concat([]string{"quietly", kubeadmPath, "init", "phase"}, phase, []string{"--config", file.Path})...)
	}
	_, err := n.host.Change(ctx, script)
	return err
}
