package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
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

// uninstall has Helm destroy the release. In this order, Helm
//
//  1. runs the pre-delete hooks,
//  2. calls DeleteWithPropagationPolicy, below, which is Slipway's and keeps what holds data,
//  3. runs the post-delete hooks, and
//  4. deletes the release's records.
func (h *helmClient) uninstall() error {
	uninstall := action.NewUninstall(h.config)
	uninstall.Timeout = h.release.WaitLimit
	uninstall.DisableHooks = !h.release.Hooks
	uninstall.DeletionPropagation = "background"
	_, err := uninstall.Run(h.release.Name)
	return cmp.Or(h.deleteErr, err)
}

// DeleteWithPropagationPolicy deletes the objects of an uninstall. Helm names only those of the last revision.
func (h *helmClient) DeleteWithPropagationPolicy(
	resources helmkube.ResourceList, _ metav1.DeletionPropagation,
) (*helmkube.Result, []error) {
	resources, err := h.withEarlierRevisions(resources)
	if err == nil {
		err = errors.Join(h.deleteErr, h.deleteAll(resources))
	}
	if err != nil {
		h.deleteErr = err
		return nil, []error{err}
	}
	return &helmkube.Result{Deleted: resources}, nil
}

// withEarlierRevisions adds the objects of the deployed revision, and of those that have failed since.
func (h *helmClient) withEarlierRevisions(resources helmkube.ResourceList) (helmkube.ResourceList, error) {
	history := h.observed.History
	for _, revision := range history {
		if revision.Info.Status != helm.StatusDeployed && !slices.Contains(history.sinceDeployed(), revision) {
			continue
		}
		earlier, err := h.Build(strings.NewReader(revision.Manifest), false)
		if err != nil {
			return nil, err
		}
		resources = append(resources, earlier.Filter(func(resource *cliresource.Info) bool {
			declared, _ := resource.Object.(*unstructured.Unstructured)
			return !hasSame(resources, resource) && (declared == nil || !ownership.HasKeepPolicy(declared))
		})...)
	}
	return resources, nil
}

// deleteAll deletes the objects that leave the release, in an uninstall or an upgrade, unless they must be kept.
// Custom resources go first, while their controller can still let them go, and CRDs last.
func (h *helmClient) deleteAll(resources helmkube.ResourceList) error {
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

// deleteUnlessKept lets ownership.Deletion decide. It keeps what may hold data, and what belongs to another owner.
func (h *helmClient) deleteUnlessKept(object *unstructured.Unstructured) (deleted bool, err error) {
	live, err := h.api.Get(h.ctx, object)
	// Like Helm, it does not warn of what the chart asks to keep.
	if live == nil || ownership.HasKeepPolicy(live) {
		return false, err
	}
	deletion := ownership.Deletion{Live: live, Claim: ownership.Made, InKarmada: h.api.Catalog.IsKarmada()}
	if holder := h.release.holder(live); holder != "" {
		deletion.Claim, deletion.Holder = ownership.Foreign, holder
	}
	if crds.Is(live) {
		deletion.Usage = crds.UsageOf(h.ctx, h.api.Client, live)
	}
	if deletion.ReasonToKeep() != "" {
		warning := deletion.KeptWarning()
		warning.Text = chart.Redact(warning.Text, h.observed.secret)
		converge.Warn(h.ctx, warning)
		return false, nil
	}
	err = retryOnWebhookFailure(h.ctx, func() error { return deletion.Delete(h.ctx, h.api) })
	return err == nil, err
}

func (h *helmClient) awaitGone(objects []*unstructured.Unstructured) error {
	return converge.Await(h.ctx, h.release.WaitLimit, func(ctx context.Context) error {
		for len(objects) > 0 {
			live, err := h.api.Get(ctx, objects[0])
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
