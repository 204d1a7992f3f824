// Package cluster says what Kubernetes should look like on its hosts, and how to get there.
// Start with ControlPlane.Compare and Pool.Compare, which list the phases in order.
package cluster

import (
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// The resource types, as markers record them.
const (
	ControlPlaneKind = "slipway_control_plane"
	PoolKind         = "slipway_node_pool"
)

// Values of Ref.CNI.
const (
	KubeRouter = "kube-router"
	NoCNI      = "none"
)

// DefaultImageRepository is upstream's.
const DefaultImageRepository = "registry.k8s.io"

const (
	apiPort = 6443
	// balancerPort is HAProxy's, on each node's loopback.
	balancerPort = 6444
)

// Ref is a cluster as those who use or join it know it.
type Ref struct {
	ID, Name string
	Version  compat.Version
	Servers  []host.Spec
	// Endpoint is the user's own load balancer, as host:port, or empty.
	Endpoint                              string
	PodCIDR, ServiceCIDR                  netip.Prefix
	DNSDomain, CNI                        string
	ImageRepository, KubeRouterRepository string
	AdminGroup                            string
	Components                            compat.Components
	// Restore is the ID of etcd's last restore. A new one restarts all that has cached the cluster's state.
	Restore string
}

// nodeEndpoint is where a node's own programs find the API.
func (r Ref) nodeEndpoint() string {
	if r.Endpoint != "" {
		return r.Endpoint
	}
	return fmt.Sprint("127.0.0.1:", balancerPort)
}

// serviceAddress is the nth of the service range. Kubernetes gives the 1st to the API, and kubeadm the 10th to DNS.
func (r Ref) serviceAddress(n int) string {
	address := r.ServiceCIDR.Masked().Addr()
	for range n {
		address = address.Next()
	}
	return address.String()
}

func (r Ref) image(name string) string { return r.ImageRepository + "/" + name + ":" + r.Version.Tag() }

func (r Ref) kubeRouterImage() string {
	return r.KubeRouterRepository + "/kube-router:" + r.Components.KubeRouter.Tag()
}

// NodeSpec is what is wanted of every node of a control plane or pool.
type NodeSpec struct {
	Version    compat.Version
	Components compat.Components
	Kubelet    Kubelet
	Labels     map[string]string
	Taints     []corev1.Taint
	Drain      Drain
	Reach      Reach
	// Upgrading is set when the plan showed a new minor version, for which each node is drained.
	Upgrading bool
}

// Drain says how nodes are emptied before an upgrade or a removal.
type Drain struct {
	Skip    bool
	Timeout time.Duration
	// AbandonLocalVolumes lets a node go that holds a volume's only copy.
	AbandonLocalVolumes bool
	// DeleteUnmanagedPods lets a drain delete pods that no controller would make again.
	DeleteUnmanagedPods bool
	MaxUnavailable      int
}

// ControlPlaneSpec is what is wanted of a control plane.
type ControlPlaneSpec struct {
	Cluster        Ref
	Etcd           etcd.Ref
	Kubelet        Kubelet
	Drain          Drain
	Upgrading      bool
	AllowWorkloads bool
	ProxyMode      string
	ExtraNames     []string
	// ExtraArgs holds flags, without their dashes, by component.
	ExtraArgs   map[Component]map[string]string
	RenewBefore time.Duration
	Reach       Reach
	Files       []File
}

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

func (s ControlPlaneSpec) nodes() NodeSpec {
	spec := NodeSpec{
		Version:    s.Cluster.Version,
		Components: s.Cluster.Components,
		Kubelet:    s.Kubelet,
		Drain:      s.Drain,
		Upgrading:  s.Upgrading,
		Reach:      s.Reach,
		Labels:     map[string]string{controlPlaneRole: ""},
	}
	spec.Drain.MaxUnavailable = 1
	taint := controlPlaneRole
	if !s.Cluster.Version.AtLeast(1, 24) {
		taint = "node-role.kubernetes.io/master"
		spec.Labels[taint] = ""
	}
	if !s.AllowWorkloads {
		spec.Labels[corev1.LabelNodeExcludeBalancers] = ""
		spec.Taints = []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
	}
	return spec
}
