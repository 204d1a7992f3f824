package incluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/hub"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

func (karmadaModel) Describe() adapter.Description {
	return adapter.Description{
		Kind:            hub.Kind,
		ParentAttribute: "cluster",
		FixedAttributes: []string{"namespace"},
		RefInputs: []string{
			"version", "namespace", "address", "api_node_port", "tunnel", "tunnel_node_port", "admin_group",
			"replicas", "fallback_addresses", "image_repository", "image_pull_secrets", "descheduler",
		},
		RefDescription: "Karmada's own API: the `karmada` of a member, or the `cluster` of `slipway_kubeconfig`, " +
			"`slipway_crds` and `slipway_helm_release`.",
		Schema: schema.Schema{
			MarkdownDescription: "A Karmada control plane in any cluster, " +
				"with an etcd of its own and a server for tunnels. A destroy is refused while it has members, " +
				"and keeps its data and its CAs.",
			Blocks: map[string]schema.Block{
				"storage": storageBlock(),
				"backup":  backupBlock(),
				"restore": restoreBlock(),
				"ca": schema.SingleNestedBlock{
					MarkdownDescription: "Your own CA for Karmada's API. It cannot change. Default: generated.",
					Attributes: map[string]schema.Attribute{
						"certificate": field.String(required + "The CA, in PEM."),
						"key_wo": field.WriteOnly(required + "Its key, in PEM. It is stored in a Secret, " +
							"since Slipway and Karmada's kube-controller-manager sign with it."),
					},
				},
			},
			Attributes: map[string]schema.Attribute{
				"version": field.RequiredString(
					"Karmada's version, 1.18 or later. An upgrade goes one minor at a time.",
					check.Version(compat.CheckKarmada)),
				"kubernetes_version": field.DefaultString(hub.DefaultKubernetes,
					"The version of its kube-apiserver and kube-controller-manager.",
					check.Version(compat.CheckKubernetes)),
				"namespace": field.DefaultString("karmada-system", "It is made if it is missing, and cannot change.",
					check.DNSLabel),
				"address": field.RequiredString(
					"Where members and people reach its NodePorts: a node's address, or a load balancer's name.",
					check.String(checkAddress)),
				"fallback_addresses": field.ListOf(
					"Other nodes' IP addresses, which members' agents try while `address` does not answer. "+
						"Default, with several `replicas` and an IP address as `address`: "+
						"the control-plane hosts of a cluster of Slipway's.", check.String(checkFallbackAddress)),
				"replicas": field.PinnedInt(
					"How many of each program run, on different nodes. Several elect a leader, "+
						"and have a disruption budget. Default for a new resource: 2 with three etcd members, "+
						"and otherwise 1.", defaultReplicas, int64validator.Between(1, mostReplicas)),
				"components": schema.MapNestedAttribute{
					Optional:            true,
					MarkdownDescription: "Settings by program: `" + strings.Join(hub.Programs(), "`, `") + "`.",
					NestedObject:        schema.NestedAttributeObject{Attributes: tuningAttributes()},
					Validators: []validator.Map{
						mapvalidator.KeysAre(stringvalidator.OneOf(hub.Programs()...)),
					},
				},
				"search": field.Bool("Run karmada-search, which caches and searches the members' objects."),
				"descheduler": field.Bool("Run karmada-descheduler, which moves replicas that a member cannot " +
					"schedule. Each `slipway_karmada_member` then runs an estimator beside it."),
				"metrics_adapter":    field.Bool("Run karmada-metrics-adapter, which a FederatedHPA needs."),
				"image_pull_secrets": pullSecretsAttribute("`namespace`"),
				"extra_certificate_names": field.ListOf(
					"More names and addresses for the certificates of its API and its tunnel.", check.CertificateName),
				"api_node_port":    field.Port(32443, "The NodePort of its API."),
				"tunnel":           field.DefaultBool(true, "Run proxy-server, for members in `tunnel` mode."),
				"tunnel_node_port": field.Port(32091, "The NodePort at which proxy-agents connect, with mutual TLS."),
				"admin_group": field.DefaultString("karmada:admins",
					"The group of a `slipway_kubeconfig`, which is `cluster-admin` in Karmada and in its members. "+
						"A new name revokes the old kubeconfigs.", check.AdminGroup),
				"etcd_members":     etcdMembersAttribute(),
				"image_repository": mirrorAttribute("all of its images"),
				"crds_source": field.String(
					"The path or URL of the release's `crds.tar.gz`. Default: upstream's release.", check.Filled),
				"crds_sha256": checksumAttribute(
					"The checksum of that file. Default: the CRDs must be those of the release, " +
						"where Slipway knows the version; otherwise the source is trusted."),
				"renew_before": field.RenewBefore(),
				"wait_timeout": waitAttribute(),
				"url":          field.ComputedString("Its API."),
			},
		},
	}
}

const mostReplicas = 9

func defaultReplicas(ctx context.Context, config tfsdk.Config, diags *diag.Diagnostics) types.Int64 {
	if !adapter.AttributesOf(config.Raw).Known("etcd_members", "storage") {
		return types.Int64Unknown()
	}
	if adapter.Decode[karmadaModel](ctx, config.Schema.Type(), config.Raw, diags).storage("").Members == 3 {
		return types.Int64Value(2)
	}
	return types.Int64Value(1)
}

func checkFallbackAddress(text string) error {
	if !karmada.IsIP(text) {
		return fmt.Errorf("%q is not an IP address", text)
	}
	return checkAddress(text)
}
