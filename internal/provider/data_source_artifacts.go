package provider

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/hub"
	"github.com/slipway/terraform-provider-slipway/internal/apps/kubecube"
	"github.com/slipway/terraform-provider-slipway/internal/apps/kuboard"
	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/provider/onhosts"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

type artifactsModel struct {
	Kubernetes    []string          `tfsdk:"kubernetes_versions"`
	Etcd          []string          `tfsdk:"etcd_versions"`
	Components    map[string]string `tfsdk:"component_versions"`
	Architectures []string          `tfsdk:"architectures"`
	Addons        []string          `tfsdk:"addons"`
	Karmada       string            `tfsdk:"karmada_version"`
	ExtraFiles    []string          `tfsdk:"extra_files"`
	ExtraImages   []string          `tfsdk:"extra_images"`
	Files         []string          `tfsdk:"files"`
	Images        []string          `tfsdk:"images"`
	List          string            `tfsdk:"list"`
}

func artifactsSource() datasource.DataSource {
	described := schema.Schema{
		MarkdownDescription: "Every file and image that an offline site needs. " +
			"It touches no host, and downloads nothing.",
		Attributes: map[string]schema.Attribute{
			"kubernetes_versions": field.ListOf("The versions that you run, and those that you will upgrade to.",
				check.Version(compat.CheckKubernetes)),
			"etcd_versions": field.ListOf("The same, of etcd.", check.Version(compat.CheckEtcd)),
			"component_versions": onhosts.ComponentsAttribute("For a cluster that exists, " +
				"give its `pinned_versions`. Default: what a new cluster of each version gets."),
			"architectures": field.ListOf("`amd64`, `arm64` or both. Default: `amd64`.",
				stringvalidator.OneOf(string(artifact.AMD64), string(artifact.ARM64))),
			"addons": field.ListOf("Any of `kuboard`, `karmada` and `kubecube`, with their default images.",
				stringvalidator.OneOf("kuboard", "karmada", "kubecube")),
			"karmada_version": field.String("Karmada's version. Default: `1.18.2`.",
				check.Version(compat.CheckKarmada)),
			"extra_files": field.ListOf("More `https://` URLs, such as those of CRDs and of charts' archives.",
				check.Parses(artifact.SourcePath)),
			"extra_images": field.ListOf("More images, each with a tag.", check.Parses(artifact.ImageName)),
			"files":        field.ComputedList("The URLs, those of checksums too."),
			"images":       field.ComputedList("The images' names."),
			"list":         field.ComputedString("All of it, as `terraform-provider-slipway fetch` reads it."),
		},
	}
	return &dataSource[artifactsModel]{name: "slipway_artifacts", offline: true, read: listArtifacts, schema: described}
}

// requirements lists what the versions and applications need, for any architecture.
func (m artifactsModel) requirements() (releases []artifact.Spec, files, images []string) {
	files, images = slices.Clone(m.ExtraFiles), slices.Clone(m.ExtraImages)
	for _, text := range m.Etcd {
		releases = append(releases, artifact.Spec{Component: artifact.Etcd, Version: check.ParsedVersion(text)})
	}
	for _, text := range m.Kubernetes {
		pinned := refs.Components(refs.ComponentMap(compat.DefaultComponents(check.ParsedVersion(text))), m.Components)
		images = append(images, controlplane.Images(check.ParsedVersion(text), pinned)...)
		for component, v := range controlplane.Downloads(check.ParsedVersion(text), pinned) {
			releases = append(releases, artifact.Spec{Component: component, Version: v})
		}
	}
	for _, addon := range m.Addons {
		switch v := check.ParsedVersion(cmp.Or(m.Karmada, "1.18.2")); addon {
		case "kuboard":
			images = append(images, kuboard.Images()...)
		case "karmada":
			files = append(files, hub.CRDsURL(v))
			images = append(images, hub.Images(v, check.ParsedVersion(hub.DefaultKubernetes))...)
		case "kubecube":
			files = append(files, kubecube.DefaultChart)
			images = append(images, kubecube.Images()...)
		}
	}
	for i, image := range images {
		images[i], _ = artifact.ImageName(image) // They have been validated.
	}
	return releases, files, slices.Compact(slices.Sorted(slices.Values(images)))
}

func listArtifacts(
	ctx context.Context, _ *adapter.Session, m artifactsModel, state *tfsdk.State, diags *diag.Diagnostics,
) {
	for _, text := range m.Kubernetes {
		if compat.CoreDNSTags(check.ParsedVersion(text)) == nil {
			diags.AddWarning("CoreDNS is not listed", "Slipway does not know which one kubeadm "+text+" asks for. "+
				"See kubeadm config images list, and add it to extra_images.")
		}
	}
	releases, files, images := m.requirements()
	var list artifact.List
	for _, file := range files {
		list.Files = append(list.Files, artifact.Download{URL: file})
	}
	if len(m.Architectures) == 0 {
		m.Architectures = []string{string(artifact.AMD64)}
	}
	for _, arch := range m.Architectures {
		for _, spec := range releases {
			spec.Arch = artifact.Arch(arch)
			files = append(files, spec.URL(), spec.ChecksumURL())
			list.Files = append(list.Files, artifact.Download{URL: spec.URL(), Checksums: spec.ChecksumURL()})
		}
		for _, image := range images {
			list.Images = append(list.Images, artifact.Image{Name: image, Arch: artifact.Arch(arch)})
		}
	}
	files = slices.Compact(slices.Sorted(slices.Values(files)))
	diags.Append(state.SetAttribute(ctx, path.Root("files"), append([]string{}, files...))...)
	diags.Append(state.SetAttribute(ctx, path.Root("images"), append([]string{}, images...))...)
	diags.Append(state.SetAttribute(ctx, path.Root("list"), list.String())...)
}
