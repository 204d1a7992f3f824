package crds

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// holder names another owner of a CRD. One that nobody claims, as from a chart's crds folder, can be adopted.
func (s *Set) holder(live *unstructured.Unstructured) string {
	if release := live.GetAnnotations()[kube.ReleaseNameNote]; release != "" {
		return "the Helm release " + release
	}
	if owner := live.GetLabels()[access.OwnerLabel]; owner != "" && owner != s.Owner {
		return "another " + Kind
	}
	return ""
}

// claim says how this resource came by a CRD. Live is nil for one that it is about to make.
func (s *Set) claim(live *unstructured.Unstructured) kube.Claim {
	switch {
	case live == nil:
		return kube.ClaimMade
	case s.holder(live) != "":
		return kube.ClaimForeign
	case kube.RecordedClaim(live) != kube.ClaimUnknown:
		return kube.RecordedClaim(live)
	case live.GetLabels()[access.OwnerLabel] == s.Owner && !createdByAnother(live):
		return kube.ClaimMade
	}
	return kube.ClaimAdopted
}

// createdByAnother tells who made a CRD that records no claim.
// Its spec.group cannot change, so the creator stays among the managers of that field.
func createdByAnother(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var fields struct {
			Spec struct {
				Group *struct{} `json:"f:group"`
			} `json:"f:spec"`
		}
		if entry.Manager == kube.FieldManager || entry.FieldsV1 == nil {
			return false
		}
		return json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil || fields.Spec.Group != nil
	})
}

// setOwner labels a CRD with its owner, or with none, and records the claim.
func setOwner(ctx context.Context, client *kube.Client, name, owner string, claim kube.Claim) error {
	label := "null"
	if owner != "" {
		label = fmt.Sprintf("%q", owner)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s},"annotations":{%q:%q}}}`,
		access.OwnerLabel, label, kube.ClaimAnnotation, claim)
	_, err := collection(
		client,
	).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	return err
}

// losses lists the versions and fields that a live CRD has, and the wanted one lacks.
func losses(wanted, live *unstructured.Unstructured) []string {
	var lost []string
	versions := typed(wanted).Spec.Versions
	for _, was := range typed(live).Spec.Versions {
		i := slices.IndexFunc(
			versions,
			func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == was.Name },
		)
		if i < 0 || was.Served && !versions[i].Served {
			lost = append(lost, "the version "+was.Name)
			continue
		}
		if was.Schema != nil && versions[i].Schema != nil {
			for _, field := range lostFields("", was.Schema.OpenAPIV3Schema, versions[i].Schema.OpenAPIV3Schema) {
				lost = append(lost, "the field "+field+" of "+was.Name)
			}
		}
	}
	return lost
}

// lostFields lists the fields that the API server would prune from stored objects under the new schema.
func lostFields(path string, was, is *apiextensionsv1.JSONSchemaProps) []string {
	if was == nil {
		return nil
	}
	if is == nil {
		return []string{path}
	}
	var lost []string
	if keepsUnknownFields(was) && !keepsUnknownFields(is) {
		lost = append(lost, path+".*")
	}
	for _, name := range slices.Sorted(maps.Keys(was.Properties)) {
		field, has := is.Properties[name]
		// The API server never prunes these.
		builtIn := path == "" && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name)
		if has {
			lost = append(lost, lostFields(path+"."+name, new(was.Properties[name]), &field)...)
		} else if !builtIn && !keepsUnknownFields(is) {
			lost = append(lost, path+"."+name)
		}
	}
	if was.Items != nil && is.Items != nil {
		lost = append(lost, lostFields(path+"[]", was.Items.Schema, is.Items.Schema)...)
	}
	if was.AdditionalProperties != nil && is.AdditionalProperties != nil {
		lost = append(lost, lostFields(path+".*", was.AdditionalProperties.Schema, is.AdditionalProperties.Schema)...)
	}
	return lost
}

func keepsUnknownFields(schema *apiextensionsv1.JSONSchemaProps) bool {
	return schema.AdditionalProperties != nil || schema.XPreserveUnknownFields != nil && *schema.XPreserveUnknownFields
}
