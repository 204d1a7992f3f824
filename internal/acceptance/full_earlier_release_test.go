//go:build acceptance && full

package acceptance

import (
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

func TestFullReleaseLeavesAnEarlierCommitsClusterAlone(t *testing.T) {
	all := useHosts(t, "h3", "h4")
	config := layout{members: all[:1], servers: all[:1], workers: all[1:], etcd: "backup {}"}
	w := newWorkspace(t, config)
	w.env = []string{"SLIPWAY_LAB_PROVIDER=" + built(t, "earlier")}
	w.change(t, config)
	running := func() string {
		const containers = `crictl ps -q | grep -vxF "$(crictl ps -q --name '^probe$')"`
		return started(t, "etcd containerd kubelet slipway-haproxy", all...) +
			on(t, "h3", containers) + on(t, "h4", containers)
	}
	before := running()
	w.env = nil
	// The changelog names one addition, the probe.
	w.expectDrift(t, "prod"+lacksProbe, "h4"+lacksEgress)
	w.repair(t)
	assert.Equal(t, on(t, "h3", `kubectl get nodes -o jsonpath='{range .items[*]}{..slipway/egress},{end}'`),
		strings.Repeat("name-server default-route,", 2), "the nodes' ways out")
	// An empty plan runs nothing, so this makes each resource converge.
	const patient = "\ntimeouts { update = \"1h\" }"
	config.etcd, config.plane, config.pool = config.etcd+patient, patient, patient
	w.change(t, config)
	assert.Equal(t, running(), before, "what runs")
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
	clusters := newFleet(t, "allow_workloads = true", "h1", "h2", "h3")
	config := func(more string) hcl {
		return clusters.config(hubOn("local.h1", more), karmadaMember("pull", "h2", "pull", "pull", more),
			karmadaMember("tunnel", "h3", "tunnel", "tunnel", more), strings.ReplaceAll(earlierApps, "MORE", more))
	}
	w := newWorkspace(t, config(""))
	w.copyCharts(t)
	assert.NilError(t, os.CopyFS(w.path("hello"), os.DirFS("../../examples/fleet/hello")))
	w.env = []string{"SLIPWAY_LAB_PROVIDER=" + built(t, "earlier")}
	w.change(t, config(""))

	// The clusters are this provider's own. For the apps, the changelog names one addition, the tunnel's gate.
	// The aggregated API server restarts for the gate.
	const pods = `kubectl get pods -A -o jsonpath='{range .items[*]}{.metadata.name} {..containerID}{"\n"}{end}' |
grep -vE '^karmada-(tunnel-gate|aggregated-apiserver)'`
	running := func() string { return on(t, "h1", pods) + on(t, "h2", pods) + on(t, "h3", pods) }
	before := running()
	w.env = nil
	w.expectDrift(t,
		"Secret karmada-system/karmada-tunnel-revoked: …",
		"certificate karmada-proxy-server: …",
		"karmada-system/karmada-aggregated-apiserver: …")
	w.repair(t)
	// An empty plan runs nothing, so this makes each resource converge.
	w.change(t, config(`timeouts { update = "1h" }`))
	assert.Equal(t, running(), before, "what runs")
}
