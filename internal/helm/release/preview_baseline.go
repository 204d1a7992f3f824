package release

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"

	helm "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/preview"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// previewBaseline is what a plan knows of a deployed release without a look at it. Terraform's private state keeps it.
type previewBaseline struct {
	Capabilities preview.Capabilities `json:"capabilities"`
	// Revision and Count, the number of objects, are 0 in a baseline that has only the capabilities.
	Revision   int  `json:"revision,omitempty"`
	Count      int  `json:"count,omitempty"`
	HasSecrets bool `json:"has_secrets,omitempty"`
	// Deployed is left out if a secret may have gone into the manifest. The stored settings are then rendered again.
	Deployed *summaries `json:"deployed,omitempty"`
}

// summaries are those of a revision's templates, and of the CRDs in its crds folders.
type summaries struct {
	Objects preview.Summary `json:"objects"`
	Bundled preview.Summary `json:"bundled,omitempty"`
}

// Baseline returns what Upgrade needs of an observation. It is nil unless the revision of the settings is deployed.
func (r *Release) Baseline(o Observed) json.RawMessage {
	if !r.Deployed(o) || r.needsRevision(o.History) {
		return nil
	}
	last := o.History.last()
	objects, err := r.revisionObjects(o.Catalog, last)
	if err != nil {
		return nil
	}
	kept := previewBaseline{
		Capabilities: preview.CapabilitiesOf(o.Catalog),
		Revision:     last.Version,
		Count:        len(objects),
		HasSecrets:   holdsValue(chart.Subtract(last.Config, r.Values)),
	}
	// A post-renderer may add a secret too.
	if !kept.HasSecrets && r.PostRenderCommand == nil && rendersFromValuesAlone(last) {
		kept.Deployed = &summaries{preview.Summarize(objects), preview.Summarize(r.recordedCRDs(last))}
	}
	return kept.encode()
}

// CapabilitiesBaseline serves for all releases of an embedded chart in one cluster. It is nil if that was not reached.
func CapabilitiesBaseline(catalog kube.Catalog) json.RawMessage {
	if catalog.Kinds == nil {
		return nil
	}
	return previewBaseline{Capabilities: preview.CapabilitiesOf(catalog)}.encode()
}

// onlyCapabilities leaves out of a baseline what is particular to its release.
func onlyCapabilities(baseline json.RawMessage) json.RawMessage {
	var kept previewBaseline
	if json.Unmarshal(baseline, &kept) != nil {
		return nil
	}
	return previewBaseline{Capabilities: kept.Capabilities}.encode()
}

// Baseline is that of the component's release.
func (c Component) Baseline() json.RawMessage {
	if c.release == nil {
		return nil
	}
	return c.release.Baseline(c.Observed)
}

func (b previewBaseline) encode() json.RawMessage {
	encoded, _ := json.Marshal(b) // Plain data.
	return encoded
}

// holdsValue reports whether there is more in the values than empty maps.
func holdsValue(values chart.Values) bool {
	for _, value := range values {
		if inner, isMap := value.(chart.Values); !isMap || holdsValue(inner) {
			return true
		}
	}
	return false
}

// rendersFromValuesAlone reports whether the record shows that no template has looked anything up, such as a password.
// Helm does not record the templates of subcharts, so any sign of one counts against that.
func rendersFromValuesAlone(revision *helm.Release) bool {
	recorded := revision.Chart
	if recorded == nil || recorded.Metadata == nil || len(recorded.Metadata.Dependencies) > 0 {
		return false
	}
	values, _ := json.Marshal([]chart.Values{recorded.Values, revision.Config}) // They were read from JSON.
	if chart.MayLookUp(values) || subchartSource.MatchString(revision.Manifest) {
		return false
	}
	var texts []byte
	for _, file := range slices.Concat(recorded.Templates, recorded.Files) {
		texts = append(texts, file.Data...)
	}
	for _, included := range includedName.FindAllSubmatch(texts, -1) {
		if !bytes.Contains(texts, append([]byte("define "), included[1]...)) {
			return false
		}
	}
	return !chart.MayLookUp(texts)
}

// These find a subchart that Chart.yaml does not list: by an object that it has made, or by a template that it lends.
var (
	subchartSource = regexp.MustCompile(`(?m)^# Source: [^/\n]+/charts/`)
	includedName   = regexp.MustCompile(`\b(?:include|template) +("[^"/]+")`)
)

func (r *Release) recordedCRDs(revision *helm.Release) (definitions []*unstructured.Unstructured) {
	if r.SkipCRDs {
		return nil
	}
	for _, file := range revision.Chart.CRDObjects() {
		bundled, _ := kube.Objects(file.File.Data) // They were read when the revision was made.
		definitions = append(definitions, crds.Among(bundled)...)
	}
	return definitions
}
