package onhosts

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/custom"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

type hostModel struct {
	Packages []string          `tfsdk:"packages"`
	Modules  []string          `tfsdk:"modules"`
	Sysctls  map[string]string `tfsdk:"sysctls"`
	Files    []hostFileModel   `tfsdk:"file"`
}

type hostFileModel struct {
	Path string `tfsdk:"path"`
	Mode string `tfsdk:"mode"`
	contentModel
}

func hostBlock() schema.SingleNestedBlock {
	file := schema.ListNestedBlock{
		MarkdownDescription: "A text file of up to 512 KiB, owned by root. One that was there before comes back " +
			"when the block is taken out.",
		NestedObject: schema.NestedBlockObject{Attributes: withContent(map[string]schema.Attribute{
			"path": field.RequiredString("Its full path.", check.String(custom.CheckPath)),
			"mode": field.String("Its mode. Default: `0644` with `content`, and otherwise `0600`.",
				check.Matching(`^0?[0-7]{3}$`, "a mode such as 0644")),
		})},
	}
	return schema.SingleNestedBlock{
		MarkdownDescription: "What these hosts need besides Kubernetes. A change goes to one node after another, " +
			"each with a proof. What is taken out is undone.",
		Attributes: map[string]schema.Attribute{
			"packages": field.ListOf("Packages of the host's distribution, by name.",
				check.Matching(`^[A-Za-z0-9][\w.+-]*[\w+]$`, "a package's name, with no version"),
				listvalidator.UniqueValues()),
			"modules": field.ListOf("Kernel modules, which are loaded now and at each boot.",
				check.Matching(`^\w[\w-]*$`, "a kernel module's name"), listvalidator.UniqueValues()),
			"sysctls": field.MapOf("Settings of the kernel, which are set now and at each boot.",
				check.String(checkSysctlName), check.Matching(`^[[:print:]\t]*[[:graph:]]$`, "one line of text")),
		},
		Blocks: map[string]schema.Block{"file": file},
	}
}

func checkSysctlName(name string) error {
	if node.IsManagedSysctl(name) {
		return fmt.Errorf("%s is managed by Slipway", name)
	}
	return check.Matching(`^[a-z]\w*(\.[\w-]+(/\d+)?)+$`, "a sysctl's name, such as vm.max_map_count")(name)
}

func (m hostModel) validate(diags *diag.Diagnostics) {
	at := path.Root("host").AtName("file")
	seen, inline := map[string]bool{}, 0
	for _, file := range m.Files {
		if file.Path != "" && seen[file.Path] {
			diags.AddAttributeError(at, "The same file twice", file.Path+" has two blocks.")
		}
		seen[file.Path] = true
		inline += len(file.Content)
	}
	checkInlineSize(at, inline, diags)
}

// hostSpec reads no source. Such a file has the digest that the plan or the state has, and no content.
func (m nodesModel) hostSpec() custom.Spec {
	spec := custom.Spec{
		Packages: slices.Sorted(slices.Values(m.Host.Packages)), Modules: m.Host.Modules, Sysctls: m.Host.Sysctls,
	}
	for _, block := range m.Host.Files {
		file := custom.File{Path: block.Path, Mode: host.Private, Digest: m.SourceDigests[block.Path]}
		switch {
		case block.SecretVersion != 0:
			file.Digest = block.secretDigest()
			file.Keeps = true
		case block.Source == "":
			file.Mode = host.Public
			file.Content = plainText(block.Content)
			file.Digest = cluster.Digest(file.Content)
		}
		if mode, err := strconv.ParseUint(block.Mode, 8, 32); err == nil {
			file.Mode = fs.FileMode(mode)
		}
		spec.Files = append(spec.Files, file)
	}
	slices.SortFunc(spec.Files, func(a, b custom.File) int { return strings.Compare(a.Path, b.Path) })
	return spec
}

// sources returns the text of each file that has a source, by its path on the host.
func (m hostModel) sources() (map[string]string, error) {
	texts := map[string]string{}
	for _, block := range m.Files {
		if block.Source == "" {
			continue
		}
		text, err := check.ReadText(block.Source)
		if err != nil {
			return nil, err
		}
		texts[block.Path] = plainText(text)
	}
	return texts, nil
}

// readContents gives the files of hostSpec the content that state lacks. The model must be from the configuration.
func (m hostModel) readContents(files, stored []custom.File) error {
	texts, err := m.sources()
	for i, file := range files {
		if file.Keeps {
			at := slices.IndexFunc(m.Files, func(block hostFileModel) bool { return block.Path == file.Path })
			text := plainText(m.Files[at].Secret)
			files[i] = custom.File{Path: file.Path, Mode: file.Mode, Digest: cluster.Digest(text), Content: text}
			files[i].Keeps = slices.ContainsFunc(stored, func(former custom.File) bool {
				return former.Path == file.Path && former.Digest == file.Digest
			})
		}
		text, isSource := texts[file.Path]
		if !isSource {
			continue
		}
		if cluster.Digest(text) != file.Digest {
			return fmt.Errorf("the source of %s has changed since the plan was made: plan again", file.Path)
		}
		files[i].Content = text
	}
	return err
}

// deriveDigests gives source_digests: those of the host block's sources, and the others. It is null for none.
func (m nodesModel) deriveDigests(
	ctx context.Context, others map[string]string, known bool, diags *diag.Diagnostics,
) map[string]attr.Value {
	texts, err := m.Host.sources()
	if err != nil && known {
		diags.AddAttributeError(path.Root("host").AtName("file"), "Cannot read a file", err.Error())
	}
	if err != nil || !known {
		return map[string]attr.Value{sourceDigestsKey: types.MapUnknown(types.StringType)}
	}
	digests := map[string]string{}
	maps.Copy(digests, others)
	for name, text := range texts {
		digests[name] = cluster.Digest(text)
	}
	if len(digests) == 0 {
		digests = nil
	}
	value, failures := types.MapValueFrom(ctx, types.StringType, digests)
	diags.Append(failures...)
	return map[string]attr.Value{sourceDigestsKey: value}
}
