package provider

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

func siteOf[M any](b adapter.JobRequest[M], r adapter.InCluster) access.Scope {
	site := access.Scope{Target: accessTarget(r.Cluster), Connector: b.Connector, Owner: b.Inventory.Owner, Intent: b.Intent}
	site.UID, _, _ = strings.Cut(r.ID, "/")
	return site
}

// otherSiteOf is for a resource that spans two clusters. Its ID has the second one's UID after the first's.
func otherSiteOf[M any](b adapter.JobRequest[M], r adapter.InCluster, other adapter.Target) access.Scope {
	_, rest, _ := strings.Cut(r.ID, "/")
	return siteOf(b, adapter.InCluster{Common: adapter.Common{ID: rest}, Cluster: other})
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
		"The `https://` or `oci://` URL of the chart's repository. Credentials go in the provider's `helm_repository` block.",
		check.String(chart.CheckRepository),
	)
}

func chartVersionAttribute() schema.Attribute {
	return setting(
		"The chart's exact version. Required for a chart from a repository.",
		check.String(chart.CheckVersion),
	)
}

func waitAttribute() schema.StringAttribute {
	return defaulted(
		"5m",
		"How long pods may take to become ready, and each hook to end.",
		check.DurationBetween("1s", "12h"),
	)
}

func chartSource(name, repository, version string) chart.Source {
	// Without a home folder, the path is reported as it is, as not found.
	if expanded, err := remote.ExpandHome(name); err == nil {
		name = expanded
	}
	return chart.Source{Name: name, Repository: repository, Version: version}
}

func checksumAttribute(description string) schema.Attribute {
	return setting(description, check.String(check.Matching(`^[0-9a-fA-F]{64}$`, "a SHA-256 of 64 hexadecimal digits")))
}
