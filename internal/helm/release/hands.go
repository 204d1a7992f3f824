package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	helm "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	cliresource "k8s.io/cli-runtime/pkg/resource"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// webhookLimit is how long a webhook may take to listen.
const webhookLimit = 2 * time.Minute

// hands is the client through which Helm touches the cluster: Helm's own, but for how it waits, retries and deletes.
type hands struct {
	*helmkube.Client
	ctx     context.Context
	release *Release
	seen    Observed
	// undeleted says why a deletion failed.
	undeleted error
}

func objectsOf(resources helmkube.ResourceList) (objects []*unstructured.Unstructured) {
	for _, resource := range resources {
		objects = append(objects, kube.Named(resource.Mapping.GroupVersionKind, resource.Namespace, resource.Name))
	}
	return objects
}

func (h *hands) catalog() kube.Catalog {
	if h.seen.Candidate != nil && h.seen.Candidate.Catalog.Kinds != nil {
		return h.seen.Candidate.Catalog
	}
	return h.seen.Catalog
}

// Build passes over what an earlier revision had of an API that is gone. Helm could otherwise neither upgrade nor uninstall it.
// It validates only what is new, and our check has refused any such API there.
func (h *hands) Build(manifest io.Reader, validate bool) (helmkube.ResourceList, error) {
	text, err := io.ReadAll(manifest)
	if err != nil {
		return nil, err
	}
	resources, err := h.Client.Build(bytes.NewReader(text), validate)
	if err == nil || validate {
		return resources, err
	}
	err = utilerrors.FilterOut(
		err,
		func(err error) bool { return strings.Contains(err.Error(), "no matches for kind") },
	)
	if err == nil {
		err = h.checkGone(text, resources)
	}
	h.undeleted = errors.Join(h.undeleted, err)
	return resources, err
}

// checkGone confirms that the kinds which Helm did not find are not served. Helm says the same when a discovery fails.
func (h *hands) checkGone(manifest []byte, found helmkube.ResourceList) error {
	objects, err := kube.Objects(manifest)
	if err != nil {
		return err
	}
	catalog, err := h.seen.Client.Discover()
	if err != nil {
		return err
	}
	for _, object := range objects {
		known := slices.ContainsFunc(found, func(resource *cliresource.Info) bool {
			return resource.Mapping.GroupVersionKind == object.GroupVersionKind()
		})
		if !known && (catalog.Serves(object) || catalog.CheckDiscovered(object) != nil) {
			return fmt.Errorf(
				"%s cannot be read: the discovery of %s failed",
				kube.Title(object),
				object.GetAPIVersion(),
			)
		}
	}
	return nil
}

// Wait implements helmkube.Interface.
func (h *hands) Wait(resources helmkube.ResourceList, _ time.Duration) error {
	return h.release.waiter.Await(h.ctx, h.seen.Client, h.catalog(), objectsOf(resources), false)
}

// WatchUntilReady is Helm's wait for a hook.
func (h *hands) WatchUntilReady(resources helmkube.ResourceList, _ time.Duration) error {
	running := slices.DeleteFunc(
		objectsOf(resources),
		func(o *unstructured.Unstructured) bool { return !kube.Is(o, "batch", "Job") && !kube.Is(o, "", "Pod") },
	)
	return h.release.waiter.Await(h.ctx, h.seen.Client, h.catalog(), running, true)
}

// despiteWebhooks tries again while a webhook does not answer, as when the same chart is just starting it.
func despiteWebhooks(ctx context.Context, write func() error) error {
	var last error
	err := converge.Await(ctx, webhookLimit, func(context.Context) error {
		if last = write(); last != nil && strings.Contains(last.Error(), "failed calling webhook") {
			return last
		}
		return nil
	})
	if err != nil {
		return err
	}
	return last
}

// pristine returns a function that undoes what Helm does to the objects as it writes them.
func pristine(resources helmkube.ResourceList) (restore func()) {
	originals := make([]runtime.Object, len(resources))
	for i, resource := range resources {
		originals[i] = resource.Object.DeepCopyObject()
	}
	return func() {
		for i, resource := range resources {
			resource.Object, resource.ResourceVersion = originals[i].DeepCopyObject(), ""
		}
	}
}

