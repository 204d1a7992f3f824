//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"gotest.tools/v3/assert"
)

const poolSettings = "labels = { tier = \"web\" }\ntaints = [\"dedicated=web:PreferNoSchedule\"]\n"

// TestLargeClusters has h1 to h5, and runs beside TestSmallClusters.
func TestLargeClusters(t *testing.T) {
	t.Parallel()
	t.Run("five hosts", testHighlyAvailableCluster)
	t.Run("a Karmada hub and a member", testKarmadaReport)
}

func testHighlyAvailableCluster(t *testing.T) {
	all := useHosts(t, "h1", "h2", "h3", "h4", "h5")
	config := fiveHosts()
	config.pool = poolSettings
	w := newWorkspace(t, config)
	if !t.Run("bare hosts become a cluster that outlives h1, and is destroyed", testLifecycle) ||
		!t.Run("the same hosts take a new cluster, and no secret shows anywhere",
			func(t *testing.T) { applyAndLookForSecrets(t, w, config) }) {
		return
	}
	w.write(t, config)
	t.Run("a plan changes nothing, downloads nothing, and runs few commands",
		func(t *testing.T) { testPlanIsHarmless(t, w, all) })
	t.Run("it passes the CIS Benchmark's checks", func(t *testing.T) { testHardenedByDefault(t, "h1", "h4") })
	t.Run("import brings all three resources back", func(t *testing.T) { testImport(t, config) })
	t.Run("an HAProxy that cannot start says why", func(t *testing.T) {
		on(t, "h5", "systemctl stop slipway-haproxy; systemd-run -q -u squatter /usr/sbin/sshd -D -p 6444; "+
			"until ss -lnt | grep -q :6444; do sleep 0.1; done")
		w.expectFailure(t, "apply -auto-approve", "h5: start the node's services", "slipway-haproxy keeps exiting",
			"Address already in use")
		on(t, "h5", "systemctl stop squatter slipway-haproxy")
		w.change(t, config)
	})
	t.Run("HAProxy uses an API server that listens while none is ready", testBalancerFallback)
	t.Run("ten at once are repaired by one apply", func(t *testing.T) { testTenAtOnce(t, w) })
	t.Run("rule 4: other people's labels, taints, annotations and cordons are not drift, and stay", func(t *testing.T) {
		on(t, "h1", "kubectl label node h4 theirs=1; kubectl annotate node h4 theirs=1; "+
			"kubectl taint node h4 theirs=1:NoSchedule; kubectl cordon h4")
		w.expectEmptyPlan(t)
		config.pool = `labels = { zone = "a" }` + "\nkubelet { max_pods = 60 }"
		contains(t, w.change(t, config), "h4: restart kubelet: done", "h5: restart kubelet: done")
		assert.Equal(t,
			on(t, "h1", `kubectl get node h4 -o `+
				`jsonpath='{.metadata.labels.theirs}{.metadata.labels.tier}{.metadata.labels.zone} `+
				`{.spec.unschedulable} {.status.capacity.pods}'`),
			"1a true 60", "h4")
		assert.Equal(t,
			on(t, "h1", `kubectl get node h4 -o jsonpath='{.spec.taints[*].key}' | tr ' ' '\n' | sort | xargs`),
			"node.kubernetes.io/unschedulable theirs", "h4's taints")
		on(t, "h1", "kubectl uncordon h4")
	})
	t.Run("rule 5: dead hosts are named, and stay in state", func(t *testing.T) {
		lab(t, "stop", "h2", "h3", "h4", "h5")
		lines := strings.Join(w.drift(t), "\n")
		for _, name := range all[1:] {
			contains(t, lines, fmt.Sprintf("%s: unreachable at %s:22", name, address(name)))
		}
		w.expectFailure(t, "destroy -auto-approve", "abandon_hosts")
		assert.Equal(t, strings.Join(strings.Fields(w.must(t, "state", "list")), " "),
			"slipway_control_plane.main slipway_etcd_cluster.main slipway_node_pool.workers", "the state")
	})
}

