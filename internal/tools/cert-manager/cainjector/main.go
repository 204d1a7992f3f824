// Command cainjector runs cert-manager's controllers that put a CA into webhook configurations and APIServices.
package main

import (
	"errors"
	"log"

	"github.com/cert-manager/cert-manager/pkg/controller/cainjector"
	"github.com/cert-manager/cert-manager/pkg/util"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func main() {
	ctrl.SetLogger(klog.Background())
	scheme := runtime.NewScheme()
	if err := errors.Join(clientscheme.AddToScheme(scheme), apiregistration.AddToScheme(scheme)); err != nil {
		log.Fatal(err)
	}
	// The user agent makes the field manager cert-manager-cainjector, as it is upstream.
	config := util.RestConfigWithUserAgent(ctrl.GetConfigOrDie(), "cainjector")
	// Secrets are read from the API, as they are upstream.
	// A cache can lag behind the event of a new Secret, and the controllers do not try again when they find none.
	reads := client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}}
	manager, err := ctrl.NewManager(config, ctrl.Options{Scheme: scheme, Client: reads})
	if err != nil {
		log.Fatal(err)
	}
	ctx := ctrl.SetupSignalHandler()
	err = cainjector.RegisterAllInjectors(ctx, manager, cainjector.SetupOptions{
		EnabledReconcilersFor: map[string]bool{
			cainjector.MutatingWebhookConfigurationName:   true,
			cainjector.ValidatingWebhookConfigurationName: true,
			cainjector.APIServiceName:                     true,
		},
	})
	if err == nil {
		err = manager.Start(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}
