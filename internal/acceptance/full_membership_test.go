//go:build acceptance && full

package acceptance

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gotest.tools/v3/assert"
)

func allHosts(t *testing.T) { useHosts(t, hosts("h1 h2 h3 h4 h5 h6 h7 h8")...) }

func (l layout) withServers(names string) layout {
	l.members, l.servers = hosts(names), hosts(names)
	return l
}

func readyNodes(t *testing.T, through string) string {
	t.Helper()
	return on(t, through, "kubectl get nodes --no-headers | sed 's/ *Ready .*//' | xargs")
}

// become gives the cluster other servers, which its API servers and HAProxies must follow.
func (w *workspace) become(t *testing.T, config *layout, servers string) {
	t.Helper()
	*config = config.withServers(servers)
	t.Log(finished(w.change(t, *config)))
	first := config.servers[0]
	assert.Equal(t, memberNames(t, first), servers, "the member list")
	assert.Equal(t, on(t, "h4", "sed -n 's/^ *server \\([^ ]*\\).*/\\1/p' /etc/slipway/haproxy.cfg | xargs"),
		servers+" "+servers, "the servers in a worker's HAProxy, and in its fallback")
	assert.Equal(t,
		on(t, first,
			"kubectl get nodes -l node-role.kubernetes.io/control-plane --no-headers | sed 's/ *Ready .*//' | xargs"),
		servers, "the control-plane nodes")
	for _, name := range config.servers {
		contains(t, on(t, first, "pgrep -af 'kube-apiserve[r] '"), address(name)+":2379")
	}
}

func TestFullMembershipGrowthAndReplacement(t *testing.T) {
	allHosts(t)
	config := fiveHosts().withServers("h1")
	w := newWorkspace(t, config)
	w.change(t, config)
	step(t, "one server grows to three", func(t *testing.T) { w.become(t, &config, "h1 h2 h3") })
	step(t, "rule 8: replacing every server in one apply is refused", func(t *testing.T) {
		w.write(t, config.withServers("h6 h7 h8"))
		w.expectRefusal(t, "two applies")
		etcdOnly := config
		etcdOnly.members = hosts("h6 h7 h8")
		w.write(t, etcdOnly)
		w.expectRefusal(t, "every member that the API servers", "two applies")
	})
	step(t, "each of three servers is replaced in turn, under traffic", func(t *testing.T) {
		withTraffic(t, "h1", "h4", func() {
			for _, servers := range []string{"h2 h3 h6", "h3 h6 h7", "h6 h7 h8"} {
				w.become(t, &config, servers)
			}
		})
		assert.Equal(t, on(t, "h1", "grep -rls 'PRIVATE KEY' /etc/kubernetes* /etc/ssl/etcd /var/lib/slipway || true"),
			"", "the keys on a removed host")
	})
}

func TestFullMembershipRemovals(t *testing.T) {
	allHosts(t)
	config := fiveHosts().withServers("h6 h7 h8")
	w := newWorkspace(t, config)
	w.change(t, config)
	step(t, "adding a worker changes no other host", func(t *testing.T) { testWorkerJoinsAlone(t, w, config) })
	deployWeb(t, "h8")
	step(t, "with the first server dead, a worker joins, and then three shrink to one", func(t *testing.T) {
		lab(t, "stop", "h6")
		config.workers = hosts("h1 h4 h5")
		w.write(t, config)
		contains(t, w.apply(t), "h6: unreachable")
		w.write(t, config.withServers("h8"))
		w.expectRefusal(t, "abandon_hosts")
		config.provider = `abandon_hosts = ["10.77.0.16"]`
		w.become(t, &config, "h8")
		assert.Equal(t, readyNodes(t, "h8"), "h1 h4 h5 h8", "the nodes")
	})
	holder := on(t, "h8", "kubectl get pods -l app=web -o jsonpath='{.items[*].spec.nodeName}'")
	step(t, "a blocked drain names its budget, and gives the node back", func(t *testing.T) {
		contains(t, holder, "h5")
		on(t, "h8", `kubectl patch pdb web -p '{"spec": {"minAvailable": 2}}'`)
		config.workers, config.pool = hosts("h1 h4"), `drain { timeout = "3s" }`
		w.write(t, config)
		w.expectFailure(t, "apply -auto-approve", "h5: drain", "is held by the PodDisruptionBudget web")
		assert.Equal(t, readyNodes(t, "h8"), "h1 h4 h5 h8", "the nodes")
		on(t, "h8", `kubectl patch pdb web -p '{"spec": {"minAvailable": 1}}'`)
	})
	step(t, "a node with a local volume goes only when that is allowed", func(t *testing.T) {
		on(t, "h5", "mkdir -p /srv/volume; echo precious >/srv/volume/data")
		feed(t, "h8", "kubectl apply -f -",
			`{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {
"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": "/srv/volume"},
"claimRef": {"namespace": "default", "name": "data"},
"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
{"key": "kubernetes.io/hostname", "operator": "In", "values": ["h5"]}]}]}}}}`)
		w.expectRefusal(t, "h5: holds the data of the local volumes disk")
		config.pool = "drain { abandon_local_volumes = true }"
		w.change(t, config)
		assert.Equal(t, readyNodes(t, "h8"), "h1 h4 h8", "the nodes")
		assert.Equal(t, on(t, "h5", "cat /srv/volume/data"), "precious", "the volume")
	})
	step(t, "a worker is replaced under its old name", func(t *testing.T) {
		w.change(t, hcl(strings.Replace(config.String(), address("h1"), address("h5"), 1)))
		contains(t, on(t, "h8", "kubectl get node h1 -o wide"), " Ready ", address("h5"))
	})
}

func testWorkerJoinsAlone(t *testing.T, w *workspace, config layout) {
	others := slices.Concat(config.servers, config.workers)
	picture := func() string {
		all := started(t, "etcd containerd kubelet slipway-haproxy", others...)
		// The servers do get the pool's new list of hosts, for firewalls.
		for _, name := range others {
			all += on(t, name,
				`find /etc /opt /usr/local /var/lib/slipway /var/lib/kubelet/config.yaml -type f -printf '%p %C@\n' |
grep -v -e '^/var/lib/slipway/firewall/' -e '^/var/lib/slipway/written ' | sort
crictl ps -q | sort`)
		}
		return all
	}
	before, grown := picture(), config
	grown.workers = append(hosts("h2"), config.workers...)
	for line := range strings.Lines(w.change(t, grown)) {
		if slices.ContainsFunc(others, func(name string) bool { return strings.Contains(line, name+": ") }) {
			t.Errorf("a step on another host: %s", line)
		}
	}
	if diff := cmp.Diff(before, picture()); diff != "" {
		t.Errorf("the other hosts changed:\n%s", diff)
	}
	w.change(t, config)
}
