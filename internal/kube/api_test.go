package kube_test

import (
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestAFailedDiscoveryIsNotAnAbsence(t *testing.T) {
	const member = "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: m}}"
	server := kubetest.Start(t, member)
	server.Fail("GET /apis/cluster.karmada.io/v1alpha1", http.StatusServiceUnavailable)
	api := server.API()
	object := kubetest.Parse(t, member)
	if _, err := api.Get(t.Context(), object); err == nil {
		t.Error("Get says that there is no such object")
	}
	if _, err := api.List(t.Context(), kube.KarmadaCluster, ""); err == nil {
		t.Error("List says that there are none")
	}
	differences, err := apply.Diff(t.Context(), api, []*unstructured.Unstructured{object})
	if err != nil || differences[0].Missing() {
		t.Errorf("Diff gave %+v, %v", differences, err)
	}
	if why, _ := api.Catalog.Unserved(object); !strings.Contains(why, "discovery of "+
		"cluster.karmada.io/v1alpha1 failed") {
		t.Errorf("Unserved says %q", why)
	}
	if !api.Catalog.IsKarmada() {
		t.Error("Karmada passes for a plain cluster")
	}
	absent := kubetest.Parse(t, "{apiVersion: example.com/v1, kind: Cat, metadata: {name: c}}")
	if live, err := api.Get(t.Context(), absent); live != nil || err != nil {
		t.Errorf("a kind that is not served gave %v, %v", live, err)
	}
}

func TestAStaleAPIIsDownOnlyIfItDoesNotAnswer(t *testing.T) {
	const cat = "{apiVersion: example.com/v1, kind: Cat, metadata: {name: c}}"
	server := kubetest.Start(t, cat, "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: m}}")
	server.MarkStale("cluster.karmada.io/v1alpha1")
	members, err := server.API().List(t.Context(), kube.KarmadaCluster, "")
	assert.NilError(t, err)
	assert.Equal(t, len(members), 1)

	server.Fail("GET /apis/cluster.karmada.io/v1alpha1", http.StatusServiceUnavailable)
	api := server.API()
	_, err = api.List(t.Context(), kube.KarmadaCluster, "")
	assert.ErrorContains(t, err, "the discovery of cluster.karmada.io/v1alpha1 failed")
	assert.Check(t, api.Catalog.Serves(kubetest.Parse(t, cat)))
}

func TestARestartDeletesOnlyTheDeploymentsPods(t *testing.T) {
	owned := func(kind, name, owner string) string {
		return "{" + kind + ", metadata: {namespace: app, name: " + name + ", uid: " + name +
			", labels: {app: web}, ownerReferences: [{controller: true, uid: " + owner + "}]}}"
	}
	const pod, replicaSet = "apiVersion: v1, kind: Pod", "apiVersion: apps/v1, kind: ReplicaSet"
	ours, theirs := owned(pod, "ours", "set"), owned(pod, "theirs", "other")
	server := kubetest.Start(t, ours, theirs, owned(replicaSet, "set", "web"), owned(replicaSet, "other", "canary"),
		"{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: app, name: web, uid: web},"+
			" spec: {selector: {matchLabels: {app: web}}}}")
	assert.NilError(t, server.API().Client.Restart(t.Context(), "app", "web"))
	if server.Get(ours) != nil || server.Get(theirs) == nil {
		t.Errorf("ours is %v, and theirs is %v", server.Get(ours), server.Get(theirs))
	}
}
