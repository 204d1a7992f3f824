package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/util/retry"
)

// NotReady gives the reason why a Node is not Ready, or is empty.
func NotReady(node corev1.Node) string {
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.Status == corev1.ConditionTrue {
			return ""
		}
		reason := strings.TrimSuffix(condition.Message, ".")
		switch {
		case strings.Contains(reason, "NetworkPluginNotReady") && !strings.HasPrefix(reason, "["):
			return NoNetwork
		case strings.Contains(reason, "PLEG is not healthy"):
			return "PLEG is not healthy" // The full message holds a running time.
		case reason != "":
			return reason
		}
	}
	return "its kubelet has not reported"
}

// NoNetwork is NotReady's reason for a node that lacks only a CNI.
const NoNetwork = "no pod network is configured"

// EditNode changes a Node, starting over when someone else changes it meanwhile.
func (c *Client) EditNode(ctx context.Context, name string, edit func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		before := node.DeepCopy()
		edit(node)
		if equality.Semantic.DeepEqual(before, node) {
			return nil
		}
		// A patch, since an update would drop fields that a newer cluster has and this client does not know.
		before.ResourceVersion = ""
		old, _ := json.Marshal(before)
		edited, _ := json.Marshal(node)
		patch, err := strategicpatch.CreateTwoWayMergePatch(old, edited, corev1.Node{})
		if err != nil {
			return err
		}
		_, err = c.CoreV1().Nodes().Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// LocalVolumes names the claimed volumes whose data is on the node alone.
func LocalVolumes(volumes []corev1.PersistentVolume, node corev1.Node) []string {
	var names []string
	for _, volume := range volumes {
		affinity := volume.Spec.NodeAffinity
		if volume.Spec.ClaimRef == nil || affinity == nil || affinity.Required == nil {
			continue
		}
		local := volume.Spec.Local != nil || volume.Spec.HostPath != nil
		pins := func(r corev1.NodeSelectorRequirement) bool {
			// A CSI driver's own topology key pins a volume too, when its value is the node's name.
			return r.Operator == corev1.NodeSelectorOpIn &&
				(slices.Contains(r.Values, node.Name) || local && slices.Contains(r.Values, node.Labels[r.Key]))
		}
		if slices.ContainsFunc(affinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
			return slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), pins)
		}) {
			names = append(names, volume.Name)
		}
	}
	return names
}
