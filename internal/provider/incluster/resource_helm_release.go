package incluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

type releaseModel struct {
	adapter.InCluster
	Name              string           `tfsdk:"name"`
	Namespace         string           `tfsdk:"namespace"`
	Chart             string           `tfsdk:"chart"`
	Repository        string           `tfsdk:"repository"`
	Version           string           `tfsdk:"version"`
	Values            []string         `tfsdk:"values"`
	SecretValues      []string         `tfsdk:"secret_values_wo"`
	SecretVersion     int64            `tfsdk:"secret_values_wo_version"`
	CreateNamespace   bool             `tfsdk:"create_namespace"`
	Wait              bool             `tfsdk:"wait"`
	WaitTimeout       string           `tfsdk:"wait_timeout"`
	Hooks             bool             `tfsdk:"hooks"`
	SkipCRDs          bool             `tfsdk:"skip_crds"`
	MaxHistory        int64            `tfsdk:"max_history"`
	Ignore            []ignoreModel    `tfsdk:"ignore"`
	RollbackOnFailure bool             `tfsdk:"rollback_on_failure"`
	DependencyUpdate  bool             `tfsdk:"dependency_update"`
	KeyringPath       string           `tfsdk:"keyring_path"`
	PostRender        *postRenderModel `tfsdk:"post_render"`
	Metadata          types.Object     `tfsdk:"metadata"`
	ChartDigest       string           `tfsdk:"chart_digest"`
}

type postRenderModel struct {
	Command []string `tfsdk:"command"`
	Trigger string   `tfsdk:"trigger"`
}

func (m releaseModel) Title() string { return m.Namespace + "/" + m.Name }

func (releaseModel) Describe() adapter.Description {
	secretValues := valuesAttribute("More YAML values, laid over `values`. They are stored only in Helm's record, " +
		"a Secret, and are hidden in messages.")
	secretValues.WriteOnly, secretValues.Sensitive = true, true
	return adapter.Description{
		Kind:                    release.Kind,
		ParentAttribute:         "cluster",
		AllowsKarmada:           true,
		FixedAttributes:         []string{"namespace"},
		PreflightsDestroy:       true,
		ObservedAttributes:      []string{"metadata"},
		Movers:                  []resource.StateMover{{StateMover: moveFromHashiCorp}},
		ImportInCluster:         importRelease,
		SecretsVersionAttribute: "secret_values_wo_version",
		Schema: schema.Schema{
			MarkdownDescription: "A Helm release that is checked against the cluster before anything is made, " +
				"and whose live objects are watched for drift.",
			Attributes: map[string]schema.Attribute{
				"name": field.RequiredString("The release's name. It cannot change.", check.String(release.CheckName)),
				"namespace": field.DefaultString("default", "The release's namespace. It cannot change.",
					check.DNSLabel),
				"chart": field.RequiredString("A folder or an archive; a name in `repository`; "+
					"`ALIAS/NAME` from `helm repo list`; an `oci://` reference; or an archive's URL.", check.Filled),
				"repository": repositoryAttribute(),
				"version":    chartVersionAttribute(),
				"values": valuesAttribute(
					"YAML texts, of which later ones win, as with `helm -f`. They are stored in state."),
				"secret_values_wo":         secretValues,
				"secret_values_wo_version": secretsVersionAttribute("`secret_values_wo`"),
				"create_namespace":         createNamespaceAttribute(),
				"wait":                     waitSwitchAttribute(),
				"wait_timeout":             waitAttribute(),
				"hooks":                    field.DefaultBool(true, "Run the chart's hooks."),
				"skip_crds":                field.DefaultBool(false, "Leave the chart's `crds` folders alone."),
				"max_history":              field.DefaultInt(10, "How many revisions Helm keeps.", 2, 1000),
				"rollback_on_failure":      rollbackAttribute(),
				"dependency_update": field.Bool("Fetch the dependencies that a chart on this machine lacks, " +
					"in the versions of its `Chart.lock`, or else the exact ones of `Chart.yaml`. " +
					"Its folder is not changed."),
				"keyring_path": field.String("A file of public keys, from `gpg --export`. "+
					"The chart must be signed by one of them, as for `helm --verify`.", check.Filled),
				"metadata": metadataAttribute(),
				"chart_digest": field.ComputedString(
					"A checksum of a local chart's files, by which an edit shows in the plan."),
			},
			Blocks: map[string]schema.Block{"ignore": ignoreBlock(), "post_render": postRenderBlock()},
		},
	}
}

func postRenderBlock() schema.SingleNestedBlock {
	command := field.List(required+"The program and its arguments. No shell reads them.",
		listvalidator.SizeAtLeast(1), listvalidator.NoNullValues())
	return schema.SingleNestedBlock{
		MarkdownDescription: "A program that reads the rendered manifest and prints the one to install, " +
			"as for `helm --post-renderer`. Plans run it too.",
		Attributes: map[string]schema.Attribute{
			"command": command,
			"trigger": field.String("Any text that changes when the program's result would, such as a `filesha256`."),
		},
	}
}

