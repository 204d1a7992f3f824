//go:build acceptance && full

package acceptance

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// These tests install with the first release's provider, and then go on with this one.

const (
	lacksProbe  = ": the add-on probe is not installed with the current settings"
	lacksEgress = ": the pods' way out of the cluster is not recorded; want it tested"
)

// earlierProvider is the environment in which Terraform runs the first release's provider.
func earlierProvider(t *testing.T) []string {
	t.Helper()
	return []string{"SLIPWAY_LAB_PROVIDER=" + built(t, "earlier")}
}

func TestFullReleaseLeavesAnEarlierCommitsClusterAlone(t *testing.T) {
	all := useHosts(t, "h8", "h9")
	config := layout{members: all[:1], servers: all[:1], workers: all[1:], etcd: "backup {}"}
	w := newWorkspace(t, config)
	w.env = earlierProvider(t)
	w.change(t, config)
	running := func() string {
		const containers = `crictl ps -q | grep -vxF "$(crictl ps -q --name '^probe$')"`
		return started(t, "etcd containerd kubelet slipway-haproxy", all...) +
			on(t, "h8", containers) + on(t, "h9", containers)
	}
	before := running()
	on(t, "h8", "kubectl create configmap kept; etcdctl snapshot save /root/first.db")
	w.env = nil
	// The changelog names these additions, and the timers that auto_renew brings.
	w.expectDrift(t, "prod"+lacksProbe, "h9"+lacksEgress)
	w.repair(t)
	assert.Equal(t, on(t, "h8", `kubectl get nodes -o jsonpath='{range .items[*]}{..slipway/egress},{end}'`),
		strings.Repeat("name-server default-route,", 2), "the nodes' ways out")
	// An empty plan runs nothing, so this makes each resource converge.
	const patient = "\ntimeouts { update = \"1h\" }\n"
	config.etcd, config.plane, config.pool = config.etcd+patient, patient, patient
	w.change(t, config)
	assert.Equal(t, running(), before, "what runs")

	step(t, "its keys are rotated, and its snapshot is restored", func(t *testing.T) {
		on(t, "h8", "kubectl delete configmap kept")
		trusting := config.inPhase("trust")
		w.change(t, trusting)
		contains(t, on(t, "h8", "etcdctl get /slipway/public/control-plane; cat /var/lib/slipway/*.json"), `"format":2`)
		trusting.etcd = config.etcd + restoreBlock("first", "/root/first.db", "h8")
		w.change(t, trusting)
		on(t, "h8", "kubectl get configmap kept")
	})
	step(t, "the earlier provider refuses the new format", func(t *testing.T) {
		earlier := newWorkspace(t, layout{members: all[:1], servers: all[:1], etcd: "backup {}"})
		earlier.env = earlierProvider(t)
		earlier.expectRefusal(t, "has format 2", "upgrade the provider")
	})
}

// earlierApps has one of each resource that lives in a cluster, but for KubeCube's. MORE stands for further settings.
const earlierApps = `
resource "slipway_crds" "app" {
  cluster = local.h2
  source  = "./widgets/crds"
  MORE
}
resource "slipway_helm_release" "app" {
  cluster   = slipway_crds.app.ref
  name      = "app"
  namespace = "app"
  chart     = "./web"
  MORE
}
resource "slipway_kuboard" "ui" {
  cluster  = local.h2
  endpoint = "http://10.77.0.12:30080"
  storage { local_nodes = ["h2"] }
  MORE
}
resource "slipway_helm_release" "hello" {
  cluster    = local.karmada
  name       = "hello"
  namespace  = "hello"
  chart      = "./hello"
  values     = [yamlencode({ members = ["pull", "tunnel"] })]
  depends_on = [slipway_karmada_member.pull, slipway_karmada_member.tunnel]
  MORE
}
`

