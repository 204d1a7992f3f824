package incluster

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

type crdsModel struct {
	adapter.InCluster
	Source            string   `tfsdk:"source"`
	SHA256            string   `tfsdk:"sha256"`
	Repository        string   `tfsdk:"repository"`
	Version           string   `tfsdk:"version"`
	Values            []string `tfsdk:"values"`
	Namespace         string   `tfsdk:"namespace"`
	DeleteWithObjects bool     `tfsdk:"delete_with_objects"`
	Names             []string `tfsdk:"names"`
	Digest            string   `tfsdk:"digest"`
}

func (m crdsModel) Title() string { return filepath.Base(m.Source) }

func (crdsModel) Describe() adapter.Description {
	return adapter.Description{
		Kind: crds.Kind, ParentAttribute: "cluster", AllowsKarmada: true, PreflightsDestroy: true, Schema: crdsSchema(),
	}
}

func crdsSchema() schema.Schema {
	return schema.Schema{
		MarkdownDescription: "CustomResourceDefinitions, applied on the server's side, " +
			"and Established before anything that takes this resource's `ref`.",
		Attributes: map[string]schema.Attribute{
			"source": field.RequiredString("A YAML or JSON file, a folder of them, a `.tar.gz`, "+
				"`.tar` or `.zip` archive, the URL of such a file, or a chart as `slipway_helm_release` takes it. "+
				"Objects other than CRDs are passed over.", check.Filled),
			"sha256":     checksumAttribute("The checksum of what the URL holds. Required for a URL."),
			"repository": repositoryAttribute(),
			"version":    chartVersionAttribute(),
			"values":     valuesAttribute("YAML values for a chart that has CRDs among its templates."),
			"namespace": field.String("The namespace that a chart's templates are told of. Default: `default`.",
				check.DNSLabel),
			"delete_with_objects": field.DefaultBool(false, "Delete a CRD that is destroyed, or leaves the source, "+
				"even if it has objects, **and those with it**. Apply this before a destroy."),
			"names":  field.ComputedList("The CRDs' names, sorted."),
			"digest": field.ComputedString("A checksum of the CRDs, by which an edit to the source shows in the plan."),
		},
	}
}

func (m crdsModel) source() crds.Source {
	values, _ := chart.ParseValues(m.Values...) // They have been validated.
	return crds.Source{
		Source:    chartSource(m.Source, m.Repository, m.Version),
		SHA256:    m.SHA256,
		Values:    values,
		Namespace: m.Namespace,
	}
}

func (m crdsModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	if !config.Known("source", "sha256", "repository", "version") {
		return
	}
	switch err := m.source().Check(); {
	case err != nil:
		diags.AddAttributeError(path.Root("source"), "Invalid source", err.Error())
	case m.source().AtURL() && m.SHA256 == "":
		diags.AddAttributeError(path.Root("sha256"), "A URL needs a checksum",
			"Set sha256 to what sha256sum prints for the file.")
	case !m.source().AtURL() && m.SHA256 != "":
		diags.AddAttributeError(path.Root("sha256"), "A checksum is only for a URL", "Leave sha256 out.")
	}
}

func (crdsModel) Plan(*crdsModel, adapter.Attributes, *diag.Diagnostics) adapter.Outputs {
	return adapter.Outputs{}
}

func (m crdsModel) Derive(
	ctx context.Context, s *adapter.Session, planned adapter.Attributes, diags *diag.Diagnostics,
) map[string]attr.Value {
	if !s.Ready() || !planned.Known("source", "sha256", "repository", "version", "values", "namespace") {
		return map[string]attr.Value{"names": types.ListUnknown(types.StringType), "digest": types.StringUnknown()}
	}
	bundle, err := m.source().Load(ctx, s.Artifacts, s.Charts)
	if err != nil {
		diags.AddAttributeError(path.Root("source"), "Cannot read the CRDs", err.Error())
		return nil
	}
	if bundle.Patches != nil && bundle.Digest() != m.Digest {
		diags.AddAttributeWarning(path.Root("source"), "Patches are not applied",
			"These files have only a part of a CRD, and are passed over: "+strings.Join(bundle.Patches, ", "))
	}
	names, failures := types.ListValueFrom(ctx, types.StringType, bundle.Names())
	diags.Append(failures...)
	return map[string]attr.Value{"names": names, "digest": types.StringValue(bundle.Digest())}
}

func (m crdsModel) Job(ctx context.Context, request adapter.JobRequest[crdsModel]) (adapter.Job, error) {
	scope := scopeOf(request, m.Cluster, m.ID)
	set := &crds.Set{Scope: scope, Title: m.Title(), DeleteWithObjects: m.DeleteWithObjects}
	if request.Before != nil {
		set.Stored = request.Before.Names
	}
	if request.Intent != access.Delete {
		bundle, err := m.source().Load(ctx, request.Session.Artifacts, request.Session.Charts)
		if err == nil && bundle.Digest() != m.Digest {
			err = errors.New("the source has changed since the plan was made: plan again")
		}
		// A refresh has the old attributes, whose source may have been edited or moved by now. The plan will show that.
		if err != nil && set.Intent.HasConfig() {
			return adapter.Job{}, err
		}
		set.SourceChanged = err != nil
		if err == nil {
			set.Wanted = bundle.Definitions
		}
	}
	return adapter.NewInClusterJob(m.InCluster, "crds", set, func(last crds.Observed) string { return last.UID }), nil
}
