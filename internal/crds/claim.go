package crds

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// holder names another owner of a CRD. One that nobody claims, as from a chart's crds folder, can be adopted.
func (s *Set) holder(live *unstructured.Unstructured) string {
	if release := live.GetAnnotations()[kube.ReleaseNameAnnotation]; release != "" {
		return "the Helm release " + release
	}
	if owner := live.GetLabels()[access.OwnerLabel]; owner != "" && owner != s.Owner {
		return "another " + Kind
	}
	return ""
}

// claim says how this resource came by a CRD. Live is nil for one that it is about to make.
func (s *Set) claim(live *unstructured.Unstructured) ownership.Claim {
	switch {
	case live == nil:
		return ownership.Made
	case s.holder(live) != "":
		return ownership.Foreign
	case ownership.RecordedClaim(live) != ownership.Unknown:
		return ownership.RecordedClaim(live)
	case live.GetLabels()[access.OwnerLabel] == s.Owner && !createdByAnother(live):
		return ownership.Made
	}
	return ownership.Adopted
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

// setOwner labels a CRD with its owner, or with none if that is nil, and records the claim.
func setOwner(ctx context.Context, api kube.API, name string, owner *string, claim ownership.Claim) error {
	return apply.SetMetadata(ctx, api, named(name), apply.Metadata{
		Labels:      map[string]*string{access.OwnerLabel: owner},
		Annotations: map[string]*string{ownership.ClaimAnnotation: new(string(claim))},
	})
}
