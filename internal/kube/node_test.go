package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func pinnedVolume(
	source corev1.PersistentVolumeSource, key string, operator corev1.NodeSelectorOperator, value string,
) corev1.PersistentVolume {
	return corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: source,
		ClaimRef:               &corev1.ObjectReference{Name: "db"},
		NodeAffinity: &corev1.VolumeNodeAffinity{
			Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
				{
					MatchExpressions: []corev1.NodeSelectorRequirement{
						{Key: key, Operator: operator, Values: []string{value}},
					},
				},
			}},
		},
	}}
}

func TestLocalVolumes(t *testing.T) {
	const in = corev1.NodeSelectorOpIn
	node := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   "h4",
			Labels: map[string]string{"disk": "a7", corev1.LabelTopologyZone: "east"},
		},
	}
	local, csi := corev1.PersistentVolumeSource{
		Local: &corev1.LocalVolumeSource{},
	}, corev1.PersistentVolumeSource{
		CSI: &corev1.CSIPersistentVolumeSource{},
	}
	unclaimed, anywhere := pinnedVolume(local, corev1.LabelHostname, in, "h4"), pinnedVolume(csi, "", in, "")
	unclaimed.Spec.ClaimRef, anywhere.Spec.NodeAffinity = nil, nil

	for _, c := range []struct {
		name   string
		volume corev1.PersistentVolume
		held   bool
	}{
		{"a local volume on the node is held", pinnedVolume(local, corev1.LabelHostname, in, "h4"), true},
		{"so is one pinned by another of its labels", pinnedVolume(local, "disk", in, "a7"), true},
		{
			"so is a CSI volume pinned by the driver's own key",
			pinnedVolume(csi, "topology.topolvm.io/node", in, "h4"), true,
		},
		{"a volume on another node is not", pinnedVolume(local, corev1.LabelHostname, in, "h5"), false},
		{
			"nor one that avoids the node",
			pinnedVolume(local, corev1.LabelHostname, corev1.NodeSelectorOpNotIn, "h4"), false,
		},
		{"nor a network disk in its zone", pinnedVolume(csi, corev1.LabelTopologyZone, in, "east"), false},
		{"nor one that nobody has claimed", unclaimed, false},
		{"nor one with no affinity", anywhere, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := LocalVolumes([]corev1.PersistentVolume{c.volume}, node); (len(got) == 1) != c.held {
				t.Errorf("got %q", got)
			}
		})
	}
}
