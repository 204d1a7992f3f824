package kubeadm

import (
	"maps"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// ManagedFlags are those of any component that extra_args cannot set.
var ManagedFlags = []string{
	"secure-port", "advertise-address", "etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-prefix",
	"service-cluster-ip-range", "cluster-cidr", "kubeconfig",
	// HAProxy's checks and kubeadm's probes are anonymous: without this, every API server would count as down.
	"anonymous-auth",
}

// Config is what kubeadm's configuration is made from.
type Config struct {
	Cluster       cluster.Ref
	EtcdEndpoints []string
	ProxyMode     string
	// ExtraNames are the user's names for the API servers' certificates.
	ExtraNames []string
	// ExtraArgs holds flags, without their dashes, by component.
	ExtraArgs map[Component]map[string]string
	// MountFiles lets the API server see cluster.FilesDir and cluster.LogsDir.
	MountFiles bool
}

// object is a part of a YAML document.
type object = map[string]any

// Local is the configuration for the phases that write a node's files.
// It leaves HAProxy out, so that admin.conf works on other machines too.
func (c Config) Local(server host.Spec) string { return c.documents(server, c.Cluster.Endpoint) }

// Shared is the configuration for the phases that write to the API.
func (c Config) Shared(server host.Spec, inContainer bool) string {
	conntrack := object{}
	if inContainer {
		conntrack["maxPerCore"] = 0 // Only the machine around the container can set the table's size.
	}
	return c.documents(server, c.Cluster.NodeEndpoint()) + "---\n" + cluster.ToYAML(object{
		"apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
		"kind":       "KubeProxyConfiguration",
		"mode":       c.ProxyMode,
		"conntrack":  conntrack,
	})
}

// ServingNames are all the names of an API server's certificate: kubeadm's own, and the extra ones.
func (c Config) ServingNames(server host.Spec) []string {
	own := []string{
		server.InternalAddress, server.Name, c.Cluster.APIServiceAddress(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + c.Cluster.DNSDomain,
	}
	return slices.Concat(c.extraNames(server), own, c.Cluster.EndpointHost())
}

// extraNames are those of an API server's certificate that kubeadm does not add by itself.
func (c Config) extraNames(server host.Spec) []string {
	names := append([]string{"127.0.0.1", "localhost"}, c.ExtraNames...)
	if address := cluster.PublicAddress(server); address != server.InternalAddress {
		names = append(names, address)
	}
	return names
}

// componentSection holds the component's flags: as a map in v1beta3, and as a list in v1beta4.
func (c Config) componentSection(component Component) object {
	args := map[string]string{}
	if component == APIServer {
		// A stopping server is unready for long enough that every HAProxy notices, and then does not wait for watches.
		args["shutdown-delay-duration"] = "3s"
		if c.Cluster.Version.AtLeast(1, 23) {
			args["shutdown-send-retry-after"] = "true"
		}
		// A node's name is a key in the user's configuration, and need not resolve.
		args["kubelet-preferred-address-types"] = "InternalIP"
	}
	maps.Copy(args, c.ExtraArgs[component])
	if len(args) == 0 {
		return object{}
	}
	if compat.KubeadmAPI(c.Cluster.Version) == "kubeadm.k8s.io/v1beta3" {
		return object{"extraArgs": args}
	}
	var list []object
	for _, name := range slices.Sorted(maps.Keys(args)) {
		list = append(list, object{"name": name, "value": args[name]})
	}
	return object{"extraArgs": list}
}

func (c Config) documents(server host.Spec, endpoint string) string {
	return cluster.ToYAML(c.clusterConfiguration(server, endpoint)) + "---\n" + cluster.ToYAML(object{
		"apiVersion":       compat.KubeadmAPI(c.Cluster.Version),
		"kind":             "InitConfiguration",
		"localAPIEndpoint": object{"advertiseAddress": server.InternalAddress},
		"nodeRegistration": object{"name": server.Name, "criSocket": cluster.CRISocket},
		// The phase that sets up the nodes' rights insists on making a token. Nodes join without one.
		"bootstrapTokens": []object{{"ttl": "1s"}},
	})
}

func (c Config) clusterConfiguration(server host.Spec, endpoint string) object {
	ref := c.Cluster
	apiServer := c.componentSection(APIServer)
	apiServer["certSANs"] = c.extraNames(server)
	if c.MountFiles {
		files, logs := mount("files", cluster.FilesDir, true), mount("logs", cluster.LogsDir, false)
		apiServer["extraVolumes"] = []object{files, logs}
	}
	config := object{
		"apiVersion":        compat.KubeadmAPI(ref.Version),
		"kind":              "ClusterConfiguration",
		"clusterName":       ref.Name,
		"kubernetesVersion": ref.Version.Tag(),
		"imageRepository":   ref.ImageRepository,
		"apiServer":         apiServer,
		"controllerManager": c.componentSection(ControllerManager),
		"scheduler":         c.componentSection(Scheduler),
		"dns":               object{},
		"networking": object{
			"podSubnet": ref.PodCIDR.String(), "serviceSubnet": ref.ServiceCIDR.String(), "dnsDomain": ref.DNSDomain,
		},
		"etcd": object{"external": object{
			"endpoints": c.EtcdEndpoints,
			"caFile":    EtcdCAPath,
			"certFile":  EtcdClientCert.CertPath,
			"keyFile":   EtcdClientCert.KeyPath,
		}},
	}
	if endpoint != "" {
		config["controlPlaneEndpoint"] = endpoint
	}
	if ref.ImageRepository == cluster.DefaultImageRepository {
		// An old kubeadm adds this folder only under the registry that was the default in its day.
		config["dns"] = object{"imageRepository": cluster.DefaultImageRepository + "/coredns"}
	}
	return config
}

func mount(name, dir string, readOnly bool) object {
	const pathType = "DirectoryOrCreate"
	return object{"name": name, "hostPath": dir, "mountPath": dir, "readOnly": readOnly, "pathType": pathType}
}
