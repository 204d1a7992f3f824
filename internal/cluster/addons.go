package cluster

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// addon is a set of objects in the cluster. After installing one, Slipway keeps a copy of them in a ConfigMap:
// drift is any difference from that copy, so neither a new provider nor kubeadm's defaults can cause any.
type addon struct {
	name string
	// objects end with the workload, if there is one.
	objects []kube.Object
	// inputs are the settings that it is made from. When they change, it is installed again.
	inputs string
	// Either kubeadm's phases make it, or a manifest of our own.
	phases   [][]string
	manifest string
}

const (
	accessAddon = "access"
	dnsAddon    = "CoreDNS"
)

func objects(pairs ...string) []kube.Object {
	var list []kube.Object
	for _, pair := range pairs {
		kind, name, _ := strings.Cut(pair, " ")
		list = append(list, kube.Object{Kind: kind, Name: name})
	}
	return list
}

func (s ControlPlaneSpec) addons() []addon {
	cluster := s.Cluster
	addons := []addon{
		{
			name:     accessAddon,
			inputs:   cluster.AdminGroup,
			manifest: host.Render(templates, "access.yaml", cluster.AdminGroup),
			objects:  objects("ClusterRoleBinding slipway:admins", "ClusterRoleBinding kubeadm:cluster-admins"),
		},
		{
			name:   "kubeadm",
			inputs: fmt.Sprint(cluster.Version, cluster.ImageRepository, s.Etcd.Endpoints(), s.ExtraArgs, s.ExtraNames),
			phases: [][]string{{"upload-config", "kubeadm"}, {"bootstrap-token", "--skip-token-print"}},
			objects: objects(
				"ClusterRoleBinding kubeadm:node-autoapprove-certificate-rotation",
				"ConfigMap kubeadm-config",
			),
		},
		{
			name:   "kube-proxy",
			inputs: fmt.Sprint(cluster.image("kube-proxy"), " ", s.ProxyMode),
			phases: [][]string{{"addon", "kube-proxy"}},
			objects: objects(
				"ServiceAccount kube-proxy",
				"ClusterRoleBinding kubeadm:node-proxier",
				"ConfigMap kube-proxy",
				"DaemonSet kube-proxy",
			),
		},
		{
			name:   dnsAddon,
			inputs: fmt.Sprint(cluster.Version, " ", cluster.ImageRepository),
			phases: [][]string{{"addon", "coredns"}},
			objects: objects(
				"ServiceAccount coredns",
				"ClusterRole system:coredns",
				"ClusterRoleBinding system:coredns",
				"ConfigMap coredns",
				"Service kube-dns",
				"Deployment coredns",
			),
		},
	}
	if cluster.CNI == NoCNI {
		return addons
	}
	apiHost, port, _ := net.SplitHostPort(cluster.nodeEndpoint())
	return append(addons, addon{
		// The version is an input because a newer API server fills in more defaults.
		name:   KubeRouter,
		inputs: fmt.Sprint(cluster.Version, " ", cluster.kubeRouterImage()),
		manifest: host.Render(
			templates,
			"kube-router.yaml",
			struct{ Image, ServiceCIDR, APIService, APIHost, APIPort, ConfPath string }{
				cluster.kubeRouterImage(),
				cluster.ServiceCIDR.String(),
				cluster.serviceAddress(1),
				apiHost,
				port,
				networkPath,
			},
		),
		objects: objects(
			"ServiceAccount kube-router",
			"ClusterRole slipway:kube-router",
			"ClusterRoleBinding slipway:kube-router",
			"DaemonSet kube-router",
		),
	})
}

func (a addon) workload() (kube.Object, bool) {
	last := a.objects[len(a.objects)-1]
	return last, last.Kind == "DaemonSet" || last.Kind == "Deployment"
}

func (r *planeReview) installAddon(ctx context.Context, a addon, leader *node) error {
	if a.phases != nil {
		inContainer := len(r.where(func(n *node) bool { return n.Facts.Container })) > 0
		return runKubeadm(ctx, leader, a.name, r.plane.sharedConfig(leader.Spec, inContainer), a.phases...)
	}
	for document := range strings.SplitSeq(a.manifest, "\n---\n") {
		if err := r.API.client.Put(ctx, document); err != nil {
			return err
		}
	}
	return nil
}
