package provider

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/apps"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/hub"
	"github.com/slipway/terraform-provider-slipway/internal/apps/kubecube"
	"github.com/slipway/terraform-provider-slipway/internal/apps/kuboard"
	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

type listingModel struct {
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

type artifactsSource struct{}

func (*artifactsSource) Metadata(
	_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse,
) {
	response.TypeName = "slipway_artifacts"
}

func (*artifactsSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	input := func(description string, valid validator.String) schema.ListAttribute {
		return schema.ListAttribute{
			Optional: true, ElementType: types.StringType, MarkdownDescription: description,
			Validators: []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(valid)},
		}
	}
	parses := func(parse func(string) (string, error)) validator.String {
		return check.String(func(text string) error {
			_, err := parse(text)
			return err
		})
	}
	response.Schema = schema.Schema{
		MarkdownDescription: "Every file and image that an offline site needs. " +
			"It touches no host, and downloads nothing.",
		Attributes: map[string]schema.Attribute{
			"kubernetes_versions": input("The versions that you run, and those that you will upgrade to.",
				check.Version(compat.CheckKubernetes)),
			"etcd_versions": input("The same, of etcd.", check.Version(compat.CheckEtcd)),
			"component_versions": componentsAttribute(
				"For a cluster that exists, give its `pinned_versions`. Default: " +
					"what a new cluster of each version gets.",
			),
			"architectures": input("`amd64`, `arm64` or both. Default: `amd64`.",
				stringvalidator.OneOf(string(artifact.AMD64), string(artifact.ARM64))),
			"addons": input("Any of `kuboard`, `karmada` and `kubecube`, with their default images.",
				stringvalidator.OneOf("kuboard", "karmada", "kubecube")),
			"karmada_version": setting("That add-on's version. Default: `1.18.2`.", check.Version(compat.CheckKarmada)),
			"extra_files": input("More `https://` URLs, such as those of CRDs and of charts' archives.",
				parses(artifact.Place)),
			"extra_images": input("More images, each with a tag.", parses(artifact.ImageName)),
			"files": schema.ListAttribute{
				Computed:            true,
				ElementType:         types.StringType,
				MarkdownDescription: "The URLs, those of checksums too.",
			},
			"images": schema.ListAttribute{
				Computed:            true,
				ElementType:         types.StringType,
				MarkdownDescription: "The images' names.",
			},
			"list": output("All of it, as `terraform-provider-slipway fetch` reads it."),
		},
	}
}

// needs gives what does not depend on an architecture's own downloads.
func (m listingModel) needs() (releases []artifact.Spec, files, images []string) {
	files, images = slices.Clone(m.ExtraFiles), slices.Clone(m.ExtraImages)
	for _, text := range m.Etcd {
		releases = append(releases, artifact.Spec{Component: artifact.Etcd, Version: check.ParsedVersion(text)})
	}
	for _, text := range m.Kubernetes {
		pinned := components(componentMap(compat.DefaultComponents(check.ParsedVersion(text))), m.Components)
		images = append(images, controlplane.Images(check.ParsedVersion(text), pinned)...)
		for component, v := range controlplane.Downloads(check.ParsedVersion(text), pinned) {
			releases = append(releases, artifact.Spec{Component: component, Version: v})
		}
	}
	for _, addon := range m.Addons {
		switch v := check.ParsedVersion(cmp.Or(m.Karmada, "1.18.2")); addon {
		case "kuboard":
			images = append(images, kuboard.DefaultImage, apps.DefaultEtcdImage)
		case "karmada":
			files, images = append(files, hub.CRDsURL(v)), append(
				images,
				hub.Images(v, check.ParsedVersion(hub.DefaultKubernetes))...)
		case "kubecube":
			files, images = append(files, kubecube.DefaultChart), append(images, kubecube.Images()...)
		}
	}
	for i, image := range images {
		images[i], _ = artifact.ImageName(image) // They have been validated.
	}
	return releases, files, slices.Compact(slices.Sorted(slices.Values(images)))
}

func (*artifactsSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	diags := &response.Diagnostics
	m := adapter.Decode[listingModel](ctx, request.Config.Schema.Type(), request.Config.Raw, diags)
	for _, text := range m.Kubernetes {
		if compat.CoreDNSTags(check.ParsedVersion(text)) == nil {
			diags.AddWarning(
				"CoreDNS is not listed",
				"Slipway does not know which one kubeadm "+text+" asks for. "+
					"See kubeadm config images list, and add it to extra_images.",
			)
		}
	}
	releases, files, images := m.needs()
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
			files, list.Files = append(files, spec.URL(), spec.ChecksumURL()), append(list.Files,
				artifact.Download{URL: spec.URL(), Checksums: spec.ChecksumURL()})
		}
		for _, image := range images {
			list.Images = append(list.Images, artifact.Image{Name: image, Arch: artifact.Arch(arch)})
		}
	}
	diags.Append(
		response.State.SetAttribute(
			ctx,
			path.Root("files"),
			append([]string{}, slices.Compact(slices.Sorted(slices.Values(files)))...),
		)...)
	diags.Append(response.State.SetAttribute(ctx, path.Root("images"), append([]string{}, images...))...)
	diags.Append(response.State.SetAttribute(ctx, path.Root("list"), list.String())...)
}
