package adapter

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// The kinds of ref.
const (
	EtcdKind       = "etcd"
	KubernetesKind = "kubernetes"
	// These two are the ref of the cluster that the system runs in, with more settings.
	KarmadaKind  = "karmada"
	KubeCubeKind = "kubecube"
)

// Ref is what one resource passes to those that build on it.
// It has one shape for every kind, so that a ref of the wrong kind gets our error and not Terraform's.
type Ref struct {
	Kind     string            `tfsdk:"kind"`
	ID       string            `tfsdk:"id"`
	Name     string            `tfsdk:"name"`
	Version  string            `tfsdk:"version"`
	Hosts    HostMap           `tfsdk:"hosts"`
	Settings map[string]string `tfsdk:"settings"`
	// HostKeys are those of the resource's state, for users of the ref that have none of their own.
	HostKeys map[string]string `tfsdk:"host_keys"`
}

var refKeysPath = path.Root("ref").AtName("host_keys")

// refKeys returns the host keys in a resource's own ref.
func refKeys(resource tftypes.Value) map[string]string { return keysOf(AttributesOf(resource)["ref"]) }

// keysOf returns the host keys in a ref or a resource. It is nil if they are null or unknown, and for any other value.
func keysOf(ref tftypes.Value) map[string]string {
	stored := AttributesOf(ref)["host_keys"]
	if stored.IsNull() || !stored.IsFullyKnown() {
		return nil
	}
	keys := map[string]string{}
	for route, value := range AttributesOf(stored) {
		var key string
		if value.As(&key) == nil && key != "" {
			keys[route] = key
		}
	}
	return keys
}

// RestoreKey is the key, in a ref's settings, of the ID of the last restore.
const RestoreKey = "restore_id"

var refTypes = map[string]attr.Type{
	"kind": types.StringType, "id": types.StringType, "name": types.StringType, "version": types.StringType,
	"hosts": types.MapType{ElemType: hostEntryType}, "settings": types.MapType{ElemType: types.StringType},
	"host_keys": types.MapType{ElemType: types.StringType},
}

// Target is a ref, or else any cluster's kubeconfig.
type Target struct {
	Ref
	KubeconfigPath string `tfsdk:"kubeconfig_path"`
	Context        string `tfsdk:"context"`
}

// Key identifies the cluster by how the configuration names it, and so works while its ID is unknown.
func (t Target) Key() string {
	hosts := fmt.Sprint(t.Hosts.withoutMaintenance())
	return fmt.Sprintf("%q", []string{t.Name, t.KubeconfigPath, t.Context, hosts})
}

// plannedRef returns the ref for a plan. In a create only its ID and host keys are unknown,
// so that what builds on the resource can be checked in the same plan.
func plannedRef(ctx context.Context, ref Ref, inputsKnown, creating bool, diags *diag.Diagnostics) attr.Value {
	if !inputsKnown {
		return types.ObjectUnknown(refTypes)
	}
	object, failures := types.ObjectValueFrom(ctx, refTypes, ref)
	diags.Append(failures...)
	if !creating && ref.ID != "" {
		return object
	}
	fields := object.Attributes()
	fields["id"] = types.StringUnknown()
	if creating {
		fields["host_keys"] = types.MapUnknown(types.StringType)
	}
	return types.ObjectValueMust(refTypes, fields)
}

// inClusterRef is the resource's cluster, with the kind and the settings that the resource adds, if any.
func inClusterRef(ctx context.Context, cluster types.Object, added Ref, diags *diag.Diagnostics) types.Object {
	if cluster.IsUnknown() {
		return cluster
	}
	fields := cluster.Attributes()
	keys, failures := types.MapValueFrom(ctx, types.StringType, added.HostKeys)
	diags.Append(failures...)
	fields["host_keys"] = keys
	if added.Kind == "" {
		return types.ObjectValueMust(cluster.AttributeTypes(ctx), fields)
	}
	fields["kind"] = types.StringValue(added.Kind)
	if inherited, _ := fields["settings"].(types.Map); !inherited.IsUnknown() {
		settings := map[string]attr.Value{}
		maps.Copy(settings, inherited.Elements())
		for name, value := range added.Settings {
			settings[name] = types.StringValue(value)
		}
		fields["settings"] = types.MapValueMust(types.StringType, settings)
	}
	ref, failures := types.ObjectValue(cluster.AttributeTypes(ctx), fields)
	diags.Append(failures...)
	return ref
}

// takesRef reports whether an attribute of a resource is one that is given another resource's ref.
func takesRef(name string, value tftypes.Value) bool {
	object, isObject := value.Type().(tftypes.Object)
	return isObject && name != "ref" && object.AttributeTypes["hosts"] != nil && object.AttributeTypes["id"] != nil
}

// refID is empty for an ID that is null or unknown.
func refID(ref tftypes.Value) (id string) {
	if value, has := AttributesOf(ref)["id"]; has && value.IsKnown() {
		_ = value.As(&id) // It is a string.
	}
	return id
}

// hostsOf reads a map of hosts. What is null or unknown in it is empty.
func hostsOf(value tftypes.Value) (hosts HostMap) {
	_ = json.Unmarshal(ToJSON(value), &hosts) // It is a map of maps of strings.
	return hosts
}
