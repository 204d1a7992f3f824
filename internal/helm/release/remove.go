package release

import (
	"context"
	"fmt"
	"strings"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// remove deletes objects that leave the release, but none that would take data along.
// Custom resources go first, while their controller can still let them go, and CRDs last.
func (h *hands) remove(resources helmkube.ResourceList) error {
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

func (h *hands) deleteUnlessKept(object *unstructured.Unstructured) (deleted bool, err error) {
	client, r := h.seen.Client, h.release
	live, err := client.Live(h.ctx, h.catalog(), object)
	if live == nil || kube.HasKeepPolicy(live) {
		return false, err
	}
	deletion := kube.Deletion{
		Live:      live,
		Claim:     kube.ClaimMade,
		Holder:    r.holder(live),
		InKarmada: h.catalog().IsKarmada(),
	}
	if deletion.Holder != "" {
		deletion.Claim = kube.ClaimForeign
	}
	if crds.Is(live) {
		deletion.Usage = crds.UsageOf(h.ctx, client, live)
	}
	if why := deletion.ReasonToKeep(); why != "" {
		r.kept = append(r.kept, kube.KeptWarning(live, why))
		return false, nil
	}
	err = despiteWebhooks(h.ctx, func() error { return client.DeleteLive(h.ctx, h.catalog(), live) })
	return err == nil, err
}

func (h *hands) awaitGone(objects []*unstructured.Unstructured) error {
	return converge.Await(h.ctx, h.release.WaitLimit, func(ctx context.Context) error {
		for len(objects) > 0 {
			live, err := h.seen.Client.Live(ctx, h.catalog(), objects[0])
			if err != nil {
				return err
			}
			if live != nil {
				return fmt.Errorf(
					"%s is still there (finalizers: %s)",
					kube.Title(live),
					strings.Join(live.GetFinalizers(), ", "),
				)
			}
			objects = objects[1:]
		}
		return nil
	})
}
