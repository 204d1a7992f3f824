package kubecube

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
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

// testMember is a member and its pivot, on stand-ins for their API servers.
type testMember struct {
	pivotServer  *kubetest.Server
	scope, pivot access.Scope
	spec         Spec
}

func newTestMember(t *testing.T) *testMember {
	t.Helper()
	local, scope := apptest.Start(t, "member")
	pivotServer, pivot := apptest.Start(t, "pivot",
		"{apiVersion: v1, kind: Secret, metadata: {namespace: kubecube-system, name: kubecube-keys}, "+
			"data: {jwtSecret: and0and0}}")
	apptest.ServeBuiltIns(local)
	apptest.ServeBuiltIns(pivotServer)
	local.Serve(webhook)
	return &testMember{pivotServer, scope, pivot, Spec{
		Name: "edge", Endpoint: "https://192.0.2.4:6443", PivotEndpoint: "https://192.0.2.1:6443",
		Chart: upstream, WaitLimit: time.Minute,
	}}
}

// registered returns the member, with a Cluster on the pivot whose heartbeat is fresh.
func (m *testMember) registered(intent access.Intent) *KubeCube {
	m.scope.Intent = intent
	m.pivotServer.Put("{apiVersion: cluster.kubecube.io/v1, kind: Cluster, metadata: {name: edge}, " +
		"spec: {kubernetesAPIEndpoint: '" + m.spec.Endpoint + "'}, " +
		"status: {state: normal, lastHeartbeat: '" + time.Now().Format(time.RFC3339) + "'}}")
	return New(m.scope, &m.pivot, m.spec)
}

// applyWithWarden applies the member while its heartbeat advances.
func (m *testMember) applyWithWarden(t *testing.T, intent access.Intent) []string {
	t.Helper()
	system, pivot := m.registered(intent), m.pivotServer.API()
	ctx, stop := context.WithCancel(t.Context())
	var warden sync.WaitGroup
	defer warden.Wait()
	defer stop()
	warden.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			patch := `{"status": {"lastHeartbeat": "` + time.Now().Format(time.RFC3339) + `"}}`
			_ = apply.Merge(ctx, pivot, system.object(), patch) // A destroy deletes the Cluster.
		}
	})
	return apptest.Apply(t, system)
}

func TestAMemberIsInstalledUpgradedAndRemovedInOrder(t *testing.T) {
	m := newTestMember(t)
	own := accountOf("pivot")
	assert.DeepEqual(t, m.applyWithWarden(t, access.Create), []string{
		"edge: write the account " + own, "edge: write the account warden-edge", "edge: update its Cluster",
		"kubecube-system/kubecube: install", "edge: write its webhook configurations",
	})
	m.spec.Origin = "another chart"
	assert.DeepEqual(t, m.applyWithWarden(t, access.Edit), []string{
		"edge: update its Cluster", "edge: delete its webhook configurations", "kubecube-system/kubecube: upgrade",
		"edge: write its webhook configurations",
	})
	assert.DeepEqual(t, m.applyWithWarden(t, access.Delete), []string{
		"edge: delete its Cluster", "edge: delete its webhook configurations", "kubecube-system/kubecube: uninstall",
		"edge: delete the account " + own, "edge: delete the account warden-edge",
	})
}

func TestAHeartbeatFromBeforeAChangeDoesNotProveIt(t *testing.T) {
	m := newTestMember(t)
	m.applyWithWarden(t, access.Create)
	m.spec.WaitLimit = time.Second
	system := m.registered(access.Edit)
	last, err := system.Observe(t.Context())
	assert.NilError(t, err)
	// The heartbeat counts as fresh, however long the observation took.
	last.noHeartbeat = nil
	err = system.Prove(t.Context(), last, nil)
	assert.ErrorContains(t, err, "the pivot has had no heartbeat from warden since the change")
}

func TestAChangedPivotWaitsOnlyForTheWardensThatWorked(t *testing.T) {
	began := time.Now()
	wait := func(silentFor, limit time.Duration) error {
		server, _ := apptest.Start(t, "pivot", "{apiVersion: cluster.kubecube.io/v1, kind: Cluster, "+
			"metadata: {name: edge}, status: {lastHeartbeat: '"+began.Add(-silentFor).Format(time.RFC3339)+"'}}")
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		return awaitWardens(ctx, server.API(), began)
	}
	assert.ErrorIs(t, wait(time.Second, time.Second), context.DeadlineExceeded)
	assert.NilError(t, wait(time.Hour, settleLimit/2))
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
