package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

type controlPlaneModel struct {
	hosted
	KubernetesVersion    string            `tfsdk:"kubernetes_version"`
	Etcd                 refModel          `tfsdk:"etcd"`
	Nodes                hostMap           `tfsdk:"nodes"`
	DeletionProtection   bool              `tfsdk:"deletion_protection"`
	AllowWorkloads       bool              `tfsdk:"allow_workloads"`
	Endpoint             string            `tfsdk:"control_plane_endpoint"`
	PodCIDR              string            `tfsdk:"pod_cidr"`
	ServiceCIDR          string            `tfsdk:"service_cidr"`
	DNSDomain            string            `tfsdk:"dns_domain"`
	CertificateNames     []string          `tfsdk:"extra_certificate_names"`
	CNI                  string            `tfsdk:"cni"`
	ImageRepository      string            `tfsdk:"image_repository"`
	KubeRouterRepository string            `tfsdk:"kube_router_repository"`
	ProxyMode            string            `tfsdk:"kube_proxy_mode"`
	AdminGroup           string            `tfsdk:"admin_group"`
	RenewBefore          string            `tfsdk:"renew_before"`
	ComponentVersions    map[string]string `tfsdk:"component_versions"`
	PinnedVersions       map[string]string `tfsdk:"pinned_versions"`
	ExtraArgs            extraArgsModel    `tfsdk:"extra_args"`
	Kubelet              kubeletModel      `tfsdk:"kubelet"`
	Drain                drainModel        `tfsdk:"drain"`
	Files                []fileModel       `tfsdk:"files"`
}

type extraArgsModel struct {
	APIServer         map[string]string `tfsdk:"api_server"`
	ControllerManager map[string]string `tfsdk:"controller_manager"`
	Scheduler         map[string]string `tfsdk:"scheduler"`
}

func (m controlPlaneModel) Describe() description {
	fixed := []string{endpointKey, podsKey, servicesKey, domainKey, cniKey}
	return description{
		kind:    cluster.ControlPlaneKind,
		role:    host.RoleKubelet,
		schema:  controlPlaneSchema(),
		hosts:   "nodes",
		version: "kubernetes_version",
		parent:  "etcd",
		fixed:   fixed,
		refInputs: append(
			[]string{
				"name",
				"kubernetes_version",
				"nodes",
				"etcd",
				"component_versions",
				imagesKey,
				routerKey,
				adminsKey,
			},
			fixed...),
	}
}

func (m controlPlaneModel) Hosts() hostMap { return m.Nodes }

func (m controlPlaneModel) Validate(config attributes, diags *diag.Diagnostics) {
	if config.known(podsKey, servicesKey) {
		pods, services := prefix(cmp.Or(m.PodCIDR, defaultPodCIDR)), prefix(cmp.Or(m.ServiceCIDR, defaultServiceCIDR))
		if pods.Overlaps(services) {
			diags.AddAttributeError(
				path.Root(podsKey),
				"Overlapping ranges",
				fmt.Sprintf("pod_cidr %s overlaps service_cidr %s.", pods, services),
			)
		}
		checkOutsideRanges(path.Root("nodes"), m.Nodes, pods, services, diags)
		checkOutsideRanges(path.Root("etcd"), m.Etcd.Hosts, pods, services, diags)
	}
	kubernetes := version(m.KubernetesVersion)
	if kubernetes.IsZero() {
		return
	}
	checkContainerd(components(m.ComponentVersions), kubernetes, diags)
	if err := compat.CheckProxyMode(m.ProxyMode, kubernetes); err != nil && m.ProxyMode != "" {
		diags.AddAttributeError(path.Root("kube_proxy_mode"), "Invalid value for kube_proxy_mode", err.Error())
	}
}

func checkOutsideRanges(at path.Path, hosts hostMap, pods, services netip.Prefix, diags *diag.Diagnostics) {
	for _, spec := range hosts.specs() {
		address, _ := netip.ParseAddr(spec.InternalAddress)
		for name, within := range map[string]netip.Prefix{podsKey: pods, servicesKey: services} {
			if within.Contains(address) && !hasEnoughErrors(diags) {
				diags.AddAttributeError(at, "Overlapping ranges", fmt.Sprintf(
					"The address of %s, %s, lies within %s %s. Choose another range.",
					spec.Name,
					address,
					name,
					within,
				))
			}
		}
	}
}

