package provider

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

func componentFields(c *compat.Components) map[string]*compat.Version {
	return map[string]*compat.Version{
		"containerd":  &c.Containerd,
		"runc":        &c.Runc,
		"cni_plugins": &c.CNIPlugins,
		"crictl":      &c.Crictl,
		"kube_router": &c.KubeRouter,
	}
}

// components reads versions by name. Later maps win.
func components(layers ...map[string]string) compat.Components {
	var c compat.Components
	for name, field := range componentFields(&c) {
		for _, layer := range layers {
			if text, set := layer[name]; set {
				*field = check.ParsedVersion(text)
			}
		}
	}
	return c
}

func componentMap(c compat.Components) map[string]string {
	versions := map[string]string{}
	for name, field := range componentFields(&c) {
		versions[name] = field.String()
	}
	return versions
}

// componentsAttribute leaves out the named components.
func componentsAttribute(description string, without ...string) schema.MapAttribute {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(componentMap(compat.Components{}))),
		func(name string) bool { return slices.Contains(without, name) })
	return schema.MapAttribute{
		Optional: true, ElementType: types.StringType,
		MarkdownDescription: "Versions of `" + strings.Join(names, "`, `") + "`. " + description,
		Validators: check.Entries(func(name string) error {
			if !slices.Contains(names, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(names, ", "))
			}
			return nil
		}, func(text string) error {
			_, err := compat.Parse(text)
			return err
		}),
	}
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

// checkUpgrade does nothing while either version is unknown.
func checkUpgrade(
	attribute string, from, to compat.Version, allowed func(from, to compat.Version) error, diags *diag.Diagnostics,
) {
	if from.IsZero() || to.IsZero() || from == to {
		return
	}
	if err := allowed(from, to); err != nil {
		diags.AddAttributeError(path.Root(attribute), "This change of version is not possible", err.Error())
	}
}
