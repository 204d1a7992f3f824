package incluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/manifests"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

type manifestsModel struct {
	adapter.InCluster
	Name              string        `tfsdk:"name"`
	Namespace         string        `tfsdk:"namespace"`
	Paths             []string      `tfsdk:"paths"`
	Content           []string      `tfsdk:"content"`
	SecretContent     []string      `tfsdk:"secret_content_wo"`
	SecretVersion     int64         `tfsdk:"secret_content_wo_version"`
	CreateNamespace   bool          `tfsdk:"create_namespace"`
	Wait              bool          `tfsdk:"wait"`
	WaitTimeout       string        `tfsdk:"wait_timeout"`
	RollbackOnFailure bool          `tfsdk:"rollback_on_failure"`
	Ignore            []ignoreModel `tfsdk:"ignore"`
	Digest            string        `tfsdk:"digest"`
}

func (m manifestsModel) Title() string { return m.Namespace + "/" + m.Name }

func (manifestsModel) Describe() adapter.Description {
	secretContent := field.ListOf("More such texts, for objects that hold secrets. They reach neither state nor plans.",
		check.Parses(parseManifest))
	secretContent.WriteOnly, secretContent.Sensitive = true, true
	return adapter.Description{
		Kind:                    manifests.Kind,
		ParentAttribute:         "cluster",
		AllowsKarmada:           true,
		FixedAttributes:         []string{"namespace"},
		PreflightsDestroy:       true,
		SecretsVersionAttribute: "secret_content_wo_version",
		Schema: schema.Schema{
			MarkdownDescription: "Plain manifests, with the order, checks, drift and ownership of a release.",
			Attributes: map[string]schema.Attribute{
				"name": field.RequiredString("The name of the Helm release that records them. It cannot change.",
					check.String(release.CheckName)),
				"namespace": field.DefaultString(
					"default",
					"The namespace of that record, and of each object that names none. It cannot change.",
					check.DNSLabel,
				),
				"paths": field.ListOf("YAML or JSON files, folders of them, or archives.", check.Filled,
					listvalidator.UniqueValues()),
				"content": field.ListOf("Texts of one or more objects each, as from `yamlencode` or `templatefile`. "+
					"They are stored in state.", checkPublicManifest),
				"secret_content_wo":         secretContent,
				"secret_content_wo_version": secretsVersionAttribute("`secret_content_wo`"),
				"create_namespace":          createNamespaceAttribute(),
				"wait":                      waitSwitchAttribute(),
				"wait_timeout":              waitAttribute(),
				"rollback_on_failure":       rollbackAttribute(),
				"digest": field.ComputedString(
					"A checksum of the objects in `paths` and `content`, by which an edit shows in the plan."),
			},
			Blocks: map[string]schema.Block{"ignore": ignoreBlock()},
		},
	}
}

func parseManifest(text string) ([]*unstructured.Unstructured, error) {
	objects, err := manifests.Parse([]byte(text))
	if err == nil && len(objects) == 0 {
		return nil, errors.New("this holds no object")
	}
	return objects, err
}

var checkPublicManifest = check.String(func(text string) error {
	objects, err := parseManifest(text)
	if i := slices.IndexFunc(objects, manifests.HoldsSecret); i >= 0 {
		return fmt.Errorf("%s would be stored in state; give it in secret_content_wo", kube.Title(objects[i]))
	}
	return err
})

// parseManifests reads texts that have been validated.
func parseManifests(texts []string) (objects []*unstructured.Unstructured) {
	for _, text := range texts {
		parsed, _ := parseManifest(text)
		objects = append(objects, parsed...)
	}
	return objects
}

func (m manifestsModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	if config["paths"].IsNull() && config["content"].IsNull() && config["secret_content_wo"].IsNull() {
		diags.AddError("No manifests", "Set paths, content or secret_content_wo.")
	}
}

