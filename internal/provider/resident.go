package provider

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/chart"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// resident holds the attributes of every resource that lives in a cluster.
type resident struct {
	common
	Cluster targetModel `tfsdk:"cluster"`
	Ref     targetModel `tfsdk:"ref"`
}

func (resident) Hosts() hostMap { return nil }

func targetTypes() map[string]attr.Type {
	all := maps.Clone(refTypes)
	all["kubeconfig_path"], all["context"] = types.StringType, types.StringType
	return all
}

func (d description) residentAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"cluster": clusterAttribute(d.inKarmada),
		"id": output(
			"The UID of the cluster's `kube-system`, and the resource's name. It keeps the resource from being looked for in another cluster.",
		),
		"owner_id": output("The ID of this state's claim on the objects. It changes when another state adopts them."),
		"ref": schema.ObjectAttribute{
			Computed:       true,
			AttributeTypes: targetTypes(),
			MarkdownDescription: cmp.Or(
				d.refText,
				"The same as `cluster`. Give it as the `cluster` of what must come after this resource.",
			),
		},
	}
}

// passedRef is the resource's cluster, with the kind and the settings that the resource adds, if any.
func passedRef(ctx context.Context, cluster types.Object, added refModel, diags *diag.Diagnostics) types.Object {
	if cluster.IsUnknown() {
		return cluster
	}
	fields := cluster.Attributes()
	keys, failures := types.MapValueFrom(ctx, types.StringType, added.HostKeys)
	diags.Append(failures...)
	fields["host_keys"] = keys
	if added.Kind == "" {
		return types.ObjectValueMust(cluster.AttributeTypes(ctx), fields)
	}
	fields["kind"] = types.StringValue(added.Kind)
	if inherited, _ := fields["settings"].(types.Map); !inherited.IsUnknown() {
		settings := map[string]attr.Value{}
		maps.Copy(settings, inherited.Elements())
		for name, value := range added.Settings {
			settings[name] = types.StringValue(value)
		}
		fields["settings"] = types.MapValueMust(types.StringType, settings)
	}
	ref, failures := types.ObjectValue(cluster.AttributeTypes(ctx), fields)
	diags.Append(failures...)
	return ref
}

func (b brief[M]) site(r resident) access.Site {
	site := access.Site{Target: r.Cluster.target(), Fleet: b.connector, Owner: b.roster.Owner, Intent: b.intent}
	site.UID, _, _ = strings.Cut(r.ID, "/")
	return site
}

// otherSite is for a resource that spans two clusters. Its ID has the second one's UID after the first's.
func (b brief[M]) otherSite(r resident, other targetModel) access.Site {
	_, rest, _ := strings.Cut(r.ID, "/")
	return b.site(resident{common: common{ID: rest}, Cluster: other})
}

// spanning also keeps other jobs off the name in the second cluster.
func (j job) spanning(other targetModel, name string) job {
	j.exclusive, j.also = append(j.exclusive, other.key()+name), append(j.also, other.Hosts.specs()...)
	return j
}

// residentJob keeps other jobs on the same subject of that cluster out.
func residentJob[O any](r resident, subject string, system converge.System[O], uid func(O) string) job {
	work := newJob(system, func(last O) string { return cmp.Or(r.ID, uid(last)+"/"+subject) })
	work.exclusive = []string{r.Cluster.key() + subject}
	work.also = r.Cluster.Hosts.specs()
	return work
}

func valuesAttribute(description string) schema.ListAttribute {
	return schema.ListAttribute{
		Optional:            true,
		ElementType:         types.StringType,
		MarkdownDescription: description,
		Validators: []validator.List{
			listvalidator.NoNullValues(),
			listvalidator.ValueStringsAre(checkString(func(text string) error {
				_, err := chart.ParseValues(text)
				return err
			})),
		},
	}
}

func repositoryAttribute() schema.Attribute {
	return setting(
		"The `https://` or `oci://` URL of the chart's repository. Credentials go in the provider's `helm_repository` block.",
		checkString(chart.CheckRepository),
	)
}

func chartVersionAttribute() schema.Attribute {
	return setting(
		"The chart's exact version. Required for a chart from a repository.",
		checkString(chart.CheckVersion),
	)
}

func waitAttribute() schema.StringAttribute {
	return defaulted(
		"5m",
		"How long pods may take to become ready, and each hook to end.",
		durationBetween("1s", "12h"),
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
	return setting(description, checkString(matching(`^[0-9a-fA-F]{64}$`, "a SHA-256 of 64 hexadecimal digits")))
}
