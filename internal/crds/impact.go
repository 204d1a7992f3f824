package crds

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// liveSummary is what a plan knows of a live CRD without a look at it. Terraform's private state keeps it.
// It is of the live CRD, since a refresh finds the source already edited.
type liveSummary struct {
	Spec string `json:"spec"`
	// Metadata has a digest of each label and annotation, and says whether this resource has applied it.
	Metadata map[string]bool `json:"metadata,omitempty"`
	Claim    ownership.Claim `json:"claim"`
}

// Baseline returns what ChangeImpact needs of an observation. It is nil if a CRD could not be read.
func (s *Set) Baseline(o Observed) json.RawMessage {
	unreadable := func(d apply.Difference) bool { return d.Unreadable != "" }
	if o.Problem != "" || slices.ContainsFunc(o.Wanted, unreadable) {
		return nil
	}
	var all []*unstructured.Unstructured
	for _, d := range o.Wanted {
		all = append(all, d.Live)
	}
	for _, other := range o.Others {
		all = append(all, other.Live)
	}
	summaries := map[string]liveSummary{}
	for _, live := range all {
		if live != nil {
			summaries[live.GetName()] = liveSummary{specDigest(live), appliedMetadata(live), s.claim(live)}
		}
	}
	encoded, _ := json.Marshal(summaries) // Plain data.
	return encoded
}

// specDigest is the same for a manifest and for the CRD that the API server makes of it.
func specDigest(definition *unstructured.Unstructured) string {
	crd := typed(definition)
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&crd)
	// A controller often fills this in.
	if webhook := crd.Spec.Conversion.Webhook; webhook != nil && webhook.ClientConfig != nil {
		webhook.ClientConfig.CABundle = nil
	}
	encoded, _ := json.Marshal(crd.Spec) // It was read from JSON.
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

// appliedMetadata returns the digests of the labels and annotations, but for Slipway's marks.
// Each is true if an apply without it would remove it.
func appliedMetadata(definition *unstructured.Unstructured) map[string]bool {
	digests := map[string]bool{}
	for _, field := range []string{"labels", "annotations"} {
		entries, _, _ := unstructured.NestedStringMap(definition.Object, "metadata", field)
		for key, value := range entries {
			if key == access.OwnerLabel || key == ownership.ClaimAnnotation {
				continue
			}
			without := &unstructured.Unstructured{}
			without.SetLabels(definition.GetLabels())
			without.SetAnnotations(definition.GetAnnotations())
			unstructured.RemoveNestedField(without.Object, "metadata", field, key)
			digest := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", field, key, value)))
			digests[digest] = apply.DropsMetadata(without, definition)
		}
	}
	return digests
}

func (l liveSummary) differsFrom(wanted *unstructured.Unstructured) bool {
	unwanted := maps.Clone(l.Metadata)
	for digest := range appliedMetadata(wanted) {
		if _, has := unwanted[digest]; !has {
			return true
		}
		delete(unwanted, digest)
	}
	return l.Spec != specDigest(wanted) || slices.Contains(slices.Collect(maps.Values(unwanted)), true)
}

// ChangeImpact says what it does to come from the stored CRDs to the wanted ones. It looks at no cluster.
func (s *Set) ChangeImpact(baseline json.RawMessage) (impacts []converge.Impact, known bool) {
	var live map[string]liveSummary
	if json.Unmarshal(baseline, &live) != nil {
		return nil, false
	}
	for _, wanted := range s.Wanted {
		switch summary, exists := live[wanted.GetName()]; {
		case !exists:
			impacts = append(impacts, impactOn(converge.Create, wanted.GetName(), ""))
		case summary.Claim != ownership.Foreign && summary.differsFrom(wanted):
			impacts = append(impacts, impactOn(converge.Update, wanted.GetName(), ""))
		}
	}
	note := "only if it has no objects"
	if s.DeleteWithObjects {
		note = withObjects
	}
	staying := Bundle{Definitions: s.Wanted}.Names()
	for _, name := range s.Stored {
		if !slices.Contains(staying, name) && live[name].Claim == ownership.Made {
			impacts = append(impacts, impactOn(converge.Delete, name, note))
		}
	}
	return impacts, true
}

// CreateImpact is that of a new set of the named CRDs.
func CreateImpact(names []string) (impacts []converge.Impact) {
	for _, name := range names {
		impacts = append(impacts, impactOn(converge.Create, name, ""))
	}
	return impacts
}

const withObjects = "with all of its objects"

func impactOn(kind converge.ImpactKind, name, note string) converge.Impact {
	return converge.Impact{Kind: kind, Object: kube.Title(named(name)), Note: note}
}

func writeImpact(d apply.Difference) converge.Impact {
	if d.Live == nil {
		return impactOn(converge.Create, d.Wanted.GetName(), "")
	}
	return impactOn(converge.Update, d.Wanted.GetName(), "")
}

func deleteImpact(other Other) converge.Impact {
	if other.Usage == ownership.Unused {
		return impactOn(converge.Delete, other.Name, "")
	}
	return impactOn(converge.Delete, other.Name, withObjects)
}