func TestFullReleaseLeavesAnEarlierCommitsAppsAlone(t *testing.T) {
	workspaces := fleetWorkspaces(t, oneHostClusters("allow_workloads = true", "h1", "h2", "h3")...)
	for _, w := range workspaces {
		w.env = earlierProvider(t)
	}
	clusters := applyFleet(t, workspaces)
	config := func(more string) hcl {
		return clusters.config(hubOn("local.h1", more), karmadaMember("pull", "h2", "pull", "pull", more),
			karmadaMember("tunnel", "h3", "tunnel", "tunnel", more), strings.ReplaceAll(earlierApps, "MORE", more))
	}
	w := newWorkspace(t, config(""))
	w.copyCharts(t)
	assert.NilError(t, os.CopyFS(w.path("hello"), os.DirFS("../../examples/fleet/hello")))
	w.env = earlierProvider(t)
	w.change(t, config(""))

	// The clusters are in other states, and stay as they are. For the apps, the changelog names two restarts:
	// that of the aggregated API server, for the tunnel's gate, and that of Kuboard, for its agent key.
	const pods = `kubectl get pods -A -o jsonpath='{range .items[*]}{.metadata.name} {..containerID}{"\n"}{end}' |
grep -vE '^karmada-(tunnel-gate|aggregated-apiserver)|^kuboard-[a-z0-9]{5,}-'`
	running := func() string { return on(t, "h1", pods) + on(t, "h2", pods) + on(t, "h3", pods) }
	before := running()
	w.env = nil
	w.expectDrift(t,
		"kuboard/kuboard: has revision 1 of Slipway's chart…",
		"Secret karmada-system/karmada-tunnel-revoked: …",
		"certificate karmada-proxy-server: …",
		"karmada-system/karmada-aggregated-apiserver: …")
	w.repair(t)
	// An empty plan runs nothing, so this makes each resource converge.
	w.change(t, config(`timeouts { update = "1h" }`))
	assert.Equal(t, running(), before, "what runs")
}

// earlierDashboards gives KubeCube a chart and an image name that the first release can use in the lab.
const earlierDashboards = `
resource "slipway_kuboard" "ui" {
  cluster       = local.cluster
  endpoint      = "http://10.77.0.19:31080"
  web_node_port = 31080
  storage { local_nodes = ["h9"] }
}
resource "slipway_kubecube" "pivot" {
  cluster = local.cluster
  address = "10.77.0.19"
  chart   = "./kubecube"
  values  = [yamlencode({ global = { images = { hnc = "hnc-manager:v1.0.0" } } })]
}
`

func TestFullReleaseUpgradesAnEarlierCommitsDashboards(t *testing.T) {
	one := useHosts(t, "h9")
	cluster := newWorkspace(t, layout{members: one, servers: one, plane: "allow_workloads = true", more: groundOutputs})
	cluster.apply(t)
	g := groundOf(t, cluster, "h9").byKubeconfig()
	w := g.workspace(t, g.config(earlierDashboards))
	assert.NilError(t, os.CopyFS(w.path("kubecube"), os.DirFS("../lab/cmd/kubecube/chart")))
	w.env = earlierProvider(t)
	w.apply(t)
	url := g.endpoint(31080)
	g.awaitNodePort(t, url)
	agentKey := func() string { return fetch(t, http.MethodGet, url+"/stand-in/variables/KUBOARD_AGENT_KEY", nil) }
	assert.Equal(t, agentKey(), "TheSameKeyOnEveryInstallation000", "the agent key under the earlier provider")
	fetch(t, http.MethodPut, url+"/stand-in/note", strings.NewReader("precious"))
	etcdPod := func() string { return g.kubectl(t, "kuboard", "get pod kuboard-etcd-0 -o jsonpath='{..containerID}'") }
	before := etcdPod()

	w.env = nil
	contains(t, strings.Join(w.drift(t), "\n"), "kuboard/kuboard: has revision 1 of Slipway's chart",
		"kubecube-system/kubecube: has revision 1 of Slipway's chart")
	w.repair(t)

	assert.Equal(t, agentKey(),
		g.kubectl(t, "kuboard", "get secret kuboard -o go-template='{{.data.agentKey | base64decode}}'"))
	assert.Equal(t, fetch(t, http.MethodGet, url+"/stand-in/note", nil), "precious", "the note in etcd")
	assert.Equal(t, etcdPod(), before, "Kuboard's etcd")
	assert.Equal(t, g.kubectl(t, "kuboard", "get deployment kuboard -o jsonpath='{..image}'"), "eipwork/kuboard:v3")
	assert.Equal(t, g.kubectl(t, "kubecube-system", "get deployment webconsole -o jsonpath='{.spec.strategy}'"),
		`{"type":"Recreate"}`)
}