// outlastWait keeps a hook's Job from being cleaned up before its result has been seen.
func outlastWait(object runtime.Object) {
	const field, shortest = "ttlSecondsAfterFinished", 60
	if job, ok := object.(*unstructured.Unstructured); ok && job.GetAnnotations()[helm.HookAnnotation] != "" {
		if seconds, set, _ := unstructured.NestedInt64(job.Object, "spec", field); set && seconds < shortest {
			_ = unstructured.SetNestedField(job.Object, int64(shortest), "spec", field) // It has just been read.
		}
	}
}

// Create implements helmkube.Interface.
func (h *hands) Create(resources helmkube.ResourceList) (*helmkube.Result, error) {
	for _, resource := range resources {
		outlastWait(resource.Object)
	}
	pending := resources
	return &helmkube.Result{Created: resources}, despiteWebhooks(h.ctx, func() error {
		_, err := h.Client.Create(pending)
		pending = pending.Filter(func(resource *cliresource.Info) bool { return resource.ResourceVersion == "" })
		return err
	})
}

// UpdateThreeWayMerge is Helm's Update for an install that finds some of its objects.
func (h *hands) UpdateThreeWayMerge(original, target helmkube.ResourceList, force bool) (*helmkube.Result, error) {
	return h.Update(original, target, force)
}

// Update also undoes the revisions that have failed. Helm patches from the last one that was deployed,
// and so would leave in place the very field or object that broke the next.
func (h *hands) Update(original, target helmkube.ResourceList, force bool) (*helmkube.Result, error) {
	if err := h.keepAutoscaledReplicas(original, target); err != nil {
		return &helmkube.Result{}, err
	}
	restore := pristine(target)
	var bases []helmkube.ResourceList
	for _, revision := range h.seen.History.unsettled() {
		if failed, err := h.Build(strings.NewReader(revision.Manifest), false); err == nil {
			bases = append(bases, failed)
		}
	}
	result := &helmkube.Result{}
	var dropped helmkube.ResourceList
	for _, base := range append(bases, original) {
		dropped = append(dropped, base.Filter(func(resource *cliresource.Info) bool {
			return !hasTwin(target, resource) && !hasTwin(dropped, resource)
		})...)
		staying := baseline(base, target)
		err := despiteWebhooks(h.ctx, func() (err error) {
			restore()
			result, err = h.Client.Update(staying, target, force)
			return err
		})
		if err != nil {
			return result, err
		}
	}
	return result, h.remove(dropped)
}

// baseline is what Helm patches each target from. It holds nothing to delete, which is for remove to do.
// What no revision had starts from nothing: Helm would start from the live object, and strip all that the server has set.
func baseline(base, target helmkube.ResourceList) (staying helmkube.ResourceList) {
	for _, resource := range target {
		from := *resource
		from.Object = kube.Named(resource.Mapping.GroupVersionKind, resource.Namespace, resource.Name)
		// Helm lists an object that it adopts as its own earlier self.
		if twin := twinOf(base, resource); twin != nil && twin != resource {
			from.Object = twin.Object
		}
		staying = append(staying, &from)
	}
	return staying
}

func twinOf(resources helmkube.ResourceList, resource *cliresource.Info) *cliresource.Info {
	for _, other := range resources {
		if other.Name == resource.Name && other.Namespace == resource.Namespace &&
			other.Mapping.GroupVersionKind.GroupKind() == resource.Mapping.GroupVersionKind.GroupKind() {
			return other
		}
	}
	return nil
}

func hasTwin(resources helmkube.ResourceList, resource *cliresource.Info) bool {
	return twinOf(resources, resource) != nil
}

// DeleteWithPropagationPolicy is Helm's uninstall. Hooks are deleted by another method.
func (h *hands) DeleteWithPropagationPolicy(
	resources helmkube.ResourceList,
	_ metav1.DeletionPropagation,
) (*helmkube.Result, []error) {
	for _, revision := range h.seen.History {
		if status := revision.Info.Status; status == helm.StatusDeployed ||
			slices.Contains(h.seen.History.unsettled(), revision) {
			earlier, err := h.Build(strings.NewReader(revision.Manifest), false)
			if err != nil {
				h.undeleted = err
				return nil, []error{err}
			}
			resources = append(resources, earlier.Filter(func(resource *cliresource.Info) bool {
				declared, _ := resource.Object.(*unstructured.Unstructured)
				return !hasTwin(resources, resource) && (declared == nil || !kube.HasKeepPolicy(declared))
			})...)
		}
	}
	if h.undeleted = errors.Join(h.undeleted, h.remove(resources)); h.undeleted != nil {
		return nil, []error{h.undeleted}
	}
	return &helmkube.Result{Deleted: resources}, nil
}