func testLifecycle(t *testing.T) {
	config := fiveHosts()
	// hello.yaml's server has no controller.
	config.pool = "drain { delete_unmanaged_pods = true }"
	config.more = `
locals { cluster = slipway_node_pool.workers.ref }
data "slipway_cluster_health" "main" { cluster = local.cluster }`
	hello, err := os.ReadFile("../../examples/ha-cluster/hello.yaml")
	assert.NilError(t, err)
	resource.Test(t, resource.TestCase{ExternalProviders: builtProvider, Steps: []resource.TestStep{
		{Config: config.String(), ConfigPlanChecks: emptyAfterwards(), Check: resource.ComposeAggregateTestCheckFunc(
			resource.TestCheckResourceAttr("slipway_control_plane.main", "pinned_versions.containerd", "2.3.8"),
			resource.TestCheckResourceAttr("data.slipway_cluster_health.main", "problems.#", "0"),
			resource.TestCheckResourceAttr("data.slipway_cluster_health.main", "kubernetes_version", "1.34.3"),
		)},
		{
			PreConfig: func() {
				feed(t, "h2",
					"kubectl apply -f -; "+
						"kubectl wait --timeout=3m --for=jsonpath='{.status.phase}'=Succeeded pod/client",
					string(hello))
				assert.Equal(t, on(t, "h2", "kubectl logs client"), "hello from a pod on h4",
					"the answer through the Service")
				lab(t, "stop", "h1")
				// By the time that h1's silence is noticed, a worker's would have been too.
				until(t, "h2", "kubectl --request-timeout=3s get node h1 | grep -q NotReady")
				assert.Equal(t, on(t, "h2", "kubectl get nodes | grep ' Ready ' | cut -d ' ' -f 1 | xargs"),
					"h2 h3 h4 h5", "the Ready nodes")
				// The call is hello.yaml's own. A first write would not do:
				// Kubernetes may send it down an idle connection to the dead etcd member.
				const call = "timeout 180 kubectl exec server -- sh -c " +
					"'until timeout 2 wget -qO- http://hello 2>/dev/null; do sleep 0.5; done'"
				assert.Equal(t, on(t, "h2", call), "hello from a pod on h4", "the answer with h1 off")
			},
			RefreshState: true, ExpectNonEmptyPlan: true,
			Check: resource.ComposeAggregateTestCheckFunc(
				resource.TestCheckResourceAttr("slipway_control_plane.main", "drift.0",
					"h1: unreachable at 10.77.0.11:22"),
				resource.TestCheckResourceAttr("slipway_node_pool.workers", "drift.#", "0"),
				resource.TestCheckResourceAttr("data.slipway_cluster_health.main", "healthy", "false"),
			),
		},
		{PreConfig: func() { lab(t, "start", "h1") }, Config: config.String(), Destroy: true},
	}})
	for _, name := range hosts("h1 h2 h3 h4 h5") {
		assert.Equal(t,
			on(t, name, "pidof etcd kubelet containerd kube-apiserver kube-proxy haproxy || true; "+
				"grep -rls 'PRIVATE KEY' /etc/kubernetes* /etc/ssl/etcd /var/lib/slipway || true"),
			"", "what destroy left on "+name)
	}
	on(t, "h1", "grep -rqa /registry/pods/default/server /var/lib/etcd.slipway-aside-*/member")
}

func testPlanIsHarmless(t *testing.T, w *workspace, all []string) {
	// What a running cluster writes by itself is left out.
	const files = `find /etc /usr /opt /root /home /srv /tmp /var /run/slipway \( -path /var/log \
-o -path /var/lib/etcd -o -path /var/lib/containerd \
-o -path /var/lib/kubelet/pods -o -path /var/lib/cni -o -path /var/lib/systemd \) \
-prune -o -type f -printf '%p %C@\n' | sort`
	const keys = `etcdctl get --prefix / --keys-only -w fields | grep -E '^"(Key|ModRevision)"' | paste - - |
grep -vE '/registry/(leases|masterleases|events|minions|pods|peerserverleases)/'`
	const nodes = `kubectl get nodes -o \
jsonpath='{range .items[*]}{.metadata.labels}{.metadata.annotations}{.spec}{end}'
kubectl get pods -A -o name`
	everything := func() string {
		text := on(t, "h1", keys) + on(t, "h1", nodes) + started(t, "etcd kubelet containerd slipway-haproxy", all...)
		for _, name := range all {
			text += on(t, name, files)
		}
		return text
	}
	pulls := func() (count int) {
		for line := range strings.Lines(lab(t, "requests")) {
			if slices.ContainsFunc(all, func(name string) bool { return strings.HasPrefix(line, address(name)+" ") }) {
				count++
			}
		}
		return count
	}

	on(t, "h1", "kubectl -n kube-system rollout status deployment/coredns")
	for range 10 {
		w.expectEmptyPlan(t)
	}
	on(t, "h4", "rm /usr/local/bin/crictl")
	cache := t.TempDir()
	w.env = []string{"SLIPWAY_CACHE_DIR=" + cache}
	before, pulled, server, worker := everything(), pulls(), sudoRuns(t, "h1"), sudoRuns(t, "h4")
	w.expectDrift(t, "h4: /usr/local/bin/crictl is missing; want v1.34.0")
	w.env = nil
	if diff := cmp.Diff(before, everything()); diff != "" {
		t.Errorf("the plan changed something:\n%s", diff)
	}
	if cached, _ := os.ReadDir(cache); len(cached) > 0 || pulls() != pulled {
		t.Errorf("the plan downloaded something: %v, and %d requests from hosts", cached, pulls()-pulled)
	}
	// All that etcd, the control plane and the pool ask of a host goes through one root shell.
	assert.Equal(t, fmt.Sprint(sudoRuns(t, "h1")-server, sudoRuns(t, "h4")-worker), "1 1", "sudo's runs on h1 and h4")
	w.repair(t)
}

func testImport(t *testing.T, config layout) {
	ids := map[string]string{
		"slipway_etcd_cluster.main":  "10.77.0.12",
		"slipway_control_plane.main": "10.77.0.13:22",
		"slipway_node_pool.workers":  "10.77.0.15",
	}
	w := newWorkspace(t, config)
	var blocks string
	for _, name := range []string{"slipway_etcd_cluster.main", "slipway_control_plane.main",
		"slipway_node_pool.workers"} {
		w.must(t, "import", name, ids[name])
		blocks += fmt.Sprintf("import {\nto = %s\nid = %q\nprovider = slipway\n}\n", name, ids[name])
	}
	w.expectEmptyPlan(t)

	generated := newWorkspace(t, layout{more: blocks})
	contains(t, generated.must(t, "plan", "-generate-config-out=generated.tf"),
		"3 to import, 0 to add, 0 to change, 0 to destroy")
	// Terraform allows provider in an import block only until the configuration exists.
	generated.write(t, layout{more: strings.ReplaceAll(blocks, "provider = slipway\n", "")})
	generated.apply(t)
	assert.Equal(t, generated.progress(), "", "the steps of an import")
	generated.expectEmptyPlan(t)
}
