package release

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func nodePorts(object *unstructured.Unstructured) []int32 {
	if !kube.Is(object, "", "Service") {
		return nil
	}
	return nodePortsOf(kube.As[corev1.Service](object.Object))
}

func nodePortsOf(service corev1.Service) (ports []int32) {
	healthCheck := corev1.ServicePort{NodePort: service.Spec.HealthCheckNodePort}
	for _, port := range append(slices.Clone(service.Spec.Ports), healthCheck) {
		if port.NodePort != 0 {
			ports = append(ports, port.NodePort)
		}
	}
	return ports
}

// checkNodePorts refuses a NodePort that another Service holds.
// The release's own Services count too, since Helm makes new ones before it deletes old ones.
func checkNodePorts(c *Candidate) (refusals []converge.Finding) {
	holders := map[int32]string{}
	for _, service := range c.Services {
		for _, port := range nodePortsOf(service) {
			holders[port] = "Service " + service.Namespace + "/" + service.Name
		}
	}
	for _, object := range c.all() {
		for _, port := range nodePorts(object) {
			if holder := holders[port]; holder != "" && holder != kube.Title(object) {
				refusal := refuse(object, "choose another port", "needs the NodePort %d, which %s holds", port, holder)
				refusals = append(refusals, refusal)
			} else {
				holders[port] = kube.Title(object)
			}
		}
	}
	return refusals
}

// podSpec is that of an object's pods. It is empty for an object that makes none.
func podSpec(object *unstructured.Unstructured) corev1.PodSpec {
	at := []string{"spec", "template", "spec"}
	switch {
	case kube.Is(object, "", "Pod"):
		at = []string{"spec"}
	case kube.Is(object, "batch", "CronJob"):
		at = append([]string{"spec", "jobTemplate"}, at...)
	case !kube.RunsPods(object):
		return corev1.PodSpec{}
	}
	fields, _, _ := unstructured.NestedMap(object.Object, at...)
	return kube.As[corev1.PodSpec](fields)
}

type hostPort struct {
	number   int32
	protocol corev1.Protocol
	address  string
}

func (p hostPort) clashes(other hostPort) bool {
	anywhere := func(address string) bool { return address == "" || address == "0.0.0.0" }
	return p.number == other.number && p.protocol == other.protocol &&
		(anywhere(p.address) || anywhere(other.address) || p.address == other.address)
}

func hostPorts(spec corev1.PodSpec) (ports []hostPort) {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, port := range container.Ports {
			if spec.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort != 0 {
				ports = append(ports, hostPort{port.HostPort, cmp.Or(port.Protocol, corev1.ProtocolTCP), port.HostIP})
			}
		}
	}
	return ports
}

// checkHostPorts refuses a host port that a program of the host holds, since the scheduler does not know of it.
// One that a pod holds is refused only if no other node is left, or if the pods must run on each node.
func checkHostPorts(c *Candidate) (refusals []converge.Finding) {
	var held []hostPort
	for _, previous := range c.Previous {
		held = append(held, hostPorts(podSpec(previous))...)
	}
	for _, object := range c.all() {
		spec := podSpec(object)
		nodes := slices.DeleteFunc(slices.Clone(c.Nodes), func(node corev1.Node) bool { return !fits(spec, node) })
		for _, port := range hostPorts(spec) {
			if slices.Contains(held, port) {
				continue
			}
			byPods, byPrograms := c.holders(port, nodes)
			if object.GetKind() != "DaemonSet" && len(byPods) < len(nodes) {
				byPods = nil
			}
			if holders := slices.Concat(byPods, byPrograms); holders != nil {
				const next = "choose another port, or keep its pods off that node"
				refusal := refuse(object, next, "needs the host port %d, which %s", port.number, holders[0])
				refusals = append(refusals, refusal)
			}
		}
	}
	return refusals
}

// holders says which pods and which programs hold the port, at most one for each node.
func (s PreflightState) holders(port hostPort, nodes []corev1.Node) (pods, programs []string) {
	for _, node := range nodes {
		if i := slices.IndexFunc(s.Pods, func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == node.Name && slices.ContainsFunc(hostPorts(pod.Spec), port.clashes)
		}); i >= 0 {
			pod := s.Pods[i]
			pods = append(pods, fmt.Sprintf("the pod %s/%s holds on %s", pod.Namespace, pod.Name, node.Name))
			continue
		}
		for _, listener := range s.Listeners[node.Name] {
			if port.protocol == corev1.ProtocolTCP && listener.Port == int(port.number) {
				programs = append(programs, fmt.Sprintf("%s holds on %s", listener.Process, node.Name))
				break
			}
		}
	}
	return pods, programs
}

func fits(spec corev1.PodSpec, node corev1.Node) bool {
	if spec.NodeName != "" {
		return spec.NodeName == node.Name
	}
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec}).Match(&node)
	return selected && !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) }
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(spec.Tolerations, tolerates)
	})
}
