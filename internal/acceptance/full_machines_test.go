//go:build acceptance && full

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// bootTime bounds the wait for an emulated machine.
const bootTime = 15 * time.Minute

// useMachine makes a host a virtual machine, and waits until it has booted.
func useMachine(t *testing.T, name, system string, flags ...string) {
	t.Helper()
	lab(t, append([]string{"wipe", name, "--system", system}, flags...)...)
	on(t, name, "systemctl is-system-running --wait")
}

func useNetwork(t *testing.T, kind string) {
	t.Helper()
	lab(t, "network", kind)
}

// reboot returns once the node is Ready with its new boot ID, and its pods run. No apply helps it.
func reboot(t *testing.T, server, name string) {
	t.Helper()
	const readBootID = "cat /proc/sys/kernel/random/boot_id"
	before := on(t, name, readBootID)
	on(t, name, "systemd-run --quiet --on-active=1 systemctl reboot")
	untilBooted(t, name, `[ "$(`+readBootID+`)" != `+before+` ]`)
	untilNodeWorks(t, server, name)
}

// untilBooted is until with the patience that an emulated boot needs.
func untilBooted(t *testing.T, name, script string) {
	t.Helper()
	untilWithin(t, bootTime, name, script+" && systemctl is-system-running --wait")
}

func untilNodeWorks(t *testing.T, server, name string) {
	t.Helper()
	bootID := on(t, name, "cat /proc/sys/kernel/random/boot_id")
	untilWithin(
		t,
		bootTime,
		server,
		`[ "$(kubectl get node `+name+` -o jsonpath='{.status.nodeInfo.bootID}')" = `+bootID+` ] &&
kubectl wait --timeout=0 --for=condition=Ready node/`+name,
	)
	untilWithin(
		t,
		bootTime,
		name,
		`for app in kube-proxy kube-router probe; do crictl ps -q --name "^$app\$" | grep -q . || exit; done`,
	)
	untilWithin(t, bootTime, server,
		"kubectl -n kube-system wait --timeout=0 --for=condition=Ready pods --field-selector spec.nodeName="+name)
}

// expectPodTraffic has a pod on each host fetch a megabyte from a pod on the other, directly and through a Service.
// The pods are a user's, and none of Slipway's own tests is used.
func expectPodTraffic(t *testing.T, server, a, b string) {
	t.Helper()
	expectPodTrafficWith(t, "docker.io/library", server, a, b)
}

func expectPodTrafficWith(t *testing.T, repository, server, a, b string) {
	t.Helper()
	manifest, err := os.ReadFile("testdata/file-server.yaml")
	assert.NilError(t, err)
	for _, name := range []string{a, b} {
		feed(
			t,
			server,
			"kubectl apply -f -",
			strings.NewReplacer("NODE", name, "REPOSITORY", repository).Replace(string(manifest)),
		)
	}
	on(t, server, "kubectl wait --timeout=5m --for=condition=Ready pods -l app=files")
	for from, to := range map[string]string{a: b, b: a} {
		pod := on(t, server, "kubectl get pod files-"+to+" -o jsonpath='{.status.podIP}'")
		// kube-proxy learns of an endpoint only after its pod is Ready, which takes an emulated host seconds.
		service := on(t, server, "kubectl get service files-"+to+" -o jsonpath='{.spec.clusterIP}'")
		until(t, from, "timeout 10 bash -c '</dev/tcp/"+service+"/80'")
		script := "wget -q -T 60 -O - " + pod + ":8080/file | wc -c; wget -q -T 60 -O - files-" + to + "/file | wc -c"
		got := on(t, server, "kubectl exec files-"+from+" -- sh -c '"+script+"' 2>&1")
		assert.Equal(t, got, "1048576\n1048576", "from %s to %s", from, to)
	}
	on(t, server, "kubectl delete pods,services -l app=files")
}

