package member

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

// startBoth runs a member and a Karmada whose proxy reaches it.
func startBoth(t *testing.T) (hubServer *kubetest.Server, scope, hub access.Scope) {
	t.Helper()
	memberServer, scope := apptest.Start(t, "member")
	hubServer, hub = apptest.Start(t, "hub")
	apptest.ServeBuiltIns(memberServer)
	apptest.ServeBuiltIns(hubServer)
	hubServer.Put("{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: edge}, " +
		"spec: {id: member, syncMode: Pull}, status: {conditions: [{type: Ready, status: 'True'}]}}")
	hubServer.Answer(karmada.ClustersPath+"/edge/proxy/api/v1/namespaces/kube-system",
		metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: "member"}})
	return hubServer, scope, hub
}

var pullSpec = Spec{
	Name: "edge", Mode: Pull, Endpoint: "https://192.0.2.4:6443", KarmadaEndpoint: "https://192.0.2.1:32443",
	Version: compat.MustParse("1.18.2"), WaitLimit: time.Second,
}

func TestAMemberJoinsAndLeavesInOrder(t *testing.T) {
	hubServer, scope, hub := startBoth(t)
	member := func(intent access.Intent) *Member {
		scope.Intent = intent
		return New(scope, hub, pullSpec)
	}
	assert.DeepEqual(t, apptest.Apply(t, member(access.Create)), []string{
		"edge: write its accounts", "edge: write its registration", "edge: write its credentials",
		"karmada-system/karmada-agent: install",
	})
	assert.Equal(t, hubServer.Get(edgeCluster).GetAnnotations()[ownerAnnotation], "us")
	assert.Check(t, is.Len(apptest.Drift(t, member(access.Refresh)), 0))
	assert.Check(t, is.Len(apptest.Apply(t, member(access.Edit)), 0))
	assert.DeepEqual(t, apptest.Apply(t, member(access.Delete)), []string{
		"karmada-system/karmada-agent: uninstall", "edge: delete its credentials", "edge: delete its accounts",
		"edge: delete its Cluster", "edge: delete its registration",
	})
}

func TestANewTokenReachesTheAgentWithinTheRemedy(t *testing.T) {
	hubServer, scope, hub := startBoth(t)
	scope.Intent = access.Create
	apptest.Apply(t, New(scope, hub, pullSpec))
	const token = "{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-system, name: karmada-agent-edge}}"
	before := hubServer.Get(token).GetUID()

	scope.Intent = access.Repair
	member := New(scope, hub, pullSpec)
	observed, err := member.Observe(t.Context())
	assert.NilError(t, err)
	assert.NilError(t, member.replaceAgentToken(t.Context(), observed))
	assert.Check(t, hubServer.Get(token).GetUID() != before)
	assert.Check(t, is.Len(apptest.Drift(t, member), 0))
}
