package provider

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
)

// The kinds of ref.
const (
	etcdKind       = "etcd"
	kubernetesKind = "kubernetes"
)

// refModel has one shape for every kind, so that a ref of the wrong kind gets our error and not Terraform's.
type refModel struct {
	Kind     string            `tfsdk:"kind"`
	ID       string            `tfsdk:"id"`
	Name     string            `tfsdk:"name"`
	Version  string            `tfsdk:"version"`
	Hosts    hostMap           `tfsdk:"hosts"`
	Settings map[string]string `tfsdk:"settings"`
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
)

var refTypes = map[string]attr.Type{
	"kind": types.StringType, "id": types.StringType, "name": types.StringType, "version": types.StringType,
	"hosts": types.MapType{ElemType: hostEntryType}, "settings": types.MapType{ElemType: types.StringType},
}

func (r refModel) etcd() etcd.Ref {
	port, _ := strconv.Atoi(r.Settings[clientPortKey])
	return etcd.Ref{ID: r.ID, Name: r.Name, Version: version(r.Version), Members: r.Hosts.specs(), ClientPort: port, Restore: r.Settings[restoreKey]}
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

func refAttributes() map[string]schema.Attribute {
	fromRef := func(what string) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: "From a `ref`: " + what + "."}
	}
	return map[string]schema.Attribute{
		"kind": fromRef("`etcd` or `kubernetes`"), "id": fromRef("the cluster's ID"), "name": fromRef("its name"), "version": fromRef("its version"),
		"hosts":    schema.MapAttribute{Optional: true, ElementType: hostEntryType, MarkdownDescription: "From a `ref`: the hosts through which it is reached."},
		"settings": schema.MapAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: "From a `ref`: what its users need to know."},
	}
}

// refAttribute takes a ref of one kind.
func refAttribute(kind, description string) schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		Required: true, MarkdownDescription: description, Attributes: refAttributes(), Validators: []validator.Object{refCheck{kind: kind}},
	}
}

// targetModel is a ref, or else any cluster's kubeconfig.
type targetModel struct {
	refModel
	KubeconfigPath string `tfsdk:"kubeconfig_path"`
	Context        string `tfsdk:"context"`
}

func (t targetModel) target() access.Target {
	if t.KubeconfigPath != "" {
		return access.Target{KubeconfigPath: t.KubeconfigPath, Context: t.Context}
	}
	return access.Target{Ref: new(t.cluster())}
}

func targetAttribute() schema.SingleNestedAttribute {
	attribute := refAttribute(kubernetesKind, "The `ref` of a control plane or node pool, or `{ kubeconfig_path = \"...\" }` for any other cluster.")
	attribute.Validators = []validator.Object{refCheck{kind: kubernetesKind, orKubeconfig: true}}
	maps.Copy(attribute.Attributes, map[string]schema.Attribute{
		"kubeconfig_path": setting("A kubeconfig file.", checkString(checkFilled)),
		"context":         setting("The context to use. Required when the file has several."),
	})
	return attribute
}

type refCheck struct {
	kind         string
	orKubeconfig bool
}

func (refCheck) Description(context.Context) string         { return "" }
func (refCheck) MarkdownDescription(context.Context) string { return "" }

func (c refCheck) ValidateObject(_ context.Context, request validator.ObjectRequest, response *validator.ObjectResponse) {
	if request.ConfigValue.IsNull() || request.ConfigValue.IsUnknown() {
		return
	}
	fields := request.ConfigValue.Attributes()
	set := func(name string) bool { return fields[name] != nil && !fields[name].IsNull() }
	refuse := func(format string, args ...any) {
		response.Diagnostics.AddAttributeError(request.Path, "Invalid value for "+request.Path.String(), fmt.Sprintf(format, args...))
	}
	kind, _ := fields["kind"].(types.String)
	switch {
	case c.orKubeconfig && set("id") == set("kubeconfig_path"):
		refuse("Give exactly one of a resource's ref and kubeconfig_path.")
	case set("kubeconfig_path"):
	case !set("id") || !set("kind") || !set("version") || !set("hosts") || !set("settings") || set("context"):
		refuse("Give a resource's whole ref, as it is.")
	case !kind.IsUnknown() && kind.ValueString() != c.kind:
		refuse("This is a ref of the kind %q, and one of the kind %q is needed.", kind.ValueString(), c.kind)
	}
}
