package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

type poolModel struct {
	hosted
	Cluster           refModel          `tfsdk:"cluster"`
	Nodes             hostMap           `tfsdk:"nodes"`
	KubernetesVersion string            `tfsdk:"kubernetes_version"`
	Labels            map[string]string `tfsdk:"labels"`
	Taints            []string          `tfsdk:"taints"`
	MaxUnavailable    int64             `tfsdk:"max_unavailable"`
	ComponentVersions map[string]string `tfsdk:"component_versions"`
	Kubelet           kubeletModel      `tfsdk:"kubelet"`
	Drain             drainModel        `tfsdk:"drain"`
}

func (m poolModel) Describe() description {
	return description{
		kind: cluster.PoolKind, role: host.RoleKubelet, hosts: "nodes", version: "kubernetes_version",
		parent: "cluster", refInputs: []string{"cluster"}, findHosts: findPoolHosts,
		farewell: "Every node of this pool is drained and removed, all at once",
		schema: schema.Schema{
			MarkdownDescription: "A group of workers with the same settings.",
			Attributes: map[string]schema.Attribute{
				"cluster": refAttribute(kubernetesKind, "The `ref` of a `slipway_control_plane`."),
				"nodes":   hostsAttribute("The workers", 5000),
				"kubernetes_version": setting(
					"The kubelets' version. Default: the control plane's, which the pool then follows.",
					checkVersion(compat.CheckKubernetes),
				),
				"labels": stringMap(
					"Labels of every node, besides `"+cluster.PoolLabel+"`. Other people's labels are left alone.",
					cluster.CheckLabelKey,
					kubernetesRule(validation.IsValidLabelValue),
				),
				"taints": schema.ListAttribute{
					Optional:            true,
					ElementType:         types.StringType,
					MarkdownDescription: "Taints of every node, each as `key=value:Effect` or `key:Effect`. Other people's taints are left alone.",
					Validators: []validator.List{
						listvalidator.NoNullValues(),
						listvalidator.ValueStringsAre(checkString(func(text string) error {
							_, err := cluster.ParseTaint(text)
							return err
						})),
					},
				},
				"max_unavailable": defaultedNumber(
					1,
					"How many nodes may be restarted, upgraded or removed at once.",
					1,
					5000,
				),
				"component_versions": componentsAttribute("Those left out follow the control plane's.", "kube_router"),
			},
			Blocks: map[string]schema.Block{"kubelet": kubeletBlock(), "drain": drainBlock()},
		},
	}
}

func (m poolModel) Hosts() hostMap { return m.Nodes }

func (m poolModel) spec() cluster.NodeSpec {
	spec := cluster.NodeSpec{
		Version: version(
			cmp.Or(m.KubernetesVersion, m.Cluster.Version),
		),
		Components: components(m.Cluster.Settings, m.ComponentVersions),
		Kubelet:    m.Kubelet.spec(),
		Labels:     m.Labels,
		Drain:      m.Drain.spec(m.MaxUnavailable),
	}
	for _, text := range m.Taints {
		if taint, err := cluster.ParseTaint(text); err == nil {
			spec.Taints = append(spec.Taints, taint)
		}
	}
	return spec
}

func (m poolModel) Validate(_ attributes, diags *diag.Diagnostics) {
	seen := map[corev1.Taint]bool{}
	for _, taint := range m.spec().Taints {
		if taint.Value = ""; seen[taint] {
			diags.AddAttributeError(
				path.Root("taints"),
				"The same taint twice",
				"A node can have only one taint "+taint.ToString()+".",
			)
		}
		seen[taint] = true
	}
}

func (m poolModel) Plan(before *poolModel, planned attributes, diags *diag.Diagnostics) outputs {
	spec, parent := m.spec(), m.Cluster.cluster()
	checkOutsideRanges(path.Root("nodes"), m.Nodes, parent.PodCIDR, parent.ServiceCIDR, diags)
	for _, node := range m.Nodes.specs() {
		for _, server := range parent.Servers {
			if node.Name == server.Name ||
				node.InternalAddress == server.InternalAddress && node.InternalAddress != "" {
				diags.AddAttributeError(
					path.Root("nodes").AtMapKey(node.Name),
					"This host is in the control plane",
					fmt.Sprintf(
						"%s has the name or address of the control plane's %s. To run pods there, set allow_workloads on the control plane.",
						node.Name,
						server.Name,
					),
				)
			}
		}
	}
	if planned.known("kubernetes_version") && !parent.Version.IsZero() {
		err := compat.CheckKubelet(spec.Version, parent.Version)
		if err == nil && spec.Version.Compare(parent.Version) > 0 {
			err = errors.New(
				"the pool's " + spec.Version.Tag() + " is newer than its control plane's " + parent.Version.Tag() + "; upgrade the control plane first",
			)
		}
		if err != nil {
			diags.AddAttributeError(path.Root("kubernetes_version"), "Version skew", err.Error())
		}
		if before != nil {
			checkUpgrade(
				"kubernetes_version",
				before.spec().Version,
				spec.Version,
				compat.CheckKubernetesUpgrade,
				diags,
			)
		}
		checkContainerd(spec.Components, spec.Version, diags)
	}
	return outputs{ref: m.Cluster}
}

func (m poolModel) Job(_ context.Context, b brief[poolModel]) (job, error) {
	connector, roster, before := b.connector, b.roster, b.before
	spec, parent := m.spec(), m.Cluster.cluster()
	if before != nil {
		change := cluster.ClassifyPool(before.spec(), spec)
		roster.HostConfigChanged, roster.ClusterConfigChanged, spec.Upgrading = change.Reconfiguring, change.Editing, change.Upgrading
	}
	spec.Reach = b.session.reach
	system := cluster.NewPool(connector, roster, parent, spec)
	work := newJob(system, system.ID)
	work.also = parent.Servers
	if roster.HostConfigChanged {
		work.rollout = parent.ID
	}
	return work, nil
}

func findPoolHosts(ctx context.Context, connector *host.Connector, id string, parent refModel) (hostMap, error) {
	client, err := access.Target{Ref: new(parent.cluster())}.Connect(ctx, connector)
	if err != nil {
		return nil, fmt.Errorf("ask the cluster for the pool's other hosts: %w", err)
	}
	nodes, err := client.Nodes(ctx)
	return cluster.PoolHosts(nodes, id), err
}