// expectNothingLeft holds that a former node has no trace of the cluster in its kernel, and none of its units.
// The host needs ipset and nft for the look.
func expectNothingLeft(t *testing.T, name string) {
	t.Helper()
	left := on(t, name, `command -v ipset >/dev/null; command -v nft >/dev/null; set +e; {
ip -o link show | grep -E ' (tun-|kube-|veth)'
ip route show table all | grep -E '10\.244\.|10\.96\.| table 77'
ip rule show | grep -vE 'lookup (local|main|default)'
ip fou show
ipset list -name
nft list ruleset | grep -iE 'kube|node port|cni-'
grep -E '^(TCP|UDP)' /proc/net/ip_vs
grep -E 'kubelet|containerd' /proc/mounts
pgrep -l 'kube|containerd|pause|haproxy'
find /etc -name '*slipway*' -type f ! -path '*.slipway-aside-*'
} 2>/dev/null; true`)
	assert.Equal(t, left, "")
}

// TestFullMachinesAsAWorker has the control plane in a container, so that only the worker is emulated.
func TestFullMachinesAsAWorker(t *testing.T) {
	t.Parallel()
	useHosts(t, "h1", "h2")
	config := layout{members: hosts("h1"), servers: hosts("h1"), plane: "allow_workloads = true"}
	w := newWorkspace(t, config)
	w.apply(t)
	useMachine(t, "h2", "vm")
	config.workers = hosts("h2")
	w.write(t, config)

	step(t, "all that keeps a kubelet from working is refused at once", func(t *testing.T) {
		on(t, "h2", install+`systemd-zram-generator ipset nftables
echo ,,S | sfdisk --quiet --append --force /dev/vda 2>/dev/null; partx --update /dev/vda; mkswap -q /dev/vda2
systemctl daemon-reload; systemctl restart swap.target; [ "$(grep -c /dev/ /proc/swaps)" = 2 ]
echo 'install overlay /bin/false' >/etc/modprobe.d/hardening.conf
date -s '+2 minutes'`)
		w.expectRefusal(t, "h2: swap is on (", "/dev/zram0", "/dev/vda2", "systemctl mask swap.target",
			"h2: its clock is about", "is told not to load the kernel modules overlay")
		on(t, "h2", "rm /etc/modprobe.d/hardening.conf; date -s '-2 minutes'")
	})
	step(t, "swap that would come back at the next boot is refused too", func(t *testing.T) {
		on(t, "h2", "swapoff -a")
		w.expectRefusal(t, "h2: systemd turns swap on at the next boot", "dev-zram0.swap", "part2.swap")
		on(t, "h2", "systemctl mask swap.target")
	})
	step(t, "it joins with less than 5 GiB free, and pods reach each other", func(t *testing.T) {
		on(t, "h2", `[ "$(df --output=avail -m / | tail -n 1)" -lt 5120 ]`)
		t.Log(finished(w.change(t, config)))
		assert.Equal(t, on(t, "h2", "stat -f -c %T /sys/fs/cgroup; sysctl -n net.netfilter.nf_conntrack_max"),
			"cgroup2fs\n131072")
		on(t, "h2", "grep -q cri-containerd.apparmor.d /sys/kernel/security/apparmor/profiles")
		expectPodTraffic(t, "h1", "h1", "h2")
	})
	step(t, "a restart of systemd-networkd keeps the routes and the rule", func(t *testing.T) {
		const show = "ip route show proto 17; ip rule show table 77"
		before := on(t, "h2", show)
		contains(t, before, "via "+address("h1"), "lookup 77")
		assert.Equal(t, on(t, "h2", "systemctl restart systemd-networkd\n"+
			"/usr/lib/systemd/systemd-networkd-wait-online -i eth0; sleep 2; "+show), before)
	})
	step(t, "a reboot needs no apply", func(t *testing.T) {
		reboot(t, "h1", "h2")
		assert.Equal(t, on(t, "h2", "sed 1d /proc/swaps; sysctl -n net.netfilter.nf_conntrack_max"), "131072")
		w.expectEmptyPlan(t)
	})
	step(t, "a wrong clock is drift", func(t *testing.T) {
		on(t, "h2", "date -s '+2 minutes'")
		contains(t, strings.Join(w.drift(t), "\n"), "h2: its clock is")
		on(t, "h2", "date -s '-2 minutes'")
	})
	step(t, "kube-proxy works with nftables", func(t *testing.T) {
		config.plane += "\nkube_proxy_mode = \"nftables\""
		w.change(t, config)
		on(t, "h2", "nft list table ip kube-proxy | grep -q 10.96.0.1")
		expectPodTraffic(t, "h1", "h1", "h2")
	})
	step(t, "a removal leaves nothing", func(t *testing.T) {
		const operators = "from 192.0.2.0/24 lookup 77"
		on(t, "h2", "ip tunnel add tun-office mode ipip remote 10.77.0.200; ip rule add "+operators)
		config.workers = nil
		w.change(t, config)
		on(t, "h2", "ip link delete tun-office; ip rule delete "+operators)
		expectNothingLeft(t, "h2")
	})
}