func (m releaseModel) source() chart.Source {
	source := chartSource(m.Chart, m.Repository, m.Version)
	source.Keyring, source.BuildDependencies = textfile.Path(m.KeyringPath), m.DependencyUpdate
	return source
}

func (m releaseModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	if err := m.source().Check(); err != nil && config.Known("chart", "repository", "version") {
		diags.AddAttributeError(path.Root("chart"), "Invalid chart", err.Error())
	}
	requireIn("post_render", postRenderBlock(), config, diags)
}

func (releaseModel) Plan(*releaseModel, adapter.Attributes, *diag.Diagnostics) adapter.Outputs {
	return adapter.Outputs{}
}

func (m releaseModel) Derive(
	_ context.Context, _ *adapter.Session, planned adapter.Attributes, diags *diag.Diagnostics,
) map[string]attr.Value {
	known := planned.Known("chart", "repository", "version", "keyring_path", "dependency_update")
	return map[string]attr.Value{"chart_digest": chartDigest(m.source(), known, diags)}
}

// chartDigest is null for a chart that is not on this machine.
func chartDigest(source chart.Source, known bool, diags *diag.Diagnostics) types.String {
	if !known {
		return types.StringUnknown()
	}
	if !source.Local() {
		return types.StringNull()
	}
	digest, err := source.LocalDigest()
	if err != nil {
		diags.AddAttributeError(path.Root("chart"), "Cannot load the chart", err.Error())
		return types.StringUnknown()
	}
	return types.StringValue(digest)
}

// plannedChart refuses a local chart that is no longer the one that was planned.
// Offline, the folder has the archives that are at URLs.
func plannedChart(s *adapter.Session, source chart.Source, digest string) func(context.Context) (*chart.Chart, error) {
	return func(ctx context.Context) (*chart.Chart, error) {
		if s.ImageSources.Offline && strings.HasPrefix(source.Name, "https://") {
			return offlineChart(ctx, s, source)
		}
		loaded, err := s.Charts.Load(ctx, source)
		if err == nil && digest != "" && loaded.Digest() != digest {
			err = errors.New("it has changed since the plan was made: plan again")
		}
		return loaded, err
	}
}

func offlineChart(ctx context.Context, s *adapter.Session, source chart.Source) (_ *chart.Chart, err error) {
	archive := chart.Archive{Name: filepath.Base(source.Name)}
	if archive.Content, err = s.Artifacts.File(ctx, source.Name, ""); err != nil {
		return nil, err
	}
	if source.Keyring != "" {
		if archive.Signature, err = s.Artifacts.File(ctx, source.Name+".prov", ""); err != nil {
			return nil, err
		}
	}
	return archive.Load(source.Keyring)
}

// origin is part of the settings digest on the release's record, so its form must not change.
func (m releaseModel) origin() string {
	origin := fmt.Sprint(cmp.Or(m.ChartDigest, m.Repository+" "+m.Chart+" "+m.Version), " ", m.SecretVersion)
	if m.PostRender != nil {
		origin += fmt.Sprintf(" %q %q", m.PostRender.Command, m.PostRender.Trigger)
	}
	// A chart is checked when a revision is made, so a new keyring must make one.
	if m.KeyringPath != "" {
		origin += " signed"
	}
	return origin
}

// spec lacks the secret values, which only the configuration has.
func (m releaseModel) spec(s *adapter.Session) (release.Spec, error) {
	values, err := chart.ParseValues(m.Values...)
	spec := release.Spec{
		Name:              m.Name,
		Namespace:         m.Namespace,
		Origin:            m.origin(),
		Values:            values,
		Chart:             plannedChart(s, m.source(), m.ChartDigest),
		Imported:          m.Chart == "",
		CreateNamespace:   m.CreateNamespace,
		Wait:              m.Wait,
		Hooks:             m.Hooks,
		SkipCRDs:          m.SkipCRDs,
		WaitLimit:         check.ParsedDuration(m.WaitTimeout),
		MaxHistory:        int(m.MaxHistory),
		Ignore:            ignoreRules(m.Ignore),
		RollbackOnFailure: m.RollbackOnFailure,
		PostRenderCommand: cmp.Or(m.PostRender, &postRenderModel{}).Command,
	}
	return spec, err
}

func (m releaseModel) Job(_ context.Context, request adapter.JobRequest[releaseModel]) (adapter.Job, error) {
	spec, err := m.spec(request.Session)
	if err != nil {
		return adapter.Job{}, err
	}
	spec.Secret = func(context.Context, *kube.Client, chart.Values) (chart.Values, error) {
		return chart.ParseValues(request.Config.SecretValues...)
	}
	system := newRelease(scopeOf(request, m.Cluster, m.ID), spec)
	uid := func(last release.Observed) string { return last.UID }
	job := adapter.NewInClusterJob(m.InCluster, m.Title(), releaseWithMetadata{system}, uid)
	job.SecretsChanged = system.SecretsChanged
	return job, nil
}
