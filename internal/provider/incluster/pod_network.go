package incluster

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// newRelease gives a release that installs the CNI of a cluster of Slipway's the proof of the pod network.
func newRelease(scope access.Scope, spec release.Spec) *release.Release {
	if ref := scope.Ref; ref != nil && scope.Nested == nil && ref.CNI == addon.NoCNI {
		spec.Proof = func(ctx context.Context, client *kube.Client, objects []*unstructured.Unstructured) error {
			if !slices.ContainsFunc(objects, addon.InstallsCNI) {
				return nil
			}
			return node.ProveUsersCNI(ctx, *ref, scope.Connector, client)
		}
	}
	return release.New(scope, spec)
}
