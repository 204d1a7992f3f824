package kube

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARolloutIsJudgedOnTheNodesThatAreUp(t *testing.T) {
	node := func(name string, status corev1.ConditionStatus) corev1.Node {
		conditions := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: conditions}}
	}
	nodes := []corev1.Node{
		node("h1", corev1.ConditionTrue),
		node("h2", corev1.ConditionTrue),
		node("dead", corev1.ConditionUnknown),
	}
	pod := func(node, template string, ready corev1.ConditionStatus) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:   template + "-on-" + node,
				Labels: map[string]string{"template": template},
			},
			Spec:   corev1.PodSpec{NodeName: node},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		}
	}
	const yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	for name, c := range map[string]struct {
		kind       string
		pods       []corev1.Pod
		next, want string
	}{
		"new pods that crash": {
			"Deployment", []corev1.Pod{pod("h1", "new", no), pod("h2", "new", no)}, "",
			"Deployment x has 0 of 2 pods ready on the nodes that are up",
		},
		"no pod but on the dead node": {
			"Deployment", []corev1.Pod{pod("dead", "new", yes)}, "",
			"Deployment x has 0 of 1 pods ready on the nodes that are up",
		},
		"an old pod on the dead node": {
			"Deployment", []corev1.Pod{pod("h1", "new", yes), pod("dead", "old", no)}, "", "<nil>",
		},
		"a node without its pod": {
			"DaemonSet", []corev1.Pod{pod("h1", "old", yes)}, "",
			"DaemonSet x has 1 of 2 pods ready on the nodes that are up",
		},
		"a stalled rollout": {
			"DaemonSet", []corev1.Pod{pod("h1", "new", yes), pod("h2", "old", yes), pod("dead", "old", no)},
			"old-on-h2", "DaemonSet x still has the old pod old-on-h2",
		},
		"a bad first pod, which must stay the only one": {
			"DaemonSet", []corev1.Pod{pod("h1", "new", no), pod("h2", "old", yes)}, "",
			"DaemonSet x has 1 of 2 pods ready on the nodes that are up",
		},
	} {
		t.Run(name, func(t *testing.T) {
			outdated, err := checkPods(Object{Kind: c.kind, Name: "x"}, revision{label: "template", value: "new"},
				c.pods, nodes)
			next := ""
			if outdated != nil {
				next = outdated.Name
			}
			assert.Equal(t, next, c.next)
			assert.Equal(t, fmt.Sprint(err), c.want)
		})
	}
}
