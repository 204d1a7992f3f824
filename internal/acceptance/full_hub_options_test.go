//go:build acceptance && full

package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada/hub"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// karmadaMirror has each of Karmada's images in the folder mirror, for those who log in.
func karmadaMirror(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); user != "robot" || password != "sesame" {
		w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
		http.Error(w, "who are you?", http.StatusUnauthorized)
		return
	}
	name, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v2/mirror/"), "/")
	for _, image := range hub.Images(compat.MustParse("1.18.2"), compat.MustParse(hub.DefaultKubernetes)) {
		if repository, _, _ := strings.Cut(image, ":"); path.Base(repository) == name {
			registry, folder, _ := strings.Cut(strings.Replace(repository, "docker.io", "registry-1.docker.io", 1), "/")
			(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL = &url.URL{Scheme: "https", Host: registry, Path: path.Join("/v2", folder, rest)}
				r.Out.Host = registry
			}}).ServeHTTP(w, r)
			return
		}
	}
	http.NotFound(w, r)
}

// optionsScene has a hub on h1, its members on h2 and h3, and a cluster on h4 that joins by karmadactl.
type optionsScene struct {
	karmadaScene
	registry string
}

// declare has the hub and the members in one state, so that a change of the hub reaches them in the same apply.
func (s optionsScene) declare(settings string) hcl {
	private := fmt.Sprintf("image_repository = \"%s/mirror\"\nimage_pull_secrets = [\"login\"]\n", s.registry)
	return s.config(hubOn("local.h1", private+settings),
		karmadaMember("push", "h2", "push", "push", ""),
		karmadaMember("tunnel", "h3", "tunnel", "tunnel", `agent = { limits = { memory = "1Gi" } }`))
}

func TestFullHubOptions(t *testing.T) {
	registry, ca := serveTLS(t, http.HandlerFunc(karmadaMirror))
	s := optionsScene{registry: strings.TrimPrefix(registry, "https://")}
	caPath := filepath.Join(t.TempDir(), "ca.crt")
	assert.NilError(t, os.WriteFile(caPath, []byte(ca), 0o600))
	var clusters []layout
	for _, name := range hosts("h1 h2 h3 h4") {
		clusters = append(clusters, layout{
			members: hosts(name), servers: hosts(name), plane: "allow_workloads = true",
			provider: fmt.Sprintf("registry {\nhost = %q\nca_path = %q\n}", s.registry, caPath),
		})
	}
	s.karmadaScene = karmadaScene{fleet: newFleetOf(t, clusters...), hubHost: "h1"}
	s.hub = newWorkspace(t, s.declare(""))
	step(t, "the hub and its members pull from a private registry, with the hub's login", s.testPrivateRegistry)
	s.takeHub(t)
	s.helloWorkspace(t, "push", "tunnel").apply(t)
	t.Run("karmadactl register joins a cluster", s.testRegister)
	t.Run("view and edit cover Karmada's kinds", s.testRoles)
	step(t, "the options and the programs' settings are turned on", s.testTurningOn)
	t.Run("search finds the objects of every member", s.testSearch)
	t.Run("the metrics adapter has the metrics of a member behind the tunnel", s.testMetrics)
	t.Run("the descheduler moves a replica that cannot be scheduled", s.testDescheduler)
	step(t, "options that are turned off leave nothing", s.testTurningOff)
	t.Run("an upgrade to the next minor takes a backup, and the agents along", s.testUpgrade)
}

func (s optionsScene) testPrivateRegistry(t *testing.T) {
	s.hub.expectRefusal(t, "the image pull Secret karmada-system/login does not exist")
	on(t, "h1", "kubectl create namespace karmada-system; kubectl -n karmada-system create secret docker-registry "+
		"login --docker-username=robot --docker-password=sesame --docker-server="+s.registry)
	s.hub.change(t, s.declare(""))
	for _, host := range hosts("h1 h3") {
		const images = `kubectl -n karmada-system get pods -o jsonpath='{.items[*].spec.containers[*].image}'`
		assert.Equal(t, on(t, host, images+" | xargs -n 1 dirname | sort -u"), s.registry+"/mirror", "on "+host)
	}
	lacks(t, "the state", s.hub.read(t, "terraform.tfstate"), "sesame")
}

func (s optionsScene) testRegister(t *testing.T) {
	karmadactl := func(kubeconfig, arguments string) string {
		args := append(strings.Fields(arguments), "--kubeconfig="+kubeconfig)
		out, err := exec.CommandContext(t.Context(), "karmadactl", args...).CombinedOutput()
		assert.NilError(t, err, string(out))
		return string(out)
	}
	_, register, _ := strings.Cut(karmadactl(string(s.api), "token create --print-register-command"), "karmadactl ")
	karmadactl(s.fleet["h4"].kubeconfig,
		register+" --cluster-name=by-hand --karmada-agent-image=docker.io/karmada/karmada-agent:v1.18.2")
	s.api.await(t, `get cluster by-hand -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}'`, "True")
	// The token's signature in cluster-info is no drift.
	s.hub.expectEmptyPlan(t)
}

func (s optionsScene) testRoles(t *testing.T) {
	s.api.kubectl(t, "-n hello create rolebinding reader --clusterrole=view --user=reader")
	s.api.kubectl(t, "-n hello create rolebinding writer --clusterrole=edit --user=writer")
	for action, want := range map[string]string{
		"list propagationpolicies --as reader": "yes", "create propagationpolicies --as reader": "no",
		"list resourcebindings --as writer": "yes", "create propagationpolicies --as writer": "yes",
		"create clusterpropagationpolicies --as writer": "no",
	} {
		// No is status 1.
		out, _ := s.api.try("-n hello auth can-i " + action + " 2>/dev/null")
		assert.Equal(t, out, want, "whether one may "+action)
	}
}

