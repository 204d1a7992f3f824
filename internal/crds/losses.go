package crds

import (
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// CheckStored refuses to drop a version in which objects may still be stored. Live is nil for a new CRD.
func CheckStored(wanted, live *unstructured.Unstructured) (refusals []converge.Finding) {
	if live == nil {
		return nil
	}
	versions := typed(wanted).Spec.Versions
	for _, stored := range typed(live).Status.StoredVersions {
		if indexOfVersion(versions, stored) >= 0 {
			continue
		}
		refusals = append(refusals, converge.Finding{
			Kind: FindingWouldLose, Subject: kube.Title(wanted), Severity: converge.Refusal,
			Text: "would lose the version " + stored + ", which is still stored",
			Next: "keep that version until its objects have been rewritten in another, " +
				"and it has been taken out of status.storedVersions",
		})
	}
	return refusals
}

func indexOfVersion(versions []apiextensionsv1.CustomResourceDefinitionVersion, name string) int {
	hasName := func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name }
	return slices.IndexFunc(versions, hasName)
}

// losses lists the versions and fields that a live CRD has, and the wanted one lacks.
func losses(wanted, live *unstructured.Unstructured) []string {
	var lost []string
	versions := typed(wanted).Spec.Versions
	for _, was := range typed(live).Spec.Versions {
		i := indexOfVersion(versions, was.Name)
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
