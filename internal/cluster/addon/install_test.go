package addon

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestAStalledRolloutGivesItsPodCounts(t *testing.T) {
	server := kubetest.Start(t, `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
status: {desiredNumberScheduled: 5, updatedNumberScheduled: 1, numberAvailable: 4}`, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec: {replicas: 3}
status: {updatedReplicas: 1, availableReplicas: 2}`)
	installer := Installer{Client: server.API().Client}
	for workload, want := range map[kube.Object]string{
		{Kind: "DaemonSet", Name: "kube-proxy"}: "\nDaemonSet kube-proxy has 1 of 5 pods up to date, and 4 available",
		{Kind: "Deployment", Name: "coredns"}:   "\nDeployment coredns has 1 of 3 pods up to date, and 2 available",
		{Kind: "Deployment", Name: "deleted"}:   "",
	} {
		assert.Equal(t, installer.countPods(t.Context(), workload), want)
	}
}
