//go:build acceptance && full

package acceptance

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

const virtualIP = "10.77.0.100"

func virtualIPAt(address string) string { return fmt.Sprintf("virtual_ip { address = %q }\n", address) }

// holders names those of the hosts that have the virtual IP.
func holders(t *testing.T, names []string) []string {
	t.Helper()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !strings.Contains(on(t, name, "ip -o address show"), virtualIP+"/")
	})
}

// timeUntilReady asks the API as a person would, and returns how long it takes to get an answer.
func timeUntilReady(t *testing.T, kubeconfig string) time.Duration {
	t.Helper()
	began := time.Now()
	assert.NilError(t, converge.Await(t.Context(), 2*time.Minute, func(ctx context.Context) error {
		return exec.CommandContext(ctx, "kubectl", "--kubeconfig", kubeconfig, "--request-timeout=500ms",
			"get", "--raw", "/version").Run()
	}))
	return time.Since(began).Round(100 * time.Millisecond)
}

func TestFullProductionServers(t *testing.T) {
	three := useHosts(t, "h1", "h2", "h3")
	const base = "allow_workloads = true\n"
	config := layout{members: three, servers: three, plane: base, more: groundOutputs}
	w := newWorkspace(t, config)
	w.apply(t)
	with := func(settings string) layout {
		changed := config
		changed.plane = base + settings
		return changed
	}

	t.Run("an address that cannot be the virtual IP is refused", func(t *testing.T) {
		before := started(t, "kubelet", three...) + on(t, "h1", "pidof kube-apiserver")
		w.write(t, with(virtualIPAt(address("h4"))))
		w.expectRefusal(t, "the virtual IP 10.77.0.14 is in use")
		w.write(t, with(virtualIPAt("10.78.0.100")))
		w.expectRefusal(t, "h1: cannot hold the virtual IP 10.78.0.100")
		// A stand-in for a cloud that drops packets from an address which it has not handed out.
		on(t, "h2", "iptables -I INPUT -s "+virtualIP+" -j DROP")
		w.write(t, with(virtualIPAt(virtualIP)))
		w.expectFailure(t, "apply -auto-approve", "the network does not carry it")
		on(t, "h2", "iptables -D INPUT -s "+virtualIP+" -j DROP")
		assert.Equal(t, len(holders(t, three)), 0)
		assert.Equal(t, started(t, "kubelet", three...)+on(t, "h1", "pidof kube-apiserver"), before, "what runs")
	})
	step(t, "a running cluster gets one, and kubeconfigs use it", func(t *testing.T) {
		w.write(t, with(virtualIPAt(virtualIP)))
		contains(t, w.must(t, "plan"), "start slipway-keepalived", "restart kube-apiserver")
		t.Log(finished(w.change(t, with(virtualIPAt(virtualIP)))))
		contains(t, w.must(t, "output", "-raw", "kubeconfig"), "https://"+virtualIP+":6443")
		assert.Equal(t, len(holders(t, three)), 1)
	})
	kubeconfig := groundOf(t, w, "h1").kubeconfig
	step(t, "it moves when its holder's API server hangs, and when its holder loses power", func(t *testing.T) {
		holder := holders(t, three)[0]
		on(t, holder, "pkill -STOP -x kube-apiserver")
		t.Logf("it answers %s after the API server has stopped", timeUntilReady(t, kubeconfig))
		on(t, holder, "pkill -CONT -x kube-apiserver")
		until(t, holder, "kubectl get --raw /readyz")
		assert.Check(t, holders(t, three)[0] != holder)

		holder = holders(t, three)[0]
		lab(t, "stop", holder)
		t.Logf("it answers %s after the power cut", timeUntilReady(t, kubeconfig))
		lab(t, "start", holder)
		until(t, holder, "kubectl wait --for=condition=Ready node --all")
		w.apply(t)
		assert.Check(t, holders(t, three)[0] != holder, "a host that comes back takes the address")
	})
	t.Run("two holders, and none, are drift", func(t *testing.T) {
		holder := holders(t, three)[0]
		other := three[(slices.Index(three, holder)+1)%len(three)]
		on(t, other, "ip address add "+virtualIP+"/32 dev eth0")
		w.expectDrift(t, "prod: the virtual IP "+virtualIP+" is held by h…, h…; want one holder")
		w.repair(t)
		for _, name := range three {
			on(t, name, "pkill -STOP -x keepalived; ip address flush to "+virtualIP)
		}
		w.expectDrift(t, "prod: the virtual IP "+virtualIP+" is held by no host; want one holder")
		for _, name := range three {
			on(t, name, "pkill -CONT -x keepalived; systemctl stop slipway-keepalived")
		}
		w.expectDrift(t, "h1: slipway-keepalived is not running…", "h2: slipway-keepalived…", "h3: slipway-keepalived…")
		w.repair(t)
		timeUntilReady(t, kubeconfig)
	})
	step(t, "servers reboot in turn, and never twice, though the apply is killed", func(t *testing.T) {
		testRebootOfServers(t, w, with(virtualIPAt(virtualIP)+`reboot { id = "first" }`))
	})
	step(t, "a server that leaves gives the address up before the others forget it", func(t *testing.T) {
		holder := holders(t, three)[0]
		config.servers = slices.DeleteFunc(slices.Clone(three), func(name string) bool { return name == holder })
		progress := w.change(t, with(virtualIPAt(virtualIP)))
		untilRestarts, _, restarted := strings.Cut(progress, "run keepalived: started")
		assert.Check(t, restarted, progress)
		contains(t, untilRestarts, holder+": give up the virtual IP: done")
		assert.Equal(t, len(holders(t, three)), 1)
	})
	step(t, "a virtual IP that is taken out leaves nothing", func(t *testing.T) {
		w.change(t, config)
		assert.Equal(t, len(holders(t, three)), 0)
		for _, name := range three {
			on(t, name, "! pidof keepalived && ! ls /etc/slipway /etc/systemd/system | grep keepalived")
		}
	})
}
