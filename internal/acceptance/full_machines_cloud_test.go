//go:build acceptance && full

package acceptance

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

// TestFullMachinesInACloud has both nodes on virtual machines, because containers here have no tunnels.
func TestFullMachinesInACloud(t *testing.T) {
	useHosts(t, "h1", "h2", "h3")
	t.Cleanup(func() { useNetwork(t, "open") })
	encapsulation := func(setting string) string {
		return emulatedPlane + fmt.Sprintf("pod_network { encapsulation = %q }\n", setting)
	}
	useServerMachine(t, "h1")
	config := layout{members: hosts("h3"), servers: hosts("h1"), plane: emulatedPlane}
	w := newWorkspace(t, config)

	step(t, "one node needs no tunnels", func(t *testing.T) {
		useNetwork(t, "source-check")
		w.apply(t)
		t.Log(finished(w.progress()))
		lacks(t, "the progress log", w.progress(), "tunnels")
	})
	step(t, "the first pool to cross a network that checks sources gets tunnels", func(t *testing.T) {
		useMachine(t, "h2", "vm")
		on(t, "h2", install+"ipset nftables")
		config.workers = hosts("h2")
		progress := w.change(t, config)
		t.Log(finished(progress))
		contains(t, progress, "try IP-in-IP tunnels between all nodes")
		lacks(t, "the progress log", progress, "try UDP")
		expectPodTraffic(t, "h1", "h1", "h2")
	})
	step(t, "a network that begins to drop IP-in-IP is drift, and udp ends it", func(t *testing.T) {
		useNetwork(t, "no-ipip")
		contains(t, strings.Join(w.drift(t), "\n"), "pod traffic is broken")
		config.plane = encapsulation("udp")
		w.change(t, config)
		contains(t, on(t, "h2", "ip -d link show type ipip"), "encap gue")
	})
	step(t, "a setting that the network cannot carry is taken back, also after a kill", func(t *testing.T) {
		bad := config
		bad.plane = encapsulation("ipip")
		w.write(t, bad)
		w.killInSwitchOfTunnels(t, "h1", "ipip")
		w.expectFailure(t, "apply -auto-approve", "the network must carry IP protocol 4",
			"The cluster is back to UDP tunnels between all nodes")
		assert.Check(
			t,
			cmp.Regexp(`(?s)go back to UDP tunnels.*: done.*change the pod network's tunnels`, w.progress()),
		)
		w.change(t, config)
	})
	step(t, "kube-proxy works with IPVS", func(t *testing.T) {
		config.plane += `kube_proxy_mode = "ipvs"`
		w.change(t, config)
		on(t, "h2", "grep -q 0A600001:01BB /proc/net/ip_vs")
		expectPodTraffic(t, "h1", "h1", "h2")
	})
	step(t, "a removal leaves nothing", func(t *testing.T) {
		config.workers = nil
		w.change(t, config)
		expectNothingLeft(t, "h2")
	})
	step(t, "auto ends in UDP for a host with a /32 address where IP-in-IP is dropped", func(t *testing.T) {
		const ipvs = `kube_proxy_mode = "ipvs"`
		config.plane = encapsulation("ipip") + ipvs
		w.change(t, config)
		useMachine(t, "h2", "vm", "--no-subnet")
		config.plane, config.workers = encapsulation("auto")+ipvs, hosts("h2")
		contains(t, w.change(t, config), "try UDP tunnels between all nodes")
		expectPodTraffic(t, "h1", "h1", "h2")
	})
}

// killInSwitchOfTunnels kills an apply once it has given kube-router another kind of tunnel.
func (w *workspace) killInSwitchOfTunnels(t *testing.T, server, kind string) {
	t.Helper()
	struck, out, _ := w.interruptAt(t, "apply -auto-approve", 0,
		func(_, _, step string) bool { return step == "change the pod network's tunnels" },
		func(process *exec.Cmd) {
			defer kill(process)
			until(t, server, "kubectl -n kube-system get daemonset kube-router -o yaml | grep -q overlay-encap="+kind)
		})
	assert.Assert(t, struck, out)
}
