package health

import (
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

func TestSkew(t *testing.T) {
	kubelet := func(version string) []corev1.Node {
		node := readyNode("h4")
		node.Status.NodeInfo.KubeletVersion = version
		return []corev1.Node{node}
	}
	// The registry's address looks like a version.
	runs := func(name, node, tag string) []corev1.Pod {
		container := corev1.Container{Name: name, Image: "192.0.2.1:5000/" + name + ":" + tag}
		return []corev1.Pod{{Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}}}}
	}
	for _, c := range []struct {
		name, answering string
		nodes           []corev1.Node
		pods            []corev1.Pod
		want            []string
	}{
		{"one version is no skew", "1.22.4", kubelet("v1.22.4"), runs("kube-apiserver", "h1", "v1.22.4"), nil},
		{"a vendor's suffix and a newer patch are no skew", "1.22.4", kubelet("v1.22.9-eks-1a2b"), nil, nil},
		{
			"a newer kubelet is a problem though it is Ready", "1.22.4", kubelet("v1.23.6"), nil,
			[]string{"h4: kubelet is v1.23.6, newer than kube-apiserver v1.22.4"},
		},
		{
			"the oldest API server counts, whichever answers", "1.23.6",
			kubelet("v1.23.6"), runs("kube-apiserver", "h2", "v1.22.4"),
			[]string{"h4: kubelet is v1.23.6, newer than kube-apiserver v1.22.4"},
		},
		{
			"kube-proxy is judged too", "1.22.4", nil, runs("kube-proxy", "h4", "v1.23.6"),
			[]string{"h4: kube-proxy is v1.23.6, newer than kube-apiserver v1.22.4"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.DeepEqual(t, skewProblems(compat.MustParse(c.answering), c.nodes, c.pods), c.want)
		})
	}
}
