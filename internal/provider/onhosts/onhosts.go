// Package onhosts has the resources that own hosts: etcd, the control plane and node pools.
// Each is a schema, and a model that turns the schema's values into the spec of the package that does the work.
package onhosts

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

// Resources lists the package's resources, in the form that the framework takes.
func Resources() []func() resource.Resource {
	return []func() resource.Resource{
		adapter.NewResource[etcdModel],
		adapter.NewResource[controlPlaneModel],
		adapter.NewResource[poolModel],
	}
}

// ReadClusterRef returns, as JSON, the ref of the control plane that has a host at the route.
func ReadClusterRef(ctx context.Context, s *adapter.Session, route string, diags *diag.Diagnostics) json.RawMessage {
	return adapter.ImportedRef[controlPlaneModel](ctx, s, route, diags)
}

func protectionAttribute() schema.BoolAttribute {
	return field.DefaultBool(true, "Refuse to destroy or replace this. Set it to `false` and apply, before a destroy.")
}

// ComponentsAttribute takes versions by component, but for those that are left out.
func ComponentsAttribute(description string, without ...string) schema.MapAttribute {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(refs.ComponentMap(compat.Components{}))),
		func(name string) bool { return slices.Contains(without, name) })
	isComponent := check.String(func(name string) error {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(names, ", "))
		}
		return nil
	})
	description = "Versions of `" + strings.Join(names, "`, `") + "`. " + description
	return field.MapOf(description, isComponent, check.Parses(compat.Parse))
}

func checkContainerd(c compat.Components, kubernetes compat.Version, diags *diag.Diagnostics) {
	if c.Containerd.IsZero() || kubernetes.IsZero() {
		return
	}
	if err := compat.CheckContainerd(c.Containerd, kubernetes); err != nil {
		diags.AddAttributeError(path.Root("component_versions"), "This containerd does not run this Kubernetes",
			err.Error())
	}
}

// checkUpgrade does nothing while either version of Kubernetes is unknown.
func checkUpgrade(from, to compat.Version, diags *diag.Diagnostics) {
	if from.IsZero() || to.IsZero() {
		return
	}
	if err := compat.CheckKubernetesUpgrade(from, to); err != nil {
		diags.AddAttributeError(path.Root("kubernetes_version"), "This change of version is not possible", err.Error())
	}
}

// differsOnlyIn reports whether two refs are the same, but for those keys of their settings.
func differsOnlyIn(a, b adapter.Ref, keys ...string) bool {
	a.Settings, b.Settings = maps.Clone(a.Settings), maps.Clone(b.Settings)
	for _, key := range keys {
		delete(a.Settings, key)
		delete(b.Settings, key)
	}
	return reflect.DeepEqual(a, b)
}
