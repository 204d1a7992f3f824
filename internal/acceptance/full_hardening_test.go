//go:build acceptance && full

package acceptance

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const (
	notHardened = "hardened = false\n"
	notVerified = "verify_kubelets = false\n"
)

// TestFullHardeningOfACluster begins with a cluster that has neither setting, as one of the first release.
func TestFullHardeningOfACluster(t *testing.T) {
	useHosts(t, "h1", "h2")
	config := layout{
		members: hosts("h1"), servers: hosts("h1"), workers: hosts("h2"),
		etcd: notHardened, plane: notHardened + notVerified,
	}
	w := newWorkspace(t, config)
	w.apply(t)
	const readLogs = "kubectl get --raw /api/v1/nodes/h2/proxy/healthz"

	step(t, "settings that are left out stay as they are", func(t *testing.T) {
		config.etcd, config.plane = "", ""
		w.write(t, config)
		w.expectEmptyPlan(t)
		assert.Equal(t, statusOf(t, "h1", 6443, "/version", ""), http.StatusOK)
	})
	step(t, "two settings harden it, and no pod of a worker restarts", func(t *testing.T) {
		pods := on(t, "h2", "crictl ps -q | sort")
		config.etcd, config.plane = "hardened = true", "hardened = true\nverify_kubelets = true\n"
		w.write(t, config)
		contains(t, w.must(t, "plan"),
			"interrupt logs and exec", "restart kube-apiserver", "restart kubelet", "restart etcd")
		t.Log(finished(w.change(t, config)))
		testHardenedByDefault(t, "h1", "h2")
		on(t, "h1", readLogs)
		assert.Equal(t, on(t, "h2", "crictl ps -q | sort"), pods)
	})
	w.expectRepairs(t, []tampering{
		{
			name: "a serving certificate that is not the cluster's", host: "h2",
			script: "cd /var/lib/kubelet/pki; cp kubelet.crt kubelet-serving.crt; cp kubelet.key kubelet-serving.key",
			line:   "h2: /var/lib/kubelet/pki/kubelet-serving.crt …",
		},
		{
			name: "etcd's data is opened to others", host: "h1", quiet: true, script: "chmod 755 /var/lib/etcd",
			line: "h1: /var/lib/etcd has the mode and owner 755 etcd:etcd, want 700 etcd:etcd",
		},
	})
	t.Run("the scheduler gets a file, and Prometheus its metrics", func(t *testing.T) {
		config.etcd += "\nexpose_metrics = true"
		config.plane += "expose_metrics = true\n"
		testSchedulersFile(t, w, config)
	})
	step(t, "all of it is undone, and the pool is emptied", func(t *testing.T) {
		config.etcd, config.plane = notHardened, notHardened+notVerified
		w.change(t, config)
		on(t, "h1", readLogs+"; ! ls /etc/kubernetes/files*/* 2>/dev/null")
		on(t, "h2", "! ls /var/lib/kubelet/pki/kubelet-serving.* 2>/dev/null")
		assert.Equal(t, on(t, "h1", "stat -c %U /proc/$(pidof etcd) /etc/ssl/etcd/ssl/member-key.pem"), "root\nroot")
		assert.Equal(t, statusOf(t, "h1", 6443, "/version", ""), http.StatusOK)
		testEmptyPool(t, w, config)
	})
}

func schedulersFile(kind string) string {
	return fmt.Sprintf(`files {
name = "scheduler.yaml"
content = yamlencode({
  apiVersion = "kubescheduler.config.k8s.io/v1", kind = %q
  clientConnection = { kubeconfig = "/etc/kubernetes/scheduler.conf" }
  profiles = [{ schedulerName = "default-scheduler" }, { schedulerName = "second" }]
})
}
extra_args { scheduler = { config = "/etc/kubernetes/files/scheduler.yaml" } }
`, kind)
}

func testSchedulersFile(t *testing.T, w *workspace, config layout) {
	base := config.plane
	config.plane = base + schedulersFile("KubeSchedulerConfiguration")
	w.change(t, config)
	const schedule = `kubectl run scheduled --image docker.io/library/busybox:1.37 \
--overrides '{"spec": {"schedulerName": "second", "terminationGracePeriodSeconds": 0}}' -- sleep 1000
kubectl wait --timeout 2m --for condition=PodScheduled pod/scheduled; kubectl delete pod scheduled`
	on(t, "h1", schedule)
	assert.Equal(t, on(t, "h1", "ls /proc/$(pidof kube-scheduler)/root/etc/kubernetes/files"), "scheduler.yaml")
	expectMetrics(t, "h1")

	server := on(t, "h1", "pidof kube-apiserver")
	config.plane = base + schedulersFile("Wrong")
	w.write(t, config)
	w.expectFailure(t, "apply -auto-approve", "h1: restart kube-scheduler", "The change was taken back")
	on(t, "h1", schedule)
	assert.Equal(t, on(t, "h1", "pidof kube-apiserver"), server, "the API server's process")
}

