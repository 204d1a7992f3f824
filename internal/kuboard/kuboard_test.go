package kuboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chartutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/fake"
	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/backing"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func example() Spec {
	return Spec{
		Name:      "kuboard",
		Namespace: "ui",
		Endpoint:  "http://192.0.2.1:30080/",
		WebPort:   30080,
		AgentPort: 30081,
		Image:     "kuboard",
		LogLevel:  "info",
		Backing:   backing.Spec{Image: "etcd", Members: 3, Nodes: []string{"a", "b"}, Path: "/srv", Size: "5Gi"},
		Secrets:   &Secrets{},
	}
}

type failer interface{ Fatal(...any) }

func render(t failer, spec Spec, secret chart.Values) map[string]*unstructured.Unstructured {
	embedded, err := embeddedChart()
	if err != nil {
		t.Fatal(err)
	}
	rendering, err := embedded.Render(
		chart.RenderOptions{
			Release: chartutil.ReleaseOptions{Name: spec.Name, Namespace: spec.Namespace},
			Values:  chart.Merge(spec.values(), secret),
		},
	)
	if err != nil {
		t.Fatal(err)
	}
	objects := map[string]*unstructured.Unstructured{}
	for _, object := range rendering.Objects {
		objects[kube.Title(object)] = object
	}
	return objects
}

func secretsOf(t *testing.T, spec Spec, previous chart.Values) chart.Values {
	t.Helper()
	secret, err := spec.secretValues(t.Context(), &kube.Client{Interface: fake.NewClientset()}, previous)
	if err != nil {
		t.Fatal(err)
	}
	return secret
}

func TestMembersTakeTheLocalNodesInTurn(t *testing.T) {
	objects := render(t, example(), secretsOf(t, example(), nil))
	for claim, node := range map[string]string{"kuboard-data": "a", "data-kuboard-etcd-0": "a", "data-kuboard-etcd-1": "b", "data-kuboard-etcd-2": "a"} {
		volume := kube.As[corev1.PersistentVolume](objects["PersistentVolume ui."+claim].Object).Spec
		if got := volume.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]; got != node ||
			volume.HostPath.Path != "/srv/ui/"+claim {
			t.Errorf("%s is in %s on %s, want %s", claim, volume.HostPath.Path, got, node)
		}
	}
}

func TestSecretsAreGeneratedOnce(t *testing.T) {
	first := secretsOf(t, example(), nil)
	key := func(values chart.Values) string { return values["secret"].(chart.Values)[agentKeyKey].(string) }
	if err := CheckAgentKey(key(first)); err != nil || key(first) == key(secretsOf(t, example(), nil)) {
		t.Errorf("the generated key %s is not valid, or not random: %v", key(first), err)
	}
	if key(secretsOf(t, example(), first)) != key(first) {
		t.Error("the next revision has another key")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	generated := secretsOf(t, example(), nil)
	rapid.Check(t, func(t *rapid.T) {
		spec, text := example(), rapid.StringMatching(`([ -~]|张|😀|\{\{|\$\(|---|<no value>)+`).Draw(t, "text")
		spec.Login = map[string]string{"LDAP_FILTER": text}
		objects := render(
			t,
			spec,
			chart.Merge(
				generated,
				chart.Values{"secret": chart.Values{"login": chart.Values{"LDAP_BIND_PASSWORD": text}}},
			),
		)
		public, secret := kube.As[corev1.ConfigMap](
			objects["ConfigMap kuboard"].Object,
		), kube.As[corev1.Secret](
			objects["Secret kuboard-login"].Object,
		)
		if public.Data["LDAP_FILTER"] != text || string(secret.Data["LDAP_BIND_PASSWORD"]) != text {
			t.Fatalf("got %q and %q", public.Data["LDAP_FILTER"], secret.Data["LDAP_BIND_PASSWORD"])
		}
	})
}

func TestAnotherSiteAtTheEndpointIsNoProof(t *testing.T) {
	server := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) }),
	)
	defer server.Close()
	spec := example()
	spec.Endpoint = server.URL
	if _, err := New(
		access.Scope{},
		spec,
	).ask(t.Context()); err == nil ||
		!strings.Contains(err.Error(), "something else answers") {
		t.Errorf("got %v", err)
	}
}

func TestTheDashboardAsksForANameThatExistsBeforeAnyPod(t *testing.T) {
	objects := render(t, example(), secretsOf(t, example(), nil))
	name, _, _ := strings.Cut(
		kube.As[corev1.ConfigMap](objects["ConfigMap kuboard"].Object).Data["KUBOARD_ETCD_ENDPOINTS"],
		".",
	)
	if service := objects["Service "+name]; service == nil ||
		kube.As[corev1.Service](service.Object).Spec.ClusterIP == corev1.ClusterIPNone {
		t.Errorf("%s is not a Service with an address of its own", name)
	}
}