const allOptions = `search = true
metrics_adapter = true
descheduler = true
components = {
  etcd = { extra_args = { quota-backend-bytes = "4294967296" } }
  karmada-descheduler = { extra_args = { descheduling-interval = "5s", unschedulable-threshold = "5s" } }
  karmada-scheduler = {
    requests = { memory = "100Mi" }
    limits = { cpu = "2000m" }
    feature_gates = { PriorityBasedScheduling = true }
  }
}
`

func (s optionsScene) testTurningOn(t *testing.T) {
	s.hub.write(t, s.declare(allOptions))
	contains(t, s.hub.must(t, "plan"), "release karmada-system/karmada-search", "release karmada-system/est-tunnel")
	t.Log(finished(s.hub.change(t, s.declare(allOptions))))
	assert.Equal(t,
		on(t, "h1", "kubectl -n karmada-system get deployment karmada-scheduler -o jsonpath='{..resources}'"),
		`{"limits":{"cpu":"2"},"requests":{"cpu":"20m","memory":"100Mi"}}`)
	on(t, "h1", "pgrep -f 'karmada-schedule[r] .*--feature-gates=PriorityBasedScheduling=true'")
	on(t, "h1", "pgrep -f '[-]-name=karmada-etcd-0 .*--quota-backend-bytes=4294967296'")
	assert.Equal(t, on(t, "h3", "kubectl -n karmada-system get deployment karmada-agent -o jsonpath='{..limits}'"),
		`{"memory":"1Gi"}`)
}

func (s optionsScene) create(t *testing.T, objects string) {
	t.Helper()
	s.hub.put(t, "objects.yaml", objects)
	s.api.kubectl(t, "create -f "+s.hub.path("objects.yaml"))
}

func (s optionsScene) testSearch(t *testing.T) {
	s.create(t, `
apiVersion: search.karmada.io/v1alpha1
kind: ResourceRegistry
metadata: {name: nodes}
spec:
  targetCluster: {clusterNames: [push, tunnel]}
  resourceSelectors: [{apiVersion: v1, kind: Node}]
`)
	s.api.await(t, "get --raw /apis/search.karmada.io/v1alpha1/search/cache/api/v1/nodes | "+
		`grep -o '"kubernetes.io/hostname":"h[0-9]*"' | cut -d '"' -f 4 | sort -u | xargs`, "h2 h3")
}

func (s optionsScene) testMetrics(t *testing.T) {
	g := s.fleet["h3"]
	g.workspace(t, g.config("%s", helmRelease("metrics-server", "metrics", ""))).apply(t)
	s.api.await(t, `get --raw /apis/metrics.k8s.io/v1beta1/nodes | grep -o '"name":"h[0-9]*"'`, `"name":"h3"`)
}

// testDescheduler divides two replicas between the members, after which one member's node takes no new pod.
func (s optionsScene) testDescheduler(t *testing.T) {
	s.create(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: hello, name: divided}
spec:
  replicas: 2
  selector: {matchLabels: {app: divided}}
  template:
    metadata: {labels: {app: divided}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: divided, image: "docker.io/library/busybox:1.37", command: [httpd, -f]}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: hello, name: divided}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: divided}]
  placement:
    clusterAffinity: {clusterNames: [push, tunnel]}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
`)
	const ready = "kubectl -n hello get deployment divided -o jsonpath='{.status.readyReplicas}' | grep -qx "
	until(t, "h2", ready+"1")
	until(t, "h3", ready+"1")
	on(t, "h3", "kubectl taint node h3 full:NoSchedule; kubectl -n hello delete pods -l app=divided")
	defer on(t, "h3", "kubectl taint node h3 full-")
	until(t, "h2", ready+"2")
}

func (s optionsScene) testTurningOff(t *testing.T) {
	t.Log(finished(s.hub.change(t, s.declare("backup {}"))))
	const ofOptions = " -o name | grep -E " +
		"'search|metrics-adapter|metrics.k8s|descheduler|estimator|est-|relay-client' || true"
	assert.Equal(t, on(t, "h1", "kubectl -n karmada-system get deployments,services,secrets,configmaps"+ofOptions), "")
	assert.Equal(t, s.api.kubectl(t, "get apiservices,services,clusterrolebindings -A"+ofOptions), "")
	assert.Equal(t, on(t, "h2", "kubectl get clusterroles,clusterrolebindings"+ofOptions), "")
}

func (s optionsScene) testUpgrade(t *testing.T) {
	at := func(version string) hcl {
		return hcl(strings.Replace(s.declare("backup {}").String(), `"1.18.2"`, `"`+version+`"`, 1))
	}
	s.hub.write(t, at("1.20.0"))
	s.hub.expectRefusal(t, "This change of version is not possible")
	progress := s.hub.change(t, at("1.19.2"))
	t.Log(finished(progress))
	before, _, _ := strings.Cut(progress, "upgrade: started")
	contains(t, before, "karmada-etcd-backup-0: run a backup: done")
	for _, host := range hosts("h1 h3") {
		const versions = "kubectl -n karmada-system get deployments -o jsonpath='{..image}' | xargs -n 1 | " +
			"grep /karmada- | sed 's/.*://' | sort -u"
		assert.Equal(t, on(t, host, versions), "v1.19.2", "on "+host)
	}
	s.modes = map[string]string{"push": "h2", "tunnel": "h3"}
	s.expectToWork(t, "h1", "upgraded")
}