// expectMetrics asks as the guide's scrape configuration does, with the guide's rights.
func expectMetrics(t *testing.T, server string) {
	t.Helper()
	rights, err := os.ReadFile("../../examples/guides/metrics/rights.yaml")
	assert.NilError(t, err)
	token := feed(t, server, "kubectl apply -f - >/dev/null; kubectl create token prometheus", string(rights))
	contains(t, fetch(t, http.MethodGet, "http://"+address(server)+":2381/metrics", nil), "etcd_server_has_leader 1")
	for _, port := range []int{6443, 10250} {
		assert.Equal(t, statusOf(t, server, port, "/metrics", token), http.StatusOK, "port %d", port)
	}
	for _, port := range []int{10257, 10259} {
		url := fmt.Sprintf("https://%s:%d/metrics", address(server), port)
		unverified := &tls.Config{InsecureSkipVerify: true}
		assert.Equal(t, statusWith(t, unverified, url, token), http.StatusOK, "port %d", port)
		assert.Equal(t, statusWith(t, unverified, url, ""), http.StatusForbidden, "port %d, with no token", port)
	}
}

func testEmptyPool(t *testing.T, w *workspace, config layout) {
	config.workers = []string{}
	config.more = `resource "slipway_node_pool" "spare" {
name = "spare"
cluster = slipway_control_plane.main.ref
nodes = NODES
}`
	spare := config.more
	config.more = strings.Replace(spare, "NODES", "{}", 1)
	w.write(t, config)
	contains(t, w.must(t, "plan"), "Every node of this pool is removed", "drain h2")
	w.change(t, config)
	assert.Equal(t, on(t, "h1", "kubectl get nodes -o name"), "node/h1")

	config.workers = nil
	config.more = strings.Replace(spare, "NODES", config.hostMap(hosts("h2")), 1)
	w.change(t, config)
	assert.Equal(t, on(t, "h1", "kubectl get nodes -o name -l slipway/pool=spare"), "node/h2")
}

func TestFullHardeningOfEtcd(t *testing.T) {
	members := useHosts(t, "h8", "h9", "h10")
	config := layout{members: members, etcd: notHardened}
	w := newWorkspace(t, config)
	w.apply(t)

	step(t, "a folder that the user may not enter is refused", func(t *testing.T) {
		on(t, "h9", "chmod 700 /etc/ssl/etcd")
		config.etcd = "hardened = true"
		w.write(t, config)
		w.expectRefusal(t, "h9: the user etcd may not enter /etc/ssl/etcd")
		on(t, "h9", "chmod 755 /etc/ssl/etcd")
	})
	step(t, "the members move to the user in turn", func(t *testing.T) {
		w.change(t, config)
		for _, name := range members {
			expectToPass(t, name, cisMemberChecks())
		}
	})
	step(t, "members with much free space are defragmented in turn, and not restarted", func(t *testing.T) {
		const size = "stat -c %s /var/lib/etcd/member/snap/db"
		on(t, "h8", `head -c 750000 /dev/urandom | base64 -w 0 >/run/value
for _ in $(seq 120); do etcdctl put ballast </run/value >/dev/null; done
revision=$(etcdctl put ballast small -w fields | sed -n 's/.*"Revision" : //p')
etcdctl compact --physical "$revision"`)
		for _, name := range members {
			// A member counts freed pages only after further writes.
			until(t, name, `etcdctl put ballast small && [ "$(etcdctl endpoint status -w fields |
sed -n 's/.*"DBSizeInUse" : //p')" -lt 5000000 ]`)
		}
		processes := started(t, "etcd", members...)
		const line = ": more than half of etcd's file is free space; want it defragmented"
		w.expectDrift(t, "h8"+line, "h9"+line, "h10"+line)
		t.Log(finished(w.repair(t)))
		for _, name := range members {
			on(t, name, `[ "$(`+size+`)" -lt 5000000 ] && etcdctl get ballast | grep -q small`)
		}
		assert.Equal(t, started(t, "etcd", members...), processes)
	})
	t.Run("data that is set aside is root's", func(t *testing.T) {
		w.must(t, "destroy", "-auto-approve")
		assert.Equal(t, on(t, "h8", "stat -c %a:%U /var/lib/etcd.slipway-aside-*"), "700:root")
	})
}
