package release

import (
	"context"
	"io"

	"helm.sh/helm/v3/pkg/action"
	helmkube "helm.sh/helm/v3/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// Helm would go by the program's file name, which has the provider's version in it.
func init() { helmkube.ManagedFieldsManager = kube.FieldManager }

// connection gives Helm our way into the cluster.
type connection struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
}

func (c connection) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

func (c connection) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.discovery, nil
}

func (c connection) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(c.discovery), nil
}

func (connection) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(api.Config{}, &clientcmd.ConfigOverrides{})
}

// newHelmClient sets Helm up. The context goes to our waits and not to Helm,
// which would go on working after a cancellation.
func (r *Release) newHelmClient(ctx context.Context, o Observed) *helmClient {
	getter := connection{o.Client.Config, memory.NewMemCacheClient(o.Client.CurrentDiscovery())}
	h := &helmClient{Client: helmkube.New(getter), ctx: ctx, release: r, observed: o, api: o.API}
	h.discovery = getter.discovery
	h.Namespace = r.Namespace
	if o.Candidate != nil && o.Candidate.Catalog.Kinds != nil {
		h.api.Catalog = o.Candidate.Catalog
	}
	h.config = &action.Configuration{
		RESTClientGetter: getter,
		Releases:         records(o.Client, r.Namespace),
		KubeClient:       h,
		Log:              func(string, ...any) {},
		HookOutputFunc:   func(_, _, _ string) io.Writer { return io.Discard },
	}
	return h
}

func (h *helmClient) install() error {
	r, o := h.release, h.observed
	opened, err := o.Candidate.chart.Open()
	if err != nil {
		return err
	}
	h.config.Releases.MaxHistory = r.MaxHistory
	install := action.NewInstall(h.config)
	install.ReleaseName = r.Name
	install.Namespace = r.Namespace
	install.Labels = r.labels(o.History.NextRevision())
	install.Wait = r.Wait
	install.Timeout = r.WaitLimit
	install.DisableHooks = !r.Hooks
	// Release.check has already refused the objects that belong to others.
	install.Replace = true
	install.TakeOwnership = true
	// Helm passes over the CRDs that it finds, and makes whatever else a crds folder has.
	install.SkipCRDs = r.SkipCRDs || len(crds.Among(o.Candidate.Bundled)) == len(o.Candidate.Bundled)
	install.PostRenderer = h.postRenderer()
	_, err = install.Run(opened, runtime.DeepCopyJSON(o.Candidate.values))
	return err
}

func (h *helmClient) upgrade() error {
	r, o := h.release, h.observed
	opened, err := o.Candidate.chart.Open()
	if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(h.config)
	upgrade.Namespace = r.Namespace
	upgrade.Labels = r.labels(o.History.NextRevision())
	upgrade.MaxHistory = r.MaxHistory
	upgrade.Wait = r.Wait
	upgrade.Timeout = r.WaitLimit
	upgrade.DisableHooks = !r.Hooks
	upgrade.ResetValues = true
	upgrade.TakeOwnership = true
	upgrade.PostRenderer = h.postRenderer()
	_, err = upgrade.Run(r.Name, opened, runtime.DeepCopyJSON(o.Candidate.values))
	return err
}

// createNamespace makes the release's namespace. If the chart has it too, it is marked so that Helm takes it on.
func (r *Release) createNamespace(ctx context.Context, client *kube.Client, c *Candidate) error {
	namespace := corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}}
	for _, object := range c.Objects {
		if kube.Is(object, "", "Namespace") && object.GetName() == r.Namespace {
			namespace = kube.As[corev1.Namespace](r.markOwned(object.DeepCopy()).Object)
		}
	}
	return apply.Namespace(ctx, client, namespace)
}