func (manifestsModel) Plan(*manifestsModel, adapter.Attributes, *diag.Diagnostics) adapter.Outputs {
	return adapter.Outputs{}
}

// objects returns those of paths and content.
func (m manifestsModel) objects() ([]*unstructured.Unstructured, error) {
	var paths []string
	for _, name := range m.Paths {
		paths = append(paths, textfile.Path(name))
	}
	objects, err := manifests.Read(paths...)
	if err != nil {
		return nil, err
	}
	objects = append(objects, parseManifests(m.Content)...)
	return objects, manifests.CheckUnique(objects, m.Namespace)
}

type objectReader func() ([]*unstructured.Unstructured, error)

// reader reads the files once, so that the chart and the secret values are made of the same content.
func (m manifestsModel) reader() objectReader { return sync.OnceValues(m.objects) }

func (m manifestsModel) Derive(
	_ context.Context, _ *adapter.Session, planned adapter.Attributes, diags *diag.Diagnostics,
) map[string]attr.Value {
	if !planned.Known("paths", "content", "namespace") {
		return map[string]attr.Value{"digest": types.StringUnknown()}
	}
	objects, err := m.objects()
	if err != nil {
		diags.AddAttributeError(path.Root("paths"), "Cannot read the manifests", err.Error())
	}
	return map[string]attr.Value{"digest": types.StringValue(manifests.Digest(objects))}
}

// spec lacks the secret objects, which only the configuration has.
func (m manifestsModel) spec(read objectReader) release.Spec {
	return release.Spec{
		Name:      m.Name,
		Namespace: m.Namespace,
		// The origin is part of the settings digest on the release's record, so its form must not change.
		Origin: fmt.Sprint(manifests.Kind, " ", m.Digest, " ", m.SecretVersion),
		Chart: func(context.Context) (*chart.Chart, error) {
			objects, err := read()
			if err != nil {
				return nil, err
			}
			if manifests.Digest(objects) != m.Digest {
				return nil, errors.New("the manifests have changed since the plan was made: plan again")
			}
			public, _ := manifests.SplitSecrets(objects)
			return manifests.Chart(public)
		},
		CreateNamespace:   m.CreateNamespace,
		Wait:              m.Wait,
		WaitLimit:         check.ParsedDuration(m.WaitTimeout),
		RollbackOnFailure: m.RollbackOnFailure,
		MaxHistory:        10,
		Ignore:            ignoreRules(m.Ignore),
	}
}

// secretValues holds the Secrets in files, and all that is in the texts of secret_content_wo.
func (m manifestsModel) secretValues(read objectReader, secretContent []string) (chart.Values, error) {
	objects, err := read()
	if err != nil {
		return nil, err
	}
	writeOnly := parseManifests(secretContent)
	_, inFiles := manifests.SplitSecrets(objects)
	values := manifests.SecretValues(slices.Concat(inFiles, writeOnly))
	return values, manifests.CheckUnique(slices.Concat(objects, writeOnly), m.Namespace)
}

func (m manifestsModel) Job(_ context.Context, request adapter.JobRequest[manifestsModel]) (adapter.Job, error) {
	read := m.reader()
	spec := m.spec(read)
	spec.Secret = func(context.Context, *kube.Client, chart.Values) (chart.Values, error) {
		return m.secretValues(read, request.Config.SecretContent)
	}
	system := newRelease(scopeOf(request, m.Cluster, m.ID), spec)
	uid := func(last release.Observed) string { return last.UID }
	job := adapter.NewInClusterJob(m.InCluster, m.Title(), system, uid)
	job.SecretsChanged = func(ctx context.Context) (bool, error) {
		// An edit of a Secret in a file shows in the plan by itself.
		planned := m
		planned.Paths, planned.Content = request.Config.Paths, request.Config.Content
		if objects, err := planned.objects(); err != nil || manifests.Digest(objects) != m.Digest {
			return false, err
		}
		return system.SecretsChanged(ctx)
	}
	return job, nil
}
