package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	helmkube "helm.sh/helm/v3/pkg/kube"
	helm "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cliresource "k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// deleteAll deletes objects that leave the release, but none that would take data along.
// Custom resources go first, while their controller can still let them go, and CRDs last.
func (h *helmKubeClient) deleteAll(resources helmkube.ResourceList) error {
	if err := h.checkDependentClaims(objectsOf(resources)); err != nil {
		return err
	}
	var custom, plain, definitions []*unstructured.Unstructured
	for _, object := range objectsOf(resources) {
		switch group := object.GroupVersionKind().Group; {
		case crds.Is(object):
			definitions = append(definitions, object)
		case scheme.Scheme.IsGroupRegistered(group) || group == "apiregistration.k8s.io":
			plain = append(plain, object)
		default:
			custom = append(custom, object)
		}
	}
	for _, stage := range [][]*unstructured.Unstructured{custom, plain, definitions} {
		var going []*unstructured.Unstructured
		for _, object := range stage {
			deleted, err := h.deleteUnlessKept(object)
			if err != nil {
				return fmt.Errorf("delete %s: %w", kube.Title(object), err)
			}
			if deleted {
				going = append(going, object)
			}
		}
		if err := h.awaitGone(going); err != nil {
			return err
		}
	}
	return nil
}

func (h *helmKubeClient) deleteUnlessKept(object *unstructured.Unstructured) (deleted bool, err error) {
	api, r := h.api(), h.release
	live, err := api.Get(h.ctx, object)
	// Like Helm, it does not warn of what the chart asks to keep.
	if live == nil || ownership.HasKeepPolicy(live) {
		return false, err
	}
	deletion := ownership.Deletion{Live: live, Claim: ownership.Made, InKarmada: api.Catalog.IsKarmada()}
	if holder := r.holder(live); holder != "" {
		deletion.Claim, deletion.Holder = ownership.Foreign, holder
	}
	if crds.Is(live) {
		deletion.Usage = crds.UsageOf(h.ctx, api.Client, live)
	}
	if deletion.ReasonToKeep() != "" {
		warning := deletion.KeptWarning()
		warning.Text = chart.Redact(warning.Text, h.observed.secret)
		r.run.kept = append(r.run.kept, warning)
		return false, nil
	}
	err = retryOnWebhookFailure(h.ctx, func() error { return deletion.Delete(h.ctx, api) })
	return err == nil, err
}

func (h *helmKubeClient) awaitGone(objects []*unstructured.Unstructured) error {
	return converge.Await(h.ctx, h.release.WaitLimit, func(ctx context.Context) error {
		for len(objects) > 0 {
			live, err := h.api().Get(ctx, objects[0])
			if err != nil {
				return err
			}
			if live != nil {
				finalizers := strings.Join(live.GetFinalizers(), ", ")
				return fmt.Errorf("%s is still there (finalizers: %s)", kube.Title(live), finalizers)
			}
			objects = objects[1:]
		}
		return nil
	})
}

// DeleteWithPropagationPolicy is what Helm's uninstall calls, with the last revision's objects.
// It adds those of the other revisions that may be in the cluster. Hooks are deleted by another method.
func (h *helmKubeClient) DeleteWithPropagationPolicy(
	resources helmkube.ResourceList, _ metav1.DeletionPropagation,
) (*helmkube.Result, []error) {
	for _, revision := range h.observed.History {
		if status := revision.Info.Status; status == helm.StatusDeployed ||
			slices.Contains(h.observed.History.sinceDeployed(), revision) {
			earlier, err := h.Build(strings.NewReader(revision.Manifest), false)
			if err != nil {
				h.deleteErr = err
				return nil, []error{err}
			}
			resources = append(resources, earlier.Filter(func(resource *cliresource.Info) bool {
				declared, _ := resource.Object.(*unstructured.Unstructured)
				return !hasSame(resources, resource) && (declared == nil || !ownership.HasKeepPolicy(declared))
			})...)
		}
	}
	h.deleteErr = errors.Join(h.deleteErr, h.deleteAll(resources))
	if h.deleteErr != nil {
		return nil, []error{h.deleteErr}
	}
	return &helmkube.Result{Deleted: resources}, nil
}