// TestFullMachinesTheRedHatWay runs on Debian with dnf, firewalld, NetworkManager and SELinux, and not on Red Hat.
func TestFullMachinesTheRedHatWay(t *testing.T) {
	t.Parallel()
	useHosts(t, "h3", "h4")
	useMachine(t, "h4", "vm-redhat")
	const showGuards = "getenforce; systemctl is-active firewalld NetworkManager"
	const guardsAreOn = "Enforcing\nactive\nactive"
	assert.Equal(t, on(t, "h4", "command -v apt-get || modprobe -qn br_netfilter || { "+showGuards+"; }"), guardsAreOn)
	const showRules = "firewall-cmd --list-all-zones; firewall-cmd --get-policies; firewall-cmd --get-ipsets"
	rules := on(t, "h4", showRules)
	config := layout{members: hosts("h4"), servers: hosts("h3"), workers: hosts("h4"), plane: "allow_workloads = true"}
	w := newWorkspace(t, layout{})

	step(t, "without the running kernel's modules in the repository, it is refused", func(t *testing.T) {
		on(t, "h4", "echo 'exclude=kernel-modules-extra-*deb*' >>/etc/yum.repos.d/lab.repo")
		w.write(t, config)
		w.expectFailure(t, "apply -auto-approve", "lacks the modules br_netfilter", "and reboot")
		on(t, "h4", "[ ! -e /usr/local/bin/kubelet ]; sed -i /^exclude/d /etc/yum.repos.d/lab.repo")
	})
	step(t, "it serves etcd, and joins with the running kernel's modules", func(t *testing.T) {
		t.Log(finished(w.change(t, config)))
		on(
			t,
			"h4",
			`rpm -q haproxy conntrack-tools iptables "kernel-modules-extra-$(uname -r)"; [ ! -e /lib/modules/99-1 ]`,
		)
		contains(t, on(t, "h4", "ps -o label= -C haproxy"), "haproxy_t")
		contains(t, on(t, "h4", "nmcli -t -f DEVICE,STATE device"), "kube-bridge:unmanaged")
		assert.Equal(t, on(t, "h4", showGuards), guardsAreOn)
		expectPodTraffic(t, "h3", "h3", "h4")
	})
	// The reload comes first: just after a boot, an emulated host is too busy to answer within D-Bus's 25 seconds.
	step(t, "a reload of firewalld needs no apply", func(t *testing.T) {
		on(t, "h4", "firewall-cmd --reload")
		w.expectEmptyPlan(t)
	})
	step(t, "a reboot needs no apply", func(t *testing.T) {
		reboot(t, "h3", "h4")
		w.expectEmptyPlan(t)
	})
	step(t, "a destroy closes the firewall again", func(t *testing.T) {
		w.must(t, "destroy", "-auto-approve")
		assert.Equal(t, on(t, "h4", showRules), rules)
	})
}

func TestFullMachinesOfARM64(t *testing.T) {
	t.Parallel()
	useHosts(t, "h5", "h6")
	useMachine(t, "h6", "vm-arm64")
	const repository = "registry.lab.test/multi"
	config := layout{
		members: hosts("h5"), servers: hosts("h5"), workers: hosts("h6"),
		plane: fmt.Sprintf("allow_workloads = true\nimage_repository = %q\nkube_router_repository = %[1]q", repository),
	}
	w := newWorkspace(t, config)
	t.Log(finished(w.change(t, config)))
	const architectures = "kubectl get nodes -o jsonpath='{.items[*].status.nodeInfo.architecture}'"
	assert.Equal(t, on(t, "h5", architectures), "amd64 arm64")
	expectPodTrafficWith(t, repository, "h5", "h5", "h6")
}
