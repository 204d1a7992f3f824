package kubecube

import (
	"context"
	"errors"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

// upstream stands in for KubeCube's chart: a warden, and a webhook that waits in a ConfigMap.
func upstream(context.Context) (*chart.Chart, error) {
	return chart.Embedded("", fstest.MapFS{
		"Chart.yaml": {Data: []byte("name: kubecube\nversion: 1.8.0")},
		"templates/warden.yaml": {Data: []byte(`{apiVersion: apps/v1, kind: Deployment,
  metadata: {namespace: kubecube-system, name: warden}, spec: {selector: {matchLabels: {app: warden}}}}`)},
		"templates/static.yaml": {Data: []byte(`{apiVersion: v1, kind: ConfigMap,
  metadata: {name: kubecube-static-resources}, data: {webhook: "` + webhook + `"}}`)},
	})
}

const webhook = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, " +
	"metadata: {name: warden}}"

func TestAMemberIsInstalledUpgradedAndRemovedInOrder(t *testing.T) {
	local, scope := apptest.Start(t, "member")
	pivotServer, pivot := apptest.Start(t, "pivot",
		"{apiVersion: v1, kind: Secret, metadata: {namespace: kubecube-system, name: kubecube-keys}, "+
			"data: {jwtSecret: and0and0}}")
	apptest.ServeBuiltIns(local)
	apptest.ServeBuiltIns(pivotServer)
	local.Serve(webhook)
	spec := Spec{
		Name: "edge", Endpoint: "https://192.0.2.4:6443", PivotEndpoint: "https://192.0.2.1:6443",
		Chart: upstream, WaitLimit: time.Second,
	}
	run := func(intent access.Intent) []string {
		scope.Intent = intent
		pivotServer.Put("{apiVersion: cluster.kubecube.io/v1, kind: Cluster, metadata: {name: edge}, " +
			"spec: {kubernetesAPIEndpoint: '" + spec.Endpoint + "'}, " +
			"status: {state: normal, lastHeartbeat: '" + time.Now().Format(time.RFC3339) + "'}}")
		return apptest.Apply(t, New(scope, &pivot, spec))
	}
	own := accountOf("pivot")
	assert.DeepEqual(t, run(access.Create), []string{
		"edge: write the account " + own, "edge: write the account warden-edge", "edge: update its Cluster",
		"kubecube-system/kubecube: install", "edge: write its webhook configurations",
	})
	spec.Origin = "another chart"
	assert.DeepEqual(t, run(access.Edit), []string{
		"edge: update its Cluster", "edge: delete its webhook configurations", "kubecube-system/kubecube: upgrade",
		"edge: write its webhook configurations",
	})
	assert.DeepEqual(t, run(access.Delete), []string{
		"edge: delete its Cluster", "edge: delete its webhook configurations", "kubecube-system/kubecube: uninstall",
		"edge: delete the account " + own, "edge: delete the account warden-edge",
	})
}

func TestASilentWardenIsDriftWithOneStep(t *testing.T) {
	system := New(access.Scope{Intent: access.Repair}, nil, Spec{Name: "edge"})
	plan := planHeartbeat(input{system, Observed{noHeartbeat: errors.New("silent")}})
	assert.DeepEqual(t, kubetest.FindingKinds(plan), []converge.FindingKind{FindingNoHeartbeat})
	assert.DeepEqual(t, plan.StepNames(), []string{"edge: wait for a heartbeat"})
}

func TestAHeartbeatOfAnotherClockCountsOnlyWhileItMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var watch heartbeatWatch
		behind := time.Now().Add(-time.Hour)
		assert.Check(t, !watch.alive(behind))
		assert.Check(t, watch.alive(behind.Add(time.Second)))
		time.Sleep(freshFor)
		assert.Check(t, !watch.alive(behind.Add(time.Second)))
		assert.Check(t, watch.alive(time.Now()))
	})
}
