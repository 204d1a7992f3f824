package provider

import (
	"strconv"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

// Keys of a ref's settings. Those of component versions are as in component_versions.
const (
	clientPortKey = "client_port"
	endpointKey   = "control_plane_endpoint"
	podsKey       = "pod_cidr"
	servicesKey   = "service_cidr"
	domainKey     = "dns_domain"
	cniKey        = "cni"
	imagesKey     = "image_repository"
	routerKey     = "kube_router_repository"
	adminsKey     = "admin_group"

	karmadaNamespaceKey = "karmada_namespace"
	karmadaAddressKey   = "karmada_address"
	karmadaAdminsKey    = "karmada_admin_group"
	karmadaVersionKey   = "karmada_version"
	karmadaPortKey      = "karmada_api_port"
	tunnelPortKey       = "karmada_tunnel_port"
	pivotAddressKey     = "kubecube_address"
	pivotEndpointKey    = "kubecube_api_endpoint"
)

func etcdRef(r adapter.Ref) store.Ref {
	port, _ := strconv.Atoi(r.Settings[clientPortKey])
	return store.Ref{
		ID:         r.ID,
		Name:       r.Name,
		Version:    check.ParsedVersion(r.Version),
		Members:    r.Hosts.Specs(),
		ClientPort: port,
		Restore:    r.Settings[adapter.RestoreKey],
	}
}

func clusterRef(r adapter.Ref) cluster.Ref {
	s := r.Settings
	return cluster.Ref{
		ID:                   r.ID,
		Name:                 r.Name,
		Version:              check.ParsedVersion(r.Version),
		Servers:              r.Hosts.Specs(),
		Endpoint:             s[endpointKey],
		PodCIDR:              check.ParsedPrefix(s[podsKey]),
		ServiceCIDR:          check.ParsedPrefix(s[servicesKey]),
		DNSDomain:            s[domainKey],
		CNI:                  s[cniKey],
		ImageRepository:      s[imagesKey],
		KubeRouterRepository: s[routerKey],
		AdminGroup:           s[adminsKey],
		Components:           components(s),
		Restore:              s[adapter.RestoreKey],
	}
}

func accessTarget(t adapter.Target) access.Target {
	target := access.Target{KubeconfigPath: t.KubeconfigPath, Context: t.Context}
	if t.KubeconfigPath == "" {
		target.Ref = new(clusterRef(t.Ref))
	}
	if s := t.Settings; t.Kind == adapter.KarmadaKind {
		ref := karmada.Ref{
			Namespace:  s[karmadaNamespaceKey],
			Address:    s[karmadaAddressKey],
			AdminGroup: s[karmadaAdminsKey],
			Version:    check.ParsedVersion(s[karmadaVersionKey]),
		}
		ref.APIPort, _ = strconv.Atoi(s[karmadaPortKey])
		ref.TunnelPort, _ = strconv.Atoi(s[tunnelPortKey])
		target.Nested = ref
	}
	return target
}
