package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
)

// The kinds of ref.
const (
	etcdKind       = "etcd"
	kubernetesKind = "kubernetes"
	// These two are the ref of the cluster that the system runs in, with more settings.
	karmadaKind  = "karmada"
	kubecubeKind = "kubecube"
)

// refModel has one shape for every kind, so that a ref of the wrong kind gets our error and not Terraform's.
type refModel struct {
	Kind     string            `tfsdk:"kind"`
	ID       string            `tfsdk:"id"`
	Name     string            `tfsdk:"name"`
	Version  string            `tfsdk:"version"`
	Hosts    hostMap           `tfsdk:"hosts"`
	Settings map[string]string `tfsdk:"settings"`
	// HostKeys are those of the resource's state, for users of the ref that have none of their own.
	HostKeys map[string]string `tfsdk:"host_keys"`
}

var refKeysPath = path.Root("ref").AtName("host_keys")

// refKeys returns the host keys in a resource's own ref.
func refKeys(resource tftypes.Value) map[string]string { return keysOf(attributesOf(resource)["ref"]) }

// keysOf returns the host keys in a ref. It is nil if they are null or unknown, and for any other value.
func keysOf(ref tftypes.Value) map[string]string {
	stored := attributesOf(ref)["host_keys"]
	if stored.IsNull() || !stored.IsFullyKnown() {
		return nil
	}
	keys := map[string]string{}
	for route, value := range attributesOf(stored) {
		var key string
		_ = value.As(&key) // A null one is no key.
		keys[route] = key
	}
	return keys
}

// Keys of a ref's settings. Those of component versions are as in component_versions.
const (
	clientPortKey = "client_port"
	restoreKey    = "restore_id"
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

var refTypes = map[string]attr.Type{
	"kind": types.StringType, "id": types.StringType, "name": types.StringType, "version": types.StringType,
	"hosts": types.MapType{ElemType: hostEntryType}, "settings": types.MapType{ElemType: types.StringType},
	"host_keys": types.MapType{ElemType: types.StringType},
}

func (r refModel) etcd() etcd.Ref {
	port, _ := strconv.Atoi(r.Settings[clientPortKey])
	return etcd.Ref{
		ID:         r.ID,
		Name:       r.Name,
		Version:    version(r.Version),
		Members:    r.Hosts.specs(),
		ClientPort: port,
		Restore:    r.Settings[restoreKey],
	}
}

func (r refModel) cluster() cluster.Ref {
	s := r.Settings
	return cluster.Ref{
		ID: r.ID, Name: r.Name, Version: version(r.Version), Servers: r.Hosts.specs(), Endpoint: s[endpointKey],
		PodCIDR: prefix(s[podsKey]), ServiceCIDR: prefix(s[servicesKey]), DNSDomain: s[domainKey], CNI: s[cniKey],
		ImageRepository: s[imagesKey], KubeRouterRepository: s[routerKey], AdminGroup: s[adminsKey],
		Components: components(s), Restore: s[restoreKey],
	}
}

const refKeysText = "From a `ref`: the SSH keys of those hosts."

// forSource turns a resource's attribute that takes a ref into one for a data source or an ephemeral resource.
func forSource(attribute schema.SingleNestedAttribute) schema.SingleNestedAttribute {
	attribute.Attributes["host_keys"] = schema.MapAttribute{
		Optional:            true,
		ElementType:         types.StringType,
		MarkdownDescription: refKeysText,
	}
	return attribute
}

func refAttributes() map[string]schema.Attribute {
	fromRef := func(what string) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: "From a `ref`: " + what + "."}
	}
	return map[string]schema.Attribute{
		"kind": fromRef(
			"`etcd`, `kubernetes`, `karmada` or `kubecube`",
		),
		"id":      fromRef("the cluster's ID"),
		"name":    fromRef("its name"),
		"version": fromRef("its version"),
		"hosts": schema.MapAttribute{
			Optional:            true,
			ElementType:         hostEntryType,
			MarkdownDescription: "From a `ref`: the hosts through which it is reached.",
		},
		"settings": schema.MapAttribute{
			Optional:            true,
			ElementType:         types.StringType,
			MarkdownDescription: "From a `ref`: what its users need to know.",
		},
		// A resource stores the keys that it meets by itself, so those of the ref must not show in its plan.
		"host_keys": schema.MapAttribute{
			Optional:            true,
			WriteOnly:           true,
			ElementType:         types.StringType,
			MarkdownDescription: refKeysText,
		},
	}
}

