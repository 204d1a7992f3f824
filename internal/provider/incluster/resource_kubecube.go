package incluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/kubecube"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

// kubecubeModel holds what a pivot and a member have in common.
type kubecubeModel struct {
	adapter.InCluster
	Name            string             `tfsdk:"name"`
	Chart           string             `tfsdk:"chart"`
	ExpectedDigest  string             `tfsdk:"expected_chart_digest"`
	Values          []string           `tfsdk:"values"`
	Zone            string             `tfsdk:"zone"`
	ImageRepository string             `tfsdk:"image_repository"`
	Dependencies    []string           `tfsdk:"dependencies"`
	APIEndpoint     string             `tfsdk:"api_endpoint"`
	SecretsVersion  int64              `tfsdk:"secrets_wo_version"`
	WaitTimeout     string             `tfsdk:"wait_timeout"`
	Certificates    *certificatesModel `tfsdk:"certificates"`
	ChartDigest     string             `tfsdk:"chart_digest"`
}

type certificatesModel struct {
	CA          string `tfsdk:"ca"`
	Certificate string `tfsdk:"certificate"`
	Key         string `tfsdk:"key_wo"`
}

func (m *certificatesModel) tidy() (ca string, pair pki.Pair) {
	if m == nil {
		return "", pair
	}
	return pki.Tidy(m.CA), pki.Pair{Cert: pki.Tidy(m.Certificate), Key: pki.Tidy(m.Key)}
}

func (m kubecubeModel) Title() string { return m.Name }

func certificatesBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Your own certificate for KubeCube's servers. Default: one that is generated, " +
			"and lasts ten years.",
		Attributes: map[string]schema.Attribute{
			"ca": field.String(required + "The CA, in PEM. Its key is not needed."),
			"certificate": field.String(
				required + "In PEM. It must cover `kubecube.kubecube-system.svc` and `warden.kubecube-system.svc`."),
			"key_wo": field.WriteOnly(required + "The certificate's key, in PEM."),
		},
	}
}

func kubecubeSchema(description string, own map[string]schema.Attribute) schema.Schema {
	dependencies := slices.Sorted(maps.Keys(kubecube.Dependencies))
	maps.Copy(own, map[string]schema.Attribute{
		"chart": field.DefaultString(kubecube.DefaultChart,
			"Upstream's chart of KubeCube 1.8: a folder, an archive, or an archive's URL.", check.Filled),
		"expected_chart_digest": checksumAttribute("The digest that the chart's files must have, " +
			"as `chart_digest` shows it for a copy of the archive on this machine. " +
			"Default: that of the default `chart`."),
		"values": valuesAttribute(
			"More YAML values for that chart, such as `global.hotPlugEnable`. Slipway's own win."),
		"zone": field.DefaultString("others",
			"`cn` takes the images from `hub.c.163.com`, and `others` from `docker.io`.",
			stringvalidator.OneOf("cn", "others")),
		"image_repository": field.String("A registry and path that has the images, in place of `zone`.",
			check.ImageRepository,
			check.Matching(`/`, "a registry with a path, such as registry.example.com/kubecube")),
		"dependencies": field.ListOf(
			"Which of `"+strings.Join(dependencies, "`, `")+"` the chart installs, for a cluster that lacks them. "+
				"HNC is always installed.", stringvalidator.OneOf(dependencies...)),
		"api_endpoint":       apiEndpointAttribute("KubeCube's pods, in this cluster and in others, reach", "first"),
		"secrets_wo_version": secretsVersionAttribute("an attribute that ends in `_wo`"),
		"wait_timeout": field.DefaultString("10m", "How long pods may take to become ready.",
			check.DurationBetween("1s", "12h")),
		"chart_digest": field.ComputedString(
			"A checksum of a local chart's files, by which an edit shows in the plan."),
	})
	return schema.Schema{
		MarkdownDescription: description,
		Attributes:          own,
		Blocks:              map[string]schema.Block{"certificates": certificatesBlock()},
	}
}

func (m kubecubeModel) source() chart.Source { return chartSource(m.Chart, "", "") }

