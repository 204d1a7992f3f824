package kube

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func connectTo(t *testing.T, server *kubetest.Server) *Client {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", server.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestAFailedDiscoveryIsNotAnAbsence(t *testing.T) {
	const member = "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: m}}"
	server := kubetest.Start(t, member)
	server.Fail("GET /apis/cluster.karmada.io/v1alpha1", http.StatusServiceUnavailable)
	client := connectTo(t, server)
	catalog, err := client.Discover()
	if err != nil {
		t.Fatal(err)
	}
	object := parseObject(t, member)
	if _, err := client.Live(t.Context(), catalog, object); err == nil {
		t.Error("Live says that there is no such object")
	}
	if _, err := client.All(t.Context(), catalog, KarmadaCluster, ""); err == nil {
		t.Error("All says that there are none")
	}
	differences, err := client.Diff(t.Context(), catalog, []*unstructured.Unstructured{object})
	if err != nil || differences[0].Missing() {
		t.Errorf("Diff gave %+v, %v", differences, err)
	}
	if why, _ := catalog.Unserved(object); !strings.Contains(why, "discovery of cluster.karmada.io/v1alpha1 failed") {
		t.Errorf("Unserved says %q", why)
	}
	if !catalog.IsKarmada() {
		t.Error("Karmada passes for a plain cluster")
	}
	absent := parseObject(t, "{apiVersion: example.com/v1, kind: Cat, metadata: {name: c}}")
	if live, err := client.Live(t.Context(), catalog, absent); live != nil || err != nil {
		t.Errorf("a kind that is not served gave %v, %v", live, err)
	}
}

func TestAnEndlessAnswerIsCut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		lines := []byte(strings.Repeat(strings.Repeat("x", 999)+"\n", 1000))
		for {
			if _, err := w.Write(lines); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Raw(t.Context(), "/metrics"); err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") {
		t.Errorf("Raw gave %v", err)
	}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "app", Name: "web"}}
	want := strings.Repeat(strings.Repeat("x", 999)+"\n", 16) + "(cut at the limit of 16 KiB)"
	if log := client.readLog(t.Context(), pod, &corev1.PodLogOptions{}); log != want {
		t.Errorf("the log has %d bytes, want %d", len(log), len(want))
	}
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
	if err := connectTo(t, server).Restart(t.Context(), "app", "web"); err != nil {
		t.Fatal(err)
	}
	if server.Get(ours) != nil || server.Get(theirs) == nil {
		t.Errorf("ours is %v, and theirs is %v", server.Get(ours), server.Get(theirs))
	}
}

func TestReplacingAWholeSpecKeepsIgnoredFields(t *testing.T) {
	wanted := parseObject(t, "{kind: Deployment, spec: {replicas: 2, paused: false}}")
	d := Difference{
		Wanted:  wanted,
		Live:    parseObject(t, "{kind: Deployment, spec: {replicas: 50, paused: true}}"),
		Changes: []Change{{Field: "spec", Pointer: "/spec", Value: wanted.Object["spec"]}},
	}
	spec, _ := d.Ignoring("spec.replicas").Changes[0].Value.(map[string]any)
	if spec["replicas"] != int64(50) || spec["paused"] != false {
		t.Errorf("the spec would be %v", spec)
	}
}
