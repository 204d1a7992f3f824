package provider

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// scopeOf is the cluster that a resource lives in.
func scopeOf[M any](request adapter.JobRequest[M], r adapter.InCluster) access.Scope {
	scope := access.Scope{
		Target: accessTarget(r.Cluster), Connector: request.Connector, Owner: request.Inventory.Owner,
		Intent: request.Intent,
	}
	if scope.Intent == access.Repair && request.Config == nil {
		scope.Intent = access.Refresh
	}
	scope.UID, _, _ = strings.Cut(r.ID, "/")
	return scope
}

// reportRefusals adds an error for each refusal whose attributes are known.
func reportRefusals(refusals []apps.Refusal, planned adapter.Attributes, diags *diag.Diagnostics) {
	for _, refusal := range refusals {
		if !planned.Known(refusal.RestsOn...) {
			continue
		}
		at := path.Empty()
		for name := range strings.SplitSeq(refusal.Attribute, ".") {
			at = at.AtName(name)
		}
		diags.AddAttributeError(at, refusal.Summary, refusal.Detail)
	}
}

// otherScopeOf is for a resource that spans two clusters. Its ID has the second one's UID after the first's.
func otherScopeOf[M any](request adapter.JobRequest[M], r adapter.InCluster, other adapter.Target) access.Scope {
	_, rest, _ := strings.Cut(r.ID, "/")
	return scopeOf(request, adapter.InCluster{Common: adapter.Common{ID: rest}, Cluster: other})
}

func valuesAttribute(description string) schema.ListAttribute {
	return schema.ListAttribute{
		Optional:            true,
		ElementType:         types.StringType,
		MarkdownDescription: description,
		Validators: []validator.List{
			listvalidator.NoNullValues(),
			listvalidator.ValueStringsAre(check.String(func(text string) error {
				_, err := chart.ParseValues(text)
				return err
			})),
		},
	}
}

func repositoryAttribute() schema.Attribute {
	return setting(
		"The `https://` or `oci://` URL of the chart's repository. "+
			"Credentials go in the provider's `helm_repository` block.",
		check.String(chart.CheckRepository),
	)
}

func chartVersionAttribute() schema.Attribute {
	return setting(
		"The chart's exact version. Required for a chart from a repository.", check.String(chart.CheckVersion),
	)
}

func waitAttribute() schema.StringAttribute {
	return defaulted(
		"5m", "How long pods may take to become ready, and each hook to end.", check.DurationBetween("1s", "12h"),
	)
}

func chartSource(name, repository, version string) chart.Source {
	// Without a home folder, the path is reported as it is, as not found.
	if expanded, err := textfile.ExpandHome(name); err == nil {
		name = expanded
	}
	return chart.Source{Name: name, Repository: repository, Version: version}
}

func checksumAttribute(description string) schema.Attribute {
	return setting(description, check.String(check.Matching(`^[0-9a-fA-F]{64}$`, "a SHA-256 of 64 hexadecimal digits")))
}
