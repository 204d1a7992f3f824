package kube

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

func readyNode(name, kubelet string) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: kubelet},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
}

func notReadyNode(message string) corev1.Node {
	node := readyNode("h4", "v1.22.4")
	node.Status.Conditions[0].Status, node.Status.Conditions[0].Message = corev1.ConditionFalse, message
	return node
}

// readyPod comes from a registry whose address looks like a version.
func readyPod(name, node, tag string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: System, Name: name + "-" + node},
		Spec: corev1.PodSpec{
			NodeName:   node,
			Containers: []corev1.Container{{Name: name, Image: "192.0.2.1:5000/" + name + ":" + tag}},
		},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
}

func TestJudge(t *testing.T) {
	crashing := readyPod("coredns", "h4", "v1.8.4")
	crashing.Status.ContainerStatuses = []corev1.ContainerStatus{
		{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}},
	}
	terminating, evicted, finished := crashing, crashing, crashing
	terminating.DeletionTimestamp = &metav1.Time{}
	evicted.Status.Phase = corev1.PodFailed
	finished.Status.Phase = corev1.PodSucceeded

	type nodes = []corev1.Node
	type pods = []corev1.Pod
	for _, c := range []struct {
		name, answering string
		nodes           nodes
		pods            pods
		want            []string
	}{
		{
			"a healthy cluster has no problem",
			"1.22.4", nodes{readyNode("h4", "v1.22.4")}, pods{readyPod("kube-apiserver", "h1", "v1.22.4")}, nil,
		},
		{
			"a vendor's suffix and a newer patch are no skew",
			"1.22.4", nodes{readyNode("h4", "v1.22.9-eks-1a2b")}, nil, nil,
		},
		{
			"a newer kubelet is a problem though it is Ready", "1.22.4", nodes{readyNode("h4", "v1.23.6")}, nil,
			[]string{"h4: kubelet is v1.23.6, newer than kube-apiserver v1.22.4"},
		},
		{
			"the oldest API server counts, whichever answers", "1.23.6",
			nodes{readyNode("h4", "v1.23.6")}, pods{readyPod("kube-apiserver", "h2", "v1.22.4")},
			[]string{"h4: kubelet is v1.23.6, newer than kube-apiserver v1.22.4"},
		},
		{
			"kube-proxy is judged too", "1.22.4", nil, pods{readyPod("kube-proxy", "h4", "v1.23.6")},
			[]string{"h4: kube-proxy is v1.23.6, newer than kube-apiserver v1.22.4"},
		},
		{
			"a reason holds no running time, which would differ on each read", "1.22.4",
			nodes{notReadyNode("PLEG is not healthy: pleg was last seen active 3m2s ago")}, nil,
			[]string{"h4: is NotReady: PLEG is not healthy"},
		},
		{
			"a crashing pod is named",
			"1.22.4", nil, pods{crashing}, []string{"pod kube-system/coredns-h4: CrashLoopBackOff"},
		},
		{"pods that have ended or are leaving are not", "1.22.4", nil, pods{terminating, evicted, finished}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := Judge(compat.MustParse(c.answering), c.nodes, c.pods); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
