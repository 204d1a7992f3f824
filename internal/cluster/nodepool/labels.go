package nodepool

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// PoolLabel holds the name of a node's pool.
const PoolLabel = "slipway/pool"

// CheckLabelKey also refuses the labels that the kubelet or Slipway would set back.
func CheckLabelKey(key string) error {
	if slices.Contains([]string{PoolLabel, corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}, key) {
		return fmt.Errorf("the label %s is set automatically", key)
	}
	if reasons := validation.IsQualifiedName(key); len(reasons) > 0 {
		return fmt.Errorf("%q: %s", key, strings.Join(reasons, "; "))
	}
	return nil
}

// ParseTaint reads key=value:Effect or key:Effect, as kubectl does.
func ParseTaint(text string) (corev1.Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	reasons := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...)
	switch {
	case !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect):
		return taint, fmt.Errorf("%q does not end in :NoSchedule, :PreferNoSchedule or :NoExecute", text)
	case len(reasons) > 0:
		return taint, fmt.Errorf("%q: %s", text, strings.Join(reasons, "; "))
	case strings.HasPrefix(key, "node.kubernetes.io/"):
		return taint, fmt.Errorf("%q: taints under node.kubernetes.io/ are set and removed by Kubernetes", text)
	}
	return taint, nil
}