// refAttribute takes a ref of one kind.
func refAttribute(kind, description string) schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		Required:            true,
		MarkdownDescription: description,
		Attributes:          refAttributes(),
		Validators:          []validator.Object{refCheck{kinds: []string{kind}}},
	}
}

// targetModel is a ref, or else any cluster's kubeconfig.
type targetModel struct {
	refModel
	KubeconfigPath string `tfsdk:"kubeconfig_path"`
	Context        string `tfsdk:"context"`
}

func (t targetModel) target() access.Target {
	target := access.Target{KubeconfigPath: t.KubeconfigPath, Context: t.Context}
	if t.KubeconfigPath == "" {
		target.Ref = new(t.cluster())
	}
	if s := t.Settings; t.Kind == karmadaKind {
		target.Karmada = &access.Karmada{
			Namespace:  s[karmadaNamespaceKey],
			Address:    s[karmadaAddressKey],
			AdminGroup: s[karmadaAdminsKey],
			Version:    version(s[karmadaVersionKey]),
		}
		target.Karmada.APIPort, _ = strconv.Atoi(s[karmadaPortKey])
		target.Karmada.TunnelPort, _ = strconv.Atoi(s[tunnelPortKey])
	}
	return target
}

// key is the same for the same spelling of a cluster, also while its ID is not known.
func (t targetModel) key() string {
	return fmt.Sprintf("%q", []string{t.Name, t.KubeconfigPath, t.Context, fmt.Sprint(t.Hosts)})
}

// clusterAttribute takes a cluster, and with orKarmada also the API of a Karmada.
func clusterAttribute(orKarmada bool) schema.SingleNestedAttribute {
	const other = "or `{ kubeconfig_path = \"...\" }` for any other cluster."
	if orKarmada {
		return targetAttribute(
			"The `ref` of a control plane, a node pool or a Karmada, "+other,
			refCheck{kinds: []string{kubernetesKind, karmadaKind, kubecubeKind}, orKubeconfig: true},
		)
	}
	return targetAttribute(
		"The `ref` of a control plane or node pool, "+other,
		refCheck{kinds: []string{kubernetesKind, kubecubeKind}, orKubeconfig: true},
	)
}

func targetAttribute(description string, check refCheck) schema.SingleNestedAttribute {
	attribute := refAttribute("", description)
	attribute.Validators = []validator.Object{check}
	maps.Copy(attribute.Attributes, map[string]schema.Attribute{
		"kubeconfig_path": setting("A kubeconfig file.", checkString(checkFilled)),
		"context":         setting("The context to use. Required when the file has several."),
	})
	return attribute
}

type refCheck struct {
	// The first kind is the one that an error asks for.
	kinds        []string
	orKubeconfig bool
}

func (refCheck) Description(context.Context) string         { return "" }
func (refCheck) MarkdownDescription(context.Context) string { return "" }

func (c refCheck) ValidateObject(
	_ context.Context,
	request validator.ObjectRequest,
	response *validator.ObjectResponse,
) {
	if request.ConfigValue.IsNull() || request.ConfigValue.IsUnknown() {
		return
	}
	fields := request.ConfigValue.Attributes()
	set := func(name string) bool { return fields[name] != nil && !fields[name].IsNull() }
	refuse := func(format string, args ...any) {
		response.Diagnostics.AddAttributeError(
			request.Path,
			"Invalid value for "+request.Path.String(),
			fmt.Sprintf(format, args...),
		)
	}
	kind, _ := fields["kind"].(types.String)
	switch {
	case c.orKubeconfig && set("id") == set("kubeconfig_path"):
		refuse("Give exactly one of a resource's ref and kubeconfig_path.")
	case set("kind") && !kind.IsUnknown() && !slices.Contains(c.kinds, kind.ValueString()):
		refuse("This is a ref of the kind %q, and one of the kind %q is needed.", kind.ValueString(), c.kinds[0])
	case set("kubeconfig_path") && (c.orKubeconfig || set("kind")):
	case !set("id") || !set("kind") || !set("version") || !set("hosts") || !set("settings") || set("context"):
		refuse("Give a resource's whole ref, as it is.")
	}
}
