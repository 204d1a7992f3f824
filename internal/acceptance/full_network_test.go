//go:build acceptance && full

package acceptance

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const (
	brokenTraffic  = "pod traffic is broken: "
	installNft     = "apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qqy nftables >/dev/null"
	removeFirewall = "nft delete table inet fw"
)

// onlySSH is a firewall that lets in nothing else. Its last rule drops or rejects.
func onlySSH(lastRule string) string {
	return `nft -f - <<EOF
table inet fw {
	chain in {
		type filter hook input priority 0;
		iif lo accept
		ct state established,related accept
		tcp dport 22 accept
		` + lastRule + `
	}
}
EOF`
}

// networkFault is something that the operator has done. A plan names it, and an apply leaves it.
type networkFault struct{ name, host, script, undo, line string }

func operatorsNetworkFaults(t *testing.T) []networkFault {
	rangeOf := func(name string) string {
		return on(t, "h1", "kubectl get node "+name+" -o jsonpath='{.spec.podCIDR}'")
	}
	const forwardChain = "nft add table inet fw; nft add chain inet fw f '{ type filter hook forward priority 0; "
	const closeDNS = `{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"},
"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}}`
	return []networkFault{
		{
			name: "a forward chain drops everything", host: "h5",
			script: forwardChain + "policy drop; }'", undo: removeFirewall,
			line: "h5: " + brokenTraffic + "pods cannot reach pods on other nodes, reach a Service, " +
				"resolve a name or leave the cluster; " +
				"its firewall drops forwarded packets: nftables table inet fw, chain f (policy drop)",
		},
		{
			name: "the same on a server", host: "h2",
			script: forwardChain + "policy drop; }'", undo: removeFirewall,
			line: "h2: " + brokenTraffic + "pods cannot reach pods on other nodes…nftables table inet fw…",
		},
		{
			name: "pods' packets to each other are rejected", host: "h5",
			script: forwardChain + "}'; nft add rule inet fw f ip saddr 10.244.0.0/16 ip daddr 10.244.0.0/16 reject",
			undo:   removeFirewall,
			line:   "h5: " + brokenTraffic + "pods cannot reach pods on other nodes…chain f (…reject…)",
		},
		{
			name: "iptables drops DNS", host: "h4",
			script: "iptables -t raw -I PREROUTING -i kube-bridge -p udp --dport 53 -j DROP",
			undo:   "iptables -t raw -D PREROUTING -i kube-bridge -p udp --dport 53 -j DROP",
			line:   "h4: " + brokenTraffic + "pods cannot resolve a name…iptables table raw, chain PREROUTING (…DROP)",
		},
		{
			name: "pods may not leave the cluster", host: "h5",
			script: forwardChain + "}'; nft add rule inet fw f ip daddr 10.77.0.1 drop", undo: removeFirewall,
			line: "h5: " + brokenTraffic + "pods cannot leave the cluster; …(ip daddr 10.77.0.1 drop)",
		},
		{
			name: "a route discards one node's pods", host: "h5",
			script: "ip route add blackhole " + strings.Replace(rangeOf("h2"), "/24", "/25", 1),
			undo:   "ip route flush type blackhole",
			line:   "h5: " + brokenTraffic + "pods cannot reach pods on h2…; it has the route \"blackhole …\"",
		},
		{
			name: "an interface has a smaller MTU than the others", host: "h5",
			script: "ip link set eth0 mtu 1300", undo: "ip link set eth0 mtu 1500",
			line: "h5: " + brokenTraffic + "packets of 1… bytes are lost, and small ones get through; " +
				"its interface eth0 has the MTU 1300",
		},
		{
			name: "forwarding is off on one interface", host: "h4",
			script: "sysctl -qw net.ipv4.conf.eth0.forwarding=0", undo: "sysctl -qw net.ipv4.conf.eth0.forwarding=1",
			line: "h4: " + brokenTraffic + "…; sysctl net.ipv4.conf.eth0.forwarding is 0",
		},
		{
			name: "the host's name server is gone", host: "h4",
			script: "cp /etc/resolv.conf /root/; echo nameserver 10.77.0.99 >/etc/resolv.conf",
			undo:   "cat /root/resolv.conf >/etc/resolv.conf",
			line: "h4: " + brokenTraffic + "pods cannot leave the cluster; " +
				"its name servers (10.77.0.99) do not answer the host either",
		},
		{
			name: "the default route is gone", host: "h4",
			script: "ip route delete default", undo: "ip route add default via 10.77.0.1",
			line: "h4: " + brokenTraffic + "pods cannot leave the cluster; it has lost its default route",
		},
		{
			name: "a node's firewall admits only SSH", host: "h5", script: onlySSH("drop"), undo: removeFirewall,
			line: "h5: its TCP port 10250 cannot be reached from h1 or h2; " +
				"its firewall drops incoming packets: nftables table inet fw, chain in (drop)",
		},
		{
			name: "a NetworkPolicy closes CoreDNS", host: "h1",
			script: "echo '" + closeDNS + "' | " + system + "apply -f -; sleep 3",
			undo:   system + "delete networkpolicy deny",
			line:   "prod: pods cannot resolve a name: …the NetworkPolicy kube-system/deny",
		},
	}
}

