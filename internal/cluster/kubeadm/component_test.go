package kubeadm

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestEachCallerGetsItsOwnCopyOfAParsedPod(t *testing.T) {
	const manifest = "{metadata: {labels: {tier: control-plane}}, spec: {containers: [{name: a}]}}"
	for range 3 {
		pod, isPod := ParsePod(manifest)
		assert.Assert(t, isPod)
		assert.Equal(t, pod.Labels["tier"], "control-plane")
		delete(pod.Labels, "tier")
	}
}
