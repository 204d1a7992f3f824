package release

import (
	"context"
	"io"

	"helm.sh/helm/v3/pkg/action"
	helmkube "helm.sh/helm/v3/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// configure gives the context to our waits and not to Helm, which on a cancellation would go on working behind our back.
func (r *Release) configure(ctx context.Context, o Observed) *action.Configuration {
	getter := connection{o.Client.Config, memory.NewMemCacheClient(o.Client.Discovery())}
	client := helmkube.New(getter)
	client.Namespace = r.Namespace
	return &action.Configuration{
		RESTClientGetter: getter,
		Releases:         records(o.Client, r.Namespace),
		KubeClient:       &hands{Client: client, ctx: ctx, release: r, seen: o},
		Log:              func(string, ...any) {},
		HookOutputFunc:   func(_, _, _ string) io.Writer { return io.Discard },
	}
}

func (r *Release) install(ctx context.Context, o Observed) error {
	opened, err := o.Candidate.chart.Open()
	if err != nil {
		return err
	}
	config := r.configure(ctx, o)
	config.Releases.MaxHistory = r.MaxHistory
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace, install.Labels = r.Name, r.Namespace, r.labels(o.History.next())
	install.Wait, install.Timeout, install.DisableHooks = r.Wait, r.WaitLimit, !r.Hooks
	// Our own check has judged who owns what. Helm passes over the CRDs that it finds, and makes whatever else a crds folder has.
	install.Replace, install.TakeOwnership, install.SkipCRDs = true, true, r.SkipCRDs ||
		len(crds.Among(o.Candidate.Bundled)) == len(o.Candidate.Bundled)
	install.PostRenderer = r.postRenderer(o.Candidate)
	_, err = install.Run(opened, runtime.DeepCopyJSON(o.Candidate.values))
	return err
}

func (r *Release) upgrade(ctx context.Context, o Observed) error {
	opened, err := o.Candidate.chart.Open()
	if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(r.configure(ctx, o))
	upgrade.Namespace, upgrade.Labels, upgrade.MaxHistory = r.Namespace, r.labels(o.History.next()), r.MaxHistory
	upgrade.Wait, upgrade.Timeout, upgrade.DisableHooks = r.Wait, r.WaitLimit, !r.Hooks
	upgrade.ResetValues, upgrade.TakeOwnership, upgrade.PostRenderer = true, true, r.postRenderer(o.Candidate)
	_, err = upgrade.Run(r.Name, opened, runtime.DeepCopyJSON(o.Candidate.values))
	return err
}

func (r *Release) uninstall(ctx context.Context, o Observed) error {
	config := r.configure(ctx, o)
	uninstall := action.NewUninstall(config)
	uninstall.Timeout, uninstall.DisableHooks, uninstall.DeletionPropagation = r.WaitLimit, !r.Hooks, "background"
	_, err := uninstall.Run(r.Name)
	// Helm says only that it failed.
	if cause := config.KubeClient.(*hands).undeleted; cause != nil {
		return cause
	}
	return err
}

// createNamespace marks it as the release's if the chart has it too, so that Helm takes it on.
func (r *Release) createNamespace(ctx context.Context, client *kube.Client, c *Candidate) error {
	namespace := corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}}
	for _, object := range c.Objects {
		if kube.Is(object, "", "Namespace") && object.GetName() == r.Namespace {
			namespace = kube.As[corev1.Namespace](r.stamp(object.DeepCopy()).Object)
		}
	}
	if _, err := client.CoreV1().
		Namespaces().
		Create(ctx, &namespace, metav1.CreateOptions{FieldManager: kube.FieldManager}); !apierrors.IsAlreadyExists(
		err,
	) {
		return err
	}
	return nil
}
