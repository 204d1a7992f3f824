package apply

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// dropTrialAllocations takes out of a Service the ports and addresses that only a dry run has given it.
// The API makes those up, and rejects them in a real write.
func dropTrialAllocations(answer *unstructured.Unstructured, known ...*unstructured.Unstructured) {
	spec, _ := answer.Object["spec"].(map[string]any)
	if !kube.Is(answer, "", "Service") {
		return
	}
	var ports []int64
	var addresses []string
	for _, object := range known {
		service := kube.As[corev1.Service](object.Object).Spec
		addresses = append(addresses, service.ClusterIP)
		ports = append(ports, int64(service.HealthCheckNodePort))
		for _, port := range service.Ports {
			ports = append(ports, int64(port.NodePort))
		}
	}
	dropPort := func(fields map[string]any, key string) {
		if port, _ := fields[key].(int64); !slices.Contains(ports, port) {
			delete(fields, key)
		}
	}
	dropPort(spec, "healthCheckNodePort")
	items, _ := spec["ports"].([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		dropPort(fields, "nodePort")
	}
	if address, _ := spec["clusterIP"].(string); !slices.Contains(addresses, address) {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
}

// followsServiceType recognises the removal of what a Service was given along with another type or traffic policy.
func (c *Change) followsServiceType(live *unstructured.Unstructured) bool {
	name := path.Base(c.Pointer)
	isDefault := name == "allocateLoadBalancerNodePorts" ||
		name == "externalTrafficPolicy" && c.old == string(corev1.ServiceExternalTrafficPolicyCluster)
	return kube.Is(live, "", "Service") && c.Operation == opRemove &&
		(isDefault || slices.Contains(allocatedFields, name))
}

// madeHeadless finds a Service that was made again without an address. No dry run does, since each keeps the old one.
func (c *comparison) madeHeadless() []Change {
	if !kube.Is(c.live, "", "Service") {
		return nil
	}
	wanted := kube.As[corev1.Service](c.declared.Object).Spec
	if kube.As[corev1.Service](c.live.Object).Spec.ClusterIP != corev1.ClusterIPNone ||
		wanted.ClusterIP != "" || len(wanted.ClusterIPs) > 0 {
		return nil
	}
	return []Change{{Field: "spec.clusterIP", Text: "is None, want an address", Immutable: true}}
}
