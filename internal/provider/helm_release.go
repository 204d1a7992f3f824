package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/release"
)

type releaseModel struct {
	resident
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

func (releaseModel) Describe() description {
	secretValues := valuesAttribute(
		"More YAML values, laid over `values`. They are stored only in Helm's record, a Secret, and are hidden in messages.",
	)
	secretValues.WriteOnly, secretValues.Sensitive = true, true
	return description{
		kind:           release.Kind,
		parent:         "cluster",
		inKarmada:      true,
		fixed:          []string{"namespace"},
		restate:        importRelease,
		secretsVersion: "secret_values_wo_version",
		schema: schema.Schema{
			MarkdownDescription: "A Helm release that is checked against the cluster before anything is made, and whose live objects are watched for drift.",
			Attributes: map[string]schema.Attribute{
				"name": schema.StringAttribute{
					Required:            true,
					MarkdownDescription: "The release's name. It cannot change.",
					Validators:          []validator.String{checkString(chartutil.ValidateReleaseName)},
				},
				"namespace": defaulted(
					"default",
					"The release's namespace. It cannot change.",
					checkString(kubernetesRule(validation.IsDNS1123Label)),
				),
				"chart": schema.StringAttribute{
					Required:            true,
					Validators:          []validator.String{checkString(checkFilled)},
					MarkdownDescription: "A folder or an archive; a name in `repository`; `ALIAS/NAME` from `helm repo list`; an `oci://` reference; or an archive's URL.",
				},
				"repository": repositoryAttribute(),
				"version":    chartVersionAttribute(),
				"values": valuesAttribute(
					"YAML texts, of which later ones win, as with `helm -f`. They are stored in state.",
				),
				"secret_values_wo":         secretValues,
				"secret_values_wo_version": secretsVersionAttribute("`secret_values_wo`"),
				"create_namespace": defaultedFlag(
					true,
					"Make the namespace if it is missing. It is never deleted.",
				),
				"wait": defaultedFlag(
					true,
					"Wait until workloads are ready and Jobs have completed. Without it, readiness is not drift either.",
				),
				"wait_timeout": waitAttribute(),
				"hooks":        defaultedFlag(true, "Run the chart's hooks."),
				"skip_crds":    defaultedFlag(false, "Leave the chart's `crds` folders alone."),
				"max_history":  defaultedNumber(10, "How many revisions Helm keeps.", 2, 1000),
				"chart_digest": output(
					"A checksum of a local chart's files, by which an edit shows in the plan.",
				),
			},
			Blocks: map[string]schema.Block{"ignore": schema.ListNestedBlock{
				MarkdownDescription: "Fields or whole objects that are not drift, and that a repair leaves alone. An upgrade still writes them.",
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"kind": setting(
						"Only objects of this kind, such as `Deployment`.",
						checkString(matching(`^[A-Z][A-Za-z0-9]*$`, "a kind such as Deployment")),
					),
					"namespace": setting("Only objects in this namespace.", checkString(checkFilled)),
					"name":      setting("Only objects of this name.", checkString(checkFilled)),
					"fields": schema.ListAttribute{
						Optional:            true,
						ElementType:         types.StringType,
						MarkdownDescription: "Fields as `drift` spells them, such as `spec.template.spec.containers[web].image`, each with all that is below it. Default: the whole object.",
						Validators: []validator.List{
							listvalidator.SizeAtLeast(1),
							listvalidator.NoNullValues(),
							listvalidator.ValueStringsAre(
								checkString(matching(`^[A-Za-z]\S*$`, "a field such as spec.replicas")),
							),
						},
					},
				}},
			}},
		},
	}
}

func secretsVersionAttribute(secrets string) schema.Int64Attribute {
	return schema.Int64Attribute{
		Optional:            true,
		MarkdownDescription: "Change this number whenever you change " + secrets + ". A plan warns if you have not.",
	}
}

func (m releaseModel) source() chart.Source { return chartSource(m.Chart, m.Repository, m.Version) }

func (m releaseModel) Validate(config attributes, diags *diag.Diagnostics) {
	if err := m.source().Check(); err != nil && config.known("chart", "repository", "version") {
		diags.AddAttributeError(path.Root("chart"), "Invalid chart", err.Error())
	}
}

func (releaseModel) Plan(*releaseModel, attributes, *diag.Diagnostics) outputs { return outputs{} }

func (m releaseModel) Derive(
	ctx context.Context,
	_ *session,
	planned attributes,
	diags *diag.Diagnostics,
) map[string]attr.Value {
	return map[string]attr.Value{
		"chart_digest": chartDigest(ctx, m.source(), planned.known("chart", "repository", "version"), diags),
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

// plannedChart refuses a local chart that is no longer the one that was planned. Offline, the folder has the archives that are at URLs.
func (s *session) plannedChart(source chart.Source, digest string) func(context.Context) (*chart.Chart, error) {
	return func(ctx context.Context) (*chart.Chart, error) {
		if s.reach.Offline && strings.HasPrefix(source.Name, "https://") {
			archive, err := s.store.File(ctx, source.Name, "")
			if err != nil {
				return nil, err
			}
			return chart.FromArchive(archive)
		}
		loaded, err := s.charts.Load(ctx, source)
		if err == nil && digest != "" && loaded.Digest() != digest {
			err = errors.New("it has changed since the plan was made: plan again")
		}
		return loaded, err
	}
}

func (m releaseModel) Job(_ context.Context, b brief[releaseModel]) (job, error) {
	values, err := chart.ParseValues(m.Values...)
	if err != nil {
		return job{}, err
	}
	origin := m.ChartDigest
	if origin == "" {
		origin = m.Repository + " " + m.Chart + " " + m.Version
	}
	spec := release.Spec{
		Name:            m.Name,
		Namespace:       m.Namespace,
		Origin:          fmt.Sprint(origin, " ", m.SecretVersion),
		Values:          values,
		Imported:        m.Chart == "",
		CreateNamespace: m.CreateNamespace,
		Wait:            m.Wait,
		Hooks:           m.Hooks,
		SkipCRDs:        m.SkipCRDs,
		WaitLimit:       duration(m.WaitTimeout),
		MaxHistory:      int(m.MaxHistory),
	}
	for _, rule := range m.Ignore {
		spec.Ignore = append(spec.Ignore, release.Ignore(rule))
	}
	if b.config != nil {
		spec.Inputs = &release.Inputs{
			Chart: b.session.plannedChart(m.source(), m.ChartDigest),
			Secret: func(context.Context, *kube.Client, chart.Values) (chart.Values, error) {
				return chart.ParseValues(b.config.SecretValues...)
			},
		}
	}
	system := release.New(b.site(m.resident), spec)
	work := residentJob(m.resident, m.Title(), system, func(last release.Observed) string { return last.UID })
	work.secretsChanged = system.SecretsChanged
	return work, nil
}
