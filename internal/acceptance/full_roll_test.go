//go:build acceptance && full

package acceptance

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
)

const barePod = `kubectl run bare --image=registry.k8s.io/pause:3.10 --overrides='{"spec":{"nodeName":"h3"}}'`

// TestFullUpgradesThatGoWrong holds a roll to its first node, and a drain to what can be made again.
func TestFullUpgradesThatGoWrong(t *testing.T) {
	useHosts(t, "h1", "h2", "h3")
	config := layout{members: hosts("h1"), servers: hosts("h1"), workers: hosts("h2 h3"), kubernetes: "1.33.4"}
	config.pool = `kubernetes_version = "1.33.4"` + "\n"
	w := newWorkspace(t, config)
	w.change(t, config)
	cordoned := func() string {
		return on(t, "h1", "kubectl get nodes -o name --field-selector spec.unschedulable=true")
	}
	ctrlC := func(process *exec.Cmd) { _ = process.Process.Signal(syscall.SIGINT) }

	step(t, "rule 13: a bad setting breaks one node, however often it is applied", func(t *testing.T) {
		bad := config
		bad.pool += `kubelet { extra_config = "clusterDNS: [10.96.0.99]" }` + "\n" + `timeouts { update = "25s" }`
		w.write(t, bad)
		for range 3 {
			w.expectFailure(t, "apply -auto-approve", "h2: ", "the limit of 25s in the timeouts block ran out")
		}
		on(t, "h3", "! grep -q 10.96.0.99 /var/lib/kubelet/config.yaml")
		progress := w.change(t, config)
		contains(t, progress, "h2: restart kubelet: done")
		lacks(t, "the repair", progress, "h3: restart")
	})
	step(t, "an add-on is rolled out on the nodes that are up", func(t *testing.T) {
		lab(t, "stop", "h3")
		until(t, "h1", "kubectl get node h3 | grep -q NotReady")
		config.kubernetes = "1.34.3"
		w.write(t, config)
		w.must(t, "apply", "-auto-approve", "-target=slipway_control_plane.main")
		assert.Equal(t,
			on(t, "h1", `for node in h1 h2; do kubectl -n kube-system get pods -l k8s-app=kube-proxy \
--field-selector spec.nodeName=$node -o jsonpath='{..spec.containers[0].image} {..containerStatuses[0].ready} '; done`),
			strings.TrimSpace(strings.Repeat("registry.k8s.io/kube-proxy:v1.34.3 true ", 2)), "kube-proxy on h1 and h2")
		lab(t, "start", "h3")
		until(t, "h1", "kubectl get node h3 | grep -qw Ready")
		w.change(t, config)
	})
	config.pool = ""
	step(t, "a pod with no controller stops an upgrade or a removal before its first change", func(t *testing.T) {
		on(t, "h1", barePod)
		w.write(t, config)
		w.expectRefusal(t, "h3: has pods with no controller", "default/bare", "delete_unmanaged_pods = true")
		without := config
		without.pool, without.workers = `kubernetes_version = "1.33.4"`, hosts("h2")
		w.write(t, without)
		w.expectRefusal(t, "h3: has pods with no controller", "default/bare")
	})
	config.pool = "drain { delete_unmanaged_pods = true }"
	step(t, "Ctrl-C ends a drain that cannot finish, and the node is uncordoned", func(t *testing.T) {
		on(t, "h1", strings.NewReplacer("bare", "held", "h3", "h2").Replace(barePod)+
			"; kubectl wait --for=condition=Ready pod/held; "+
			"kubectl create pdb held --selector=run=held --min-available=1")
		w.write(t, config)
		_, out, _ := w.interruptAt(t, "apply -auto-approve", 0, func(_, _, step string) bool {
			return strings.HasPrefix(step, "drain") && cordoned() != ""
		}, ctrlC)
		contains(t, out, "the drain was interrupted")
		assert.Equal(t, cordoned(), "", "the cordoned nodes")
	})
	step(t, "with the user's leave, such pods are deleted", func(t *testing.T) {
		on(t, "h1", "kubectl delete pdb held")
		w.change(t, config)
		assert.Equal(t, on(t, "h1", "kubectl get pods -o name"), "", "the pods")
	})
	step(t, "a pool that is renamed without moved is neither drained nor wiped", func(t *testing.T) {
		w.write(t, hcl(strings.Replace(config.String(), `_pool" "workers"`, `_pool" "renamed"`, 1)))
		w.expectRefusal(t, "renamed without a moved block", "from = slipway_node_pool.FORMER")
	})
}

func TestFullMembershipLeavesNoKey(t *testing.T) {
	useHosts(t, "h1", "h2", "h3")
	config := layout{members: hosts("h1"), servers: hosts("h3"), etcd: "backup {}"}
	w := newWorkspace(t, config)
	w.change(t, config)
	history := on(t, "h1", "ls /var/backups/etcd")
	line := on(t, "h3", "sed -n 5p /etc/kubernetes/pki/ca.key")
	holders := func(name string) string {
		return feed(t, name, "grep -rlaFf - /var/lib /var/backups /etc /root || true", line)
	}
	contains(t, holders("h1"), "/var/lib/etcd/member", "/var/backups/etcd/etcd-")
	// As a restore leaves it.
	const aside = "/var/lib/etcd.slipway-aside-20260101T000000Z/member/snap"
	on(t, "h1", "mkdir -p "+aside+"; cp /var/backups/etcd/"+history+" "+aside+"/db")
	for _, members := range []string{"h1 h2", "h2"} {
		config.members = hosts(members)
		w.change(t, config)
	}
	assert.Equal(t, holders("h1"), "", "the files of the former member that hold the cluster's CA key")
	contains(t, on(t, "h2", "cd /var/backups/etcd; etcdutl snapshot status "+history+" >/dev/null; ls"), history)
	contains(t, holders("h2"), aside+"/db")
	on(t, "h2", "rm -r /var/lib/etcd.slipway-aside-*")

	w.must(t, "destroy", "-auto-approve")
	contains(t, holders("h2"), "/var/lib/etcd.slipway-aside-")
}