func (m controlPlaneModel) Plan(before *controlPlaneModel, planned attributes, diags *diag.Diagnostics) outputs {
	kubernetes := version(m.KubernetesVersion)
	if planned.known("files") {
		checkFiles(m.Files, diags)
	}
	// Defaults count only at create, so that a new provider moves nothing.
	pinned := componentMap(compat.DefaultComponents(kubernetes))
	if before != nil {
		pinned = before.PinnedVersions
		m.checkChange(*before, planned, diags)
	}
	m.PinnedVersions = componentMap(components(pinned, m.ComponentVersions))
	if !planned.known("component_versions") || before == nil && kubernetes.IsZero() {
		return outputs{}
	}
	checkContainerd(components(m.PinnedVersions), kubernetes, diags)
	if store := version(m.Etcd.Version); !store.IsZero() && !kubernetes.IsZero() {
		if warning := compat.EtcdPairing(store, kubernetes); warning != "" {
			diags.AddAttributeWarning(path.Root("etcd"), "Unusual pairing of etcd and Kubernetes", warning)
		}
	}
	return outputs{ref: m.ref(), pinned: m.PinnedVersions}
}

func (m controlPlaneModel) checkChange(before controlPlaneModel, planned attributes, diags *diag.Diagnostics) {
	from, to := version(before.KubernetesVersion), version(m.KubernetesVersion)
	checkUpgrade("kubernetes_version", from, to, compat.CheckKubernetesUpgrade, diags)
	if !planned.known("nodes", "etcd") || m.Etcd.Settings[restoreKey] != before.Etcd.Settings[restoreKey] {
		return
	}
	stored, wanted := before.Nodes.specs(), m.Nodes.specs()
	joining, leaving := host.Without(wanted, stored), host.Without(stored, wanted)
	if len(leaving) == len(stored) {
		diags.AddAttributeError(
			path.Root("nodes"),
			"This replaces every API server at once",
			"The nodes would know none of the new ones. Use two applies: add the new hosts in the first, and remove the old ones in the second.",
		)
	}
	if !to.IsZero() && from.Minor != to.Minor && len(joining)+len(leaving) > 0 {
		diags.AddAttributeError(
			path.Root("nodes"),
			"An upgrade and a change of hosts at once",
			"A new node would run ahead of the API servers. Use two applies: change the hosts in the first, and the version in the second.",
		)
	}
}

func (m controlPlaneModel) ref() refModel {
	settings := map[string]string{
		endpointKey: m.Endpoint,
		podsKey:     m.PodCIDR,
		servicesKey: m.ServiceCIDR,
		domainKey:   m.DNSDomain,
		cniKey:      m.CNI,
		imagesKey:   m.ImageRepository,
		routerKey:   m.KubeRouterRepository,
		adminsKey:   m.AdminGroup,
		restoreKey:  m.Etcd.Settings[restoreKey],
	}
	maps.Copy(settings, m.PinnedVersions)
	return refModel{
		Kind:     kubernetesKind,
		ID:       m.ID,
		Name:     m.Name,
		Version:  version(m.KubernetesVersion).String(),
		Hosts:    m.Nodes.entries(),
		Settings: settings,
	}
}

func (m controlPlaneModel) spec() cluster.ControlPlaneSpec {
	return cluster.ControlPlaneSpec{
		Cluster:        m.ref().cluster(),
		Etcd:           m.Etcd.etcd(),
		Kubelet:        m.Kubelet.spec(),
		Drain:          m.Drain.spec(1),
		AllowWorkloads: m.AllowWorkloads,
		ProxyMode:      m.ProxyMode,
		ExtraNames:     m.CertificateNames,
		RenewBefore:    duration(m.RenewBefore),
		ExtraArgs: map[cluster.Component]map[string]string{
			cluster.APIServer:         m.ExtraArgs.APIServer,
			cluster.ControllerManager: m.ExtraArgs.ControllerManager,
			cluster.Scheduler:         m.ExtraArgs.Scheduler,
		},
	}
}

func (m controlPlaneModel) Job(_ context.Context, b brief[controlPlaneModel]) (job, error) {
	connector, roster, before := b.connector, b.roster, b.before
	spec := m.spec()
	if before != nil {
		change := cluster.ClassifyControlPlane(before.spec(), spec)
		roster.HostConfigChanged = change.Reconfiguring || !slices.Equal(before.Files, m.Files)
		roster.ClusterConfigChanged, spec.Upgrading = change.Editing, change.Upgrading
	}
	// A refresh and a destroy have the old paths, whose files may have moved.
	var err error
	if spec.Files, err = readFiles(m.Files); err != nil && b.config != nil {
		return job{}, err
	}
	spec.Reach = b.session.reach
	system := cluster.NewControlPlane(connector, roster, spec)
	work := newJob(system, system.ID)
	work.also = spec.Etcd.Members
	return work, nil
}
