// Package incluster has the resources that live inside a cluster: CRDs, Helm releases, manifests and the apps.
// Each is a schema, and a model that turns the schema's values into the spec of the package that does the work.
package incluster

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// Resources lists the package's resources, in the form that the framework takes.
func Resources() []func() resource.Resource {
	return []func() resource.Resource{
		adapter.NewResource[crdsModel],
		adapter.NewResource[releaseModel],
		adapter.NewResource[manifestsModel],
		adapter.NewResource[kuboardModel],
		adapter.NewResource[karmadaModel],
		adapter.NewResource[karmadaMemberModel],
		adapter.NewResource[pivotModel],
		adapter.NewResource[kubecubeMemberModel],
	}
}

// scopeOf is the cluster that a resource lives in. Its ID starts with the UID of that cluster's kube-system.
func scopeOf[M any](request adapter.JobRequest[M], cluster adapter.Target, id string) access.Scope {
	uid, _, _ := strings.Cut(id, "/")
	return access.Scope{
		Target:    refs.Reachable(request.Session, cluster),
		Connector: request.Connector,
		UID:       uid,
		Owner:     request.Inventory.Owner,
		Intent:    request.Intent,
	}
}

// otherScopeOf is for a resource that spans two clusters. Its ID has the second one's UID after the first's.
func otherScopeOf[M any](request adapter.JobRequest[M], other adapter.Target, id string) access.Scope {
	_, rest, _ := strings.Cut(id, "/")
	return scopeOf(request, other, rest)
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

func valuesAttribute(description string) schema.ListAttribute {
	parse := func(text string) (chart.Values, error) { return chart.ParseValues(text) }
	return field.ListOf(description, check.Parses(parse))
}

func repositoryAttribute() schema.Attribute {
	return field.String("The `https://` or `oci://` URL of the chart's repository. "+
		"Credentials go in the provider's `helm_repository` block.", check.String(chart.CheckRepository))
}

func chartVersionAttribute() schema.Attribute {
	return field.String("The chart's exact version. Required for a chart from a repository.",
		check.String(chart.CheckVersion))
}

func waitAttribute() schema.StringAttribute {
	return field.DefaultString("5m", "How long pods may take to become ready, and each hook to end.",
		check.DurationBetween("1s", "12h"))
}

func chartSource(name, repository, version string) chart.Source {
	return chart.Source{Name: textfile.Path(name), Repository: repository, Version: version}
}

func checksumAttribute(description string) schema.Attribute {
	return field.String(description, check.Matching(`^[0-9a-fA-F]{64}$`, "a SHA-256 of 64 hexadecimal digits"))
}

func memberNameAttribute(system string) schema.Attribute {
	return field.RequiredString("The cluster's name in "+system+". It cannot change.", check.MemberName)
}

// apiEndpointAttribute takes who dials the URL, and which control-plane host the default names.
func apiEndpointAttribute(who, which string) schema.Attribute {
	return field.String("The URL at which "+who+" the cluster's API, which its certificate must cover. "+
		"Default: `virtual_ip` or `control_plane_endpoint`, or else the "+which+" control-plane host; "+
		"or the kubeconfig's server.",
		check.ServerURL)
}

// required starts the description of an attribute that its block needs.
// The framework would also ask for it where the block is left out.
const required = "Required. "

// requireIn asks for a block's required attributes, if the block is there.
func requireIn(name string, block schema.SingleNestedBlock, config adapter.Attributes, diags *diag.Diagnostics) {
	if config[name].IsNull() || !config[name].IsKnown() {
		return
	}
	for key, attribute := range block.Attributes {
		if strings.HasPrefix(attribute.GetMarkdownDescription(), required) &&
			adapter.AttributesOf(config[name])[key].IsNull() {
			diags.AddAttributeError(path.Root(name).AtName(key), "Missing required argument",
				name+" needs "+key+".")
		}
	}
}

func secretsVersionAttribute(secrets string) schema.Int64Attribute {
	return field.Int("Change this number whenever you change " + secrets + ". A plan warns if you have not.")
}

// checkAddress is for a name or an address that pods in other clusters dial.
func checkAddress(text string) error {
	if apps.IsLocalHost(text) || strings.HasPrefix(text, "*") {
		return errors.New("members cannot reach " + text + "; give a node's address, or a name for it")
	}
	return check.CertificateName(text)
}

func mirrorAttribute(images string) schema.Attribute {
	return field.String("A registry and path that has "+images+", each under the last part of its upstream name. "+
		"Default: each one's upstream.", check.ImageRepository)
}

func pullSecretsAttribute(namespace string) schema.Attribute {
	return field.ListOf("Secrets of the type `kubernetes.io/dockerconfigjson` in "+namespace+", for its images.",
		check.DNSName, listvalidator.UniqueValues())
}

var checkImage = check.Matching(`^[A-Za-z0-9][\w.:/@-]*$`, "an image such as registry.example.com/tools:v3")
