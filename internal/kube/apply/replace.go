package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// deletionLimit is how long finalizers may hold an object that is being replaced.
const deletionLimit = 2 * time.Minute

// NeedsReplacement reports whether the object can be repaired only by deleting it and making it again.
func (d Difference) NeedsReplacement() bool {
	return slices.ContainsFunc(d.Changes, func(change Change) bool { return change.Immutable })
}

// ReasonNotToReplace says why the live object must stay as it is, or is empty.
func (d Difference) ReasonNotToReplace() string {
	if reason := d.deletion().ReasonToKeep(); reason != "" {
		return reason
	}
	switch {
	case !scheme.Scheme.IsGroupRegistered(d.Live.GroupVersionKind().Group):
		return "its controller may delete data along with it"
	case kube.Is(d.Live, "batch", "Job"):
		return "it would run again"
	case deletesItsClaims(d.Live):
		return "its claims would be deleted along with it"
	}
	return d.replacementError
}

// deletion counts the object as the manifest's own, since it has taken the place of the one that the manifest made.
func (d Difference) deletion() ownership.Deletion {
	return ownership.Deletion{Live: d.Live, Claim: ownership.Made, InKarmada: d.inKarmada}
}

func deletesItsClaims(live *unstructured.Unstructured) bool {
	if !kube.Is(live, "apps", "StatefulSet") {
		return false
	}
	policy := kube.As[appsv1.StatefulSet](live.Object).Spec.PersistentVolumeClaimRetentionPolicy
	return policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

// replace deletes the live object, once the API has shown that it takes the new one.
// A kill in between leaves the object missing, which the next apply repairs.
func (d Difference) replace(ctx context.Context, api kube.API) error {
	if reason := d.ReasonNotToReplace(); reason != "" {
		return errors.New("an immutable field differs, and it is not replaced, since " + reason)
	}
	replacement := d.replacement()
	if _, err := create(ctx, api, underAnotherName(replacement), dryRun); err != nil {
		return fmt.Errorf("try its replacement: %w", err)
	}
	if err := d.deletion().Delete(ctx, api); err != nil {
		return err
	}
	return converge.Await(ctx, deletionLimit, func(ctx context.Context) error {
		_, err := create(ctx, api, replacement, nil)
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return converge.Final(err)
		}
		return err
	})
}

// replacement is the manifest, with the data that controllers have put into a Secret or a ConfigMap.
func (d Difference) replacement() *unstructured.Unstructured {
	replacement := withEncodedData(kube.Declared(d.Wanted))
	if !kube.Is(d.Live, "", "Secret") && !kube.Is(d.Live, "", "ConfigMap") {
		return replacement
	}
	for _, field := range []string{"data", "binaryData"} {
		entries, _ := d.Live.Object[field].(map[string]any)
		for key, entry := range entries {
			pointer := place{}.key(field).key(key).pointer
			changed := slices.ContainsFunc(d.Changes, func(change Change) bool { return change.Pointer == pointer })
			if !changed {
				// This fails only for malformed data, which the API rejects.
				_ = unstructured.SetNestedField(replacement.Object, entry, field, key)
			}
		}
	}
	return replacement
}
