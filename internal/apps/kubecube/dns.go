package kubecube

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// DNS is how the pivot's console finds Services. What is empty is as upstream's chart has it written out.
type DNS struct {
	// Service is in kube-system.
	Service string `json:"service,omitempty"`
	Domain  string `json:"domain,omitempty"`
}

func (d DNS) service() string { return cmp.Or(d.Service, "kube-dns") }

func dnsIn(values chart.Values) DNS { return ownValue[DNS](values, "dns") }

// rewriteNginxConfig puts the cluster's own names into the console's nginx.conf.
// nginx finds its resolver by the pod's search path, so that needs no domain. The names that it then asks for do.
func (d DNS) rewriteNginxConfig(configMap *unstructured.Unstructured) error {
	text, found, err := unstructured.NestedString(configMap.Object, "data", "nginx.conf")
	if !found {
		return err
	}
	text = strings.NewReplacer(
		"kube-dns.kube-system.svc.cluster.local", d.service()+".kube-system.svc",
		".svc.cluster.local", ".svc."+cmp.Or(d.Domain, "cluster.local"),
	).Replace(text)
	return unstructured.SetNestedField(configMap.Object, text, "data", "nginx.conf")
}