func TestFullNetwork(t *testing.T) {
	useHosts(t, "h1", "h2", "h3", "h4", "h5")
	config := fiveHosts()
	config.workers = hosts("h4")
	w := newWorkspace(t, config)
	w.change(t, config)
	for _, name := range hosts("h2 h5") {
		on(t, name, installNft)
	}

	config = fiveHosts()
	w.write(t, config)
	for _, rule := range []string{"drop", "reject"} {
		t.Run("a host that admits only SSH is refused, with "+rule, func(t *testing.T) {
			on(t, "h5", onlySSH(rule))
			defer on(t, "h5", removeFirewall)
			w.expectRefusal(t, "h5: its TCP ports 179, 10250 cannot be reached from h1 or h2", "nftables table inet fw")
			on(t, "h5", "test ! -e /var/lib/slipway/kubelet.json")
		})
	}
	t.Run("such a host is refused as an etcd member too", func(t *testing.T) {
		on(t, "h5", onlySSH("drop"))
		defer on(t, "h5", removeFirewall)
		newWorkspace(t, layout{members: hosts("h4 h5 h6")}).expectRefusal(t,
			"h5: its TCP ports 2379, 2380 cannot be reached from h4 or h6", "nftables table inet fw")
	})
	// The probe meets the strictest level, and so h5's can be made.
	on(t, "h1", "kubectl label namespace kube-system pod-security.kubernetes.io/warn=restricted")
	verdict := on(t, "h1", system+"get daemonset slipway-probe -o json | kubectl replace --dry-run=server -f - 2>&1")
	assert.Equal(
		t,
		verdict,
		"daemonset.apps/slipway-probe replaced (server dry run)",
		"what Pod Security says of the probe",
	)
	on(t, "h1", "kubectl label namespace kube-system pod-security.kubernetes.io/warn-")
	w.change(t, config)

	for _, fault := range operatorsNetworkFaults(t) {
		t.Run(fault.name, func(t *testing.T) {
			on(t, fault.host, fault.script)
			w.expectDrift(t, fault.line)
			if fault.name == "a forward chain drops everything" {
				contains(t, w.must(t, "apply", "saved.tfplan"), "nftables table inet fw")
			}
			on(t, fault.host, fault.undo)
			w.expectEmptyPlan(t)
		})
	}
	t.Run("another finding on the node does not hide its traffic", func(t *testing.T) {
		fault := operatorsNetworkFaults(t)[0]
		on(t, "h5", fault.script+"; systemctl disable -q kubelet")
		w.expectDrift(t, fault.line, "h5: kubelet is disabled; want it enabled")
		on(t, "h5", fault.undo)
		w.repair(t)
	})
	w.expectRepairs(t, []tampering{
		{
			name: "kube-proxy hangs, and its rules are gone", host: "h4",
			script: "kill -STOP $(pidof kube-proxy); iptables -t nat -F KUBE-SERVICES",
			line: "h4: " + brokenTraffic + "pods cannot reach a Service or resolve a name; " +
				"kube-proxy's rules are missing",
		},
		{
			name: "the bridge is down", host: "h5", script: "ip link set kube-bridge down",
			line: "h5: " + brokenTraffic + "…; the interface kube-bridge is down",
		},
	})
	t.Run("rule 4: a worker in maintenance gives the control plane no drift", func(t *testing.T) {
		away := config
		away.host = map[string]string{"h5": "maintenance = true"}
		w.change(t, away)
		const proxyPod = "pods -l k8s-app=kube-proxy --field-selector spec.nodeName=h5"
		on(t, "h5", "systemd-run -q -u crash sh -c 'while sleep 1; do pkill -9 -x kube-proxy; done'")
		until(t, "h1", system+"get "+proxyPod+" | grep -q CrashLoopBackOff")
		w.expectEmptyPlan(t)
		on(t, "h5", "systemctl stop crash")
		on(t, "h1", system+"delete "+proxyPod)
		w.change(t, config)
		assert.Equal(t, on(t, "h1", "kubectl get nodes -o jsonpath='{..slipway/maintenance}'"), "")
	})
	t.Run("adding the probe restarts nothing", func(t *testing.T) {
		const programs = "pidof kubelet containerd kube-proxy kube-router"
		before := on(t, "h1", programs+" kube-apiserver") + on(t, "h5", programs)
		on(t, "h1", system+"delete daemonset/slipway-probe networkpolicy/slipway-probe configmap/slipway-addon-probe")
		w.expectDrift(t, "prod: the add-on probe is not installed with the current settings")
		w.repair(t)
		assert.Equal(t, on(t, "h1", programs+" kube-apiserver")+on(t, "h5", programs), before, "the process IDs")
	})
}

// churn starts and deletes pods without end. It adds a line to a file each time that all of them have run.
const churn = `while true; do
kubectl create deployment churn --replicas 6 --image registry.k8s.io/pause:3.10.1
kubectl rollout status deployment churn && echo >>/root/rounds
kubectl delete deployment churn
done`

func TestFullNetworkGivesFiftyEmptyPlansWhilePodsComeAndGo(t *testing.T) {
	useHosts(t, "h1", "h2", "h3", "h4", "h5")
	w := newWorkspace(t, fiveHosts())
	w.change(t, fiveHosts())
	feed(t, "h1", "cat >/root/churn; systemd-run -q -u churn -E KUBECONFIG=$KUBECONFIG sh /root/churn", churn)
	until(t, "h1", "test -s /root/rounds")
	on(t, "h1", ": >/root/rounds")
	for range 50 {
		w.expectEmptyPlan(t)
	}
	rounds := on(t, "h1", "wc -l </root/rounds")
	t.Logf("six pods were started and deleted %s times meanwhile", rounds)
	assert.Assert(t, rounds != "0", "no pods ran during the plans")
}