func (m kubecubeModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	if err := m.source().Check(); err != nil {
		diags.AddAttributeError(path.Root("chart"), "Invalid chart", err.Error())
	}
	requireIn("certificates", certificatesBlock(), config, diags)
	if m.Certificates == nil || !config.Known("certificates") || diags.HasError() {
		return
	}
	if err := kubecube.CheckCertificate(m.Certificates.tidy()); err != nil {
		diags.AddAttributeError(path.Root("certificates"), "This certificate cannot be used", err.Error())
	}
}

func (m kubecubeModel) derive(
	s *adapter.Session, member bool, planned adapter.Attributes, diags *diag.Diagnostics,
) map[string]attr.Value {
	// A cluster that exists gives this warning itself.
	if warning := kubecube.VersionWarning(check.ParsedVersion(m.Cluster.Version)); warning != "" && m.Cluster.ID == "" {
		diags.AddWarning(adapter.NoteTitle, m.Name+": "+warning)
	}
	if planned.Known("name", "values") {
		values, _ := chart.ParseValues(m.Values...) // They have been validated.
		s.ClaimNodePorts(m.Cluster, "KubeCube's "+m.Name, kubecube.NodePorts(member, values), diags)
	}
	if planned.Known("chart", "expected_chart_digest") && !m.source().Local() && m.expectedDigest() == "" {
		diags.AddAttributeWarning(path.Root("chart"), "The chart is not checked",
			"Whatever this URL serves is installed as administrator. Set expected_chart_digest, "+
				"or download the archive and give its path.")
	}
	return map[string]attr.Value{"chart_digest": chartDigest(m.source(), planned.Known("chart"), diags)}
}

func (m kubecubeModel) expectedDigest() string {
	if m.ExpectedDigest == "" && m.Chart == kubecube.DefaultChart {
		return kubecube.DefaultChartDigest
	}
	return strings.ToLower(m.ExpectedDigest)
}

// checkedChart refuses a chart whose files are not the expected ones.
func (m kubecubeModel) checkedChart(s *adapter.Session) func(context.Context) (*chart.Chart, error) {
	load := plannedChart(s, m.source(), m.ChartDigest)
	return func(ctx context.Context) (*chart.Chart, error) {
		loaded, err := load(ctx)
		if expected := m.expectedDigest(); err == nil && expected != "" && loaded.Digest() != expected {
			const text = "the files of %s have the digest %s, and not %s; if you trust them, set expected_chart_digest"
			return nil, fmt.Errorf(text, m.Chart, loaded.Digest(), expected)
		}
		return loaded, err
	}
}

// spec lacks the secrets, which only the configuration has.
func (m kubecubeModel) spec(s *adapter.Session) kubecube.Spec {
	spec := kubecube.Spec{
		Name:         m.Name,
		Endpoint:     m.APIEndpoint,
		Chart:        m.checkedChart(s),
		Dependencies: m.Dependencies,
		WaitLimit:    check.ParsedDuration(m.WaitTimeout),
		Abandoned:    slices.Contains(s.AbandonedMembers, m.Name),
	}
	spec.Values, _ = chart.ParseValues(m.Values...) // They have been validated.
	repository := cmp.Or(m.ImageRepository, map[string]string{"cn": kubecube.ChinaRegistry}[m.Zone], "docker.io")
	spec.Registry, spec.Project, _ = strings.Cut(repository, "/")
	ca, public := m.Certificates.tidy()
	// The origin is part of the settings digest on the release's record, so its form must not change.
	certificates := pki.Fingerprint(ca) + " " + pki.Fingerprint(public.Cert)
	source := cmp.Or(m.ChartDigest, m.expectedDigest(), m.Chart)
	spec.Origin = fmt.Sprintf("%s %d %s", source, m.SecretsVersion, certificates)
	return spec
}

func (m kubecubeModel) job(scope access.Scope, pivot *access.Scope, spec kubecube.Spec) adapter.Job {
	system := kubecube.New(scope, pivot, spec)
	uid := func(last kubecube.Observed) string { return last.UID }
	job := adapter.NewInClusterJob(m.InCluster, "kubecube", system, uid)
	job.SecretsChanged = system.SecretsChanged
	return job
}
