package incluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

type releaseModel struct {
	adapter.InCluster
	Name            string        `tfsdk:"name"`
	Namespace       string        `tfsdk:"namespace"`
	Chart           string        `tfsdk:"chart"`
	Repository      string        `tfsdk:"repository"`
	Version         string        `tfsdk:"version"`
	Values          []string      `tfsdk:"values"`
	SecretValues    []string      `tfsdk:"secret_values_wo"`
	SecretVersion   int64         `tfsdk:"secret_values_wo_version"`
	CreateNamespace bool          `tfsdk:"create_namespace"`
	Wait            bool          `tfsdk:"wait"`
	WaitTimeout     string        `tfsdk:"wait_timeout"`
	Hooks           bool          `tfsdk:"hooks"`
	SkipCRDs        bool          `tfsdk:"skip_crds"`
	MaxHistory      int64         `tfsdk:"max_history"`
	Ignore          []ignoreModel `tfsdk:"ignore"`
	ChartDigest     string        `tfsdk:"chart_digest"`
}

type ignoreModel struct {
	Kind      string   `tfsdk:"kind"`
	Namespace string   `tfsdk:"namespace"`
	Name      string   `tfsdk:"name"`
	Fields    []string `tfsdk:"fields"`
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
				"create_namespace": field.DefaultBool(true,
					"Make the namespace if it is missing. It is never deleted."),
				"wait": field.DefaultBool(true, "Wait until workloads are ready and Jobs have completed. "+
					"Without it, readiness is not drift either."),
				"wait_timeout": waitAttribute(),
				"hooks":        field.DefaultBool(true, "Run the chart's hooks."),
				"skip_crds":    field.DefaultBool(false, "Leave the chart's `crds` folders alone."),
				"max_history":  field.DefaultInt(10, "How many revisions Helm keeps.", 2, 1000),
				"chart_digest": field.ComputedString(
					"A checksum of a local chart's files, by which an edit shows in the plan."),
			},
			Blocks: map[string]schema.Block{"ignore": schema.ListNestedBlock{
				MarkdownDescription: "Fields or whole objects that are not drift, and that a repair leaves alone. " +
					"An upgrade still writes them.",
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"kind": field.String("Only objects of this kind, such as `Deployment`.",
						check.Matching(`^[A-Z][A-Za-z0-9]*$`, "a kind such as Deployment")),
					"namespace": field.String("Only objects in this namespace.", check.Filled),
					"name":      field.String("Only objects of this name.", check.Filled),
					"fields": field.ListOf(
						"Fields as `drift` spells them, such as `spec.template.spec.containers[web].image`, "+
							"each with all that is below it. Default: the whole object.",
						check.Matching(`^[A-Za-z]\S*$`, "a field such as spec.replicas"), listvalidator.SizeAtLeast(1)),
				}},
			}},
		},
	}
}

func (m releaseModel) source() chart.Source { return chartSource(m.Chart, m.Repository, m.Version) }

func (m releaseModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	if err := m.source().Check(); err != nil && config.Known("chart", "repository", "version") {
		diags.AddAttributeError(path.Root("chart"), "Invalid chart", err.Error())
	}
}

func (releaseModel) Plan(*releaseModel, adapter.Attributes, *diag.Diagnostics) adapter.Outputs {
	return adapter.Outputs{}
}

func (m releaseModel) Derive(
	ctx context.Context, _ *adapter.Session, planned adapter.Attributes, diags *diag.Diagnostics,
) map[string]attr.Value {
	return map[string]attr.Value{
		"chart_digest": chartDigest(ctx, m.source(), planned.Known("chart", "repository", "version"), diags),
	}
}

// chartDigest is null for a chart that is not on this machine.
func chartDigest(ctx context.Context, source chart.Source, known bool, diags *diag.Diagnostics) types.String {
	if !known {
		return types.StringUnknown()
	}
	if !source.Local() {
		return types.StringNull()
	}
	loaded, err := chart.NewLibrary(nil).Load(ctx, source)
	if err != nil {
		diags.AddAttributeError(path.Root("chart"), "Cannot load the chart", err.Error())
		return types.StringUnknown()
	}
	return types.StringValue(loaded.Digest())
}

// plannedChart refuses a local chart that is no longer the one that was planned.
// Offline, the folder has the archives that are at URLs.
func plannedChart(s *adapter.Session, source chart.Source, digest string) func(context.Context) (*chart.Chart, error) {
	return func(ctx context.Context) (*chart.Chart, error) {
		if s.ImageSources.Offline && strings.HasPrefix(source.Name, "https://") {
			archive, err := s.Artifacts.File(ctx, source.Name, "")
			if err != nil {
				return nil, err
			}
			return chart.FromArchive(archive)
		}
		loaded, err := s.Charts.Load(ctx, source)
		if err == nil && digest != "" && loaded.Digest() != digest {
			err = errors.New("it has changed since the plan was made: plan again")
		}
		return loaded, err
	}
}

// origin is part of the settings digest on the release's record, so its form must not change.
func (m releaseModel) origin() string {
	return fmt.Sprint(cmp.Or(m.ChartDigest, m.Repository+" "+m.Chart+" "+m.Version), " ", m.SecretVersion)
}

// spec lacks the secret values, which only the configuration has.
func (m releaseModel) spec(s *adapter.Session) (release.Spec, error) {
	values, err := chart.ParseValues(m.Values...)
	spec := release.Spec{
		Name:            m.Name,
		Namespace:       m.Namespace,
		Origin:          m.origin(),
		Values:          values,
		Chart:           plannedChart(s, m.source(), m.ChartDigest),
		Imported:        m.Chart == "",
		CreateNamespace: m.CreateNamespace,
		Wait:            m.Wait,
		Hooks:           m.Hooks,
		SkipCRDs:        m.SkipCRDs,
		WaitLimit:       check.ParsedDuration(m.WaitTimeout),
		MaxHistory:      int(m.MaxHistory),
	}
	for _, rule := range m.Ignore {
		spec.Ignore = append(spec.Ignore, release.Ignore(rule))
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
	system := release.New(scopeOf(request, m.Cluster, m.ID), spec)
	uid := func(last release.Observed) string { return last.UID }
	job := adapter.NewInClusterJob(m.InCluster, m.Title(), system, uid)
	job.SecretsChanged = system.SecretsChanged
	return job, nil
}
