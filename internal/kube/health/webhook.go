package health

import (
	"cmp"
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// webhook is a validating or mutating one whose failure rejects the request.
type webhook struct {
	name          string
	configuration kube.Object
	// service is zero for a webhook that is called by URL.
	service             types.NamespacedName
	rules               []admissionv1.RuleWithOperations
	namespaces, objects *metav1.LabelSelector
}

// listWebhooks leaves out those that are never called, and those whose failure is ignored.
func (r *Reader) listWebhooks(ctx context.Context) (webhooks []webhook, err error) {
	type (
		mutatingConfiguration   = admissionv1.MutatingWebhookConfiguration
		validatingConfiguration = admissionv1.ValidatingWebhookConfiguration
	)
	var mutating []mutatingConfiguration
	var validating []validatingConfiguration
	var mutatingErr, validatingErr error
	api, all := r.client.AdmissionregistrationV1(), metav1.ListOptions{}
	together(
		func() {
			mutating, mutatingErr = kube.List[mutatingConfiguration](ctx, api.MutatingWebhookConfigurations().List, all)
		},
		func() {
			page := api.ValidatingWebhookConfigurations().List
			validating, validatingErr = kube.List[validatingConfiguration](ctx, page, all)
		},
	)
	add := func(w webhook, policy *admissionv1.FailurePolicyType, service *admissionv1.ServiceReference) {
		if service != nil {
			w.service = types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
		}
		if len(w.rules) > 0 && (policy == nil || *policy == admissionv1.Fail) {
			webhooks = append(webhooks, w)
		}
	}
	for _, c := range mutating {
		configuration := kube.Object{Kind: "MutatingWebhookConfiguration", Name: c.Name}
		for _, w := range c.Webhooks {
			add(webhook{
				name: w.Name, configuration: configuration,
				rules: w.Rules, namespaces: w.NamespaceSelector, objects: w.ObjectSelector,
			}, w.FailurePolicy, w.ClientConfig.Service)
		}
	}
	for _, c := range validating {
		configuration := kube.Object{Kind: "ValidatingWebhookConfiguration", Name: c.Name}
		for _, w := range c.Webhooks {
			add(webhook{
				name: w.Name, configuration: configuration,
				rules: w.Rules, namespaces: w.NamespaceSelector, objects: w.ObjectSelector,
			}, w.FailurePolicy, w.ClientConfig.Service)
		}
	}
	return webhooks, cmp.Or(mutatingErr, validatingErr)
}

// guards reports whether a rule of the webhook covers the operation on the resource.
func (w webhook) guards(operation admissionv1.OperationType, group, resource string) bool {
	return slices.ContainsFunc(w.rules, func(rule admissionv1.RuleWithOperations) bool {
		namespaced := rule.Scope == nil || *rule.Scope != admissionv1.ClusterScope
		return namespaced && covers(rule.Operations, operation) && covers(rule.APIGroups, group) &&
			(covers(rule.Resources, resource) || slices.Contains(rule.Resources, "*/*"))
	})
}

func covers[Name ~string](list []Name, name Name) bool {
	return slices.Contains(list, name) || slices.Contains(list, "*")
}

// guardedUpdate returns a resource whose updates the webhook guards. Its version is empty if the rule names none.
func (w webhook) guardedUpdate() (resource schema.GroupVersionResource, found bool) {
	isName := func(name string) bool { return !strings.ContainsAny(name, "*/") }
	for _, rule := range w.rules {
		group := slices.IndexFunc(rule.APIGroups, isName)
		plural := slices.IndexFunc(rule.Resources, isName)
		if !covers(rule.Operations, admissionv1.Update) || group < 0 || plural < 0 {
			continue
		}
		resource = schema.GroupVersionResource{Group: rule.APIGroups[group], Resource: rule.Resources[plural]}
		if version := slices.IndexFunc(rule.APIVersions, isName); version >= 0 {
			resource.Version = rule.APIVersions[version]
		}
		return resource, true
	}
	// A rule with wildcards covers ConfigMaps, or else says too little.
	resource = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	return resource, w.guards(admissionv1.Update, "", resource.Resource)
}
