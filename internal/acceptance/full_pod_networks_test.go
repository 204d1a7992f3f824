//go:build acceptance && full

package acceptance

import (
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// exampleWorkspace holds a copy of a folder of examples.
func exampleWorkspace(t *testing.T, folder string) *workspace {
	t.Helper()
	w := &workspace{dir: t.TempDir(), program: "terraform"}
	assert.NilError(t, os.CopyFS(w.dir, os.DirFS("../../examples/"+folder)))
	if !strings.Contains(w.read(t, "main.tf"), "required_providers") {
		w.put(t, "providers.tf", requiredProviders)
	}
	w.must(t, "init")
	return w
}

func addressV6(name string) string { return strings.Replace(address(name), "10.77.0.", "fd00:77::", 1) }

func TestFullPodNetworksDualStack(t *testing.T) {
	nodes := useHosts(t, "h1", "h2", "h3")
	lab(t, "wipe", "--system", "debian-13", "h3")
	w := exampleWorkspace(t, "guides/dual-stack")
	addAddress := func(name string) { on(t, name, "ip address add "+addressV6(name)+"/64 dev eth0 nodad") }

	step(t, "a host that lacks its address is refused", func(t *testing.T) {
		addAddress("h1")
		addAddress("h2")
		contains(t, w.must(t, "plan"), "h3: has no interface with the address fd00:77::13")
		addAddress("h3")
	})
	step(t, "pods and Services have both families", func(t *testing.T) {
		// A stand-in for a router's advertisement.
		on(t, "h2", "ip -6 route add default via fe80::1 dev eth0 proto ra")
		on(t, "h3", strings.Replace(installUFW, "IPV6=no", "IPV6=yes", 1)+enableUFW)
		w.apply(t)
		t.Log(finished(w.progress()))
		w.expectEmptyPlan(t)
		assert.Equal(t, on(t, "h2", "cat /proc/sys/net/ipv6/conf/eth0/accept_ra"), "2")
		expectPodTraffic(t, "h1", "h2", "h3")
		expectIPv6Traffic(t, "h1", "h2", "h3")
	})
	w.expectRepairs(t, []tampering{
		{
			name: "forwarding is turned off", host: "h2", script: "echo 0 >/proc/sys/net/ipv6/conf/all/forwarding",
			line: "h2: sysctl net.ipv6.conf.all.forwarding is 0, want 1", quiet: true,
		},
		{
			name: "a rule drops only IPv6", host: "h2",
			script: "ip6tables -t raw -I PREROUTING -s fd00:10:244::/56 -d fd00:10:244::/56 -j DROP",
			line:   "h2: pod traffic is broken: over IPv6, pods cannot reach pods on other nodes…",
			undo:   "ip6tables -t raw -F PREROUTING",
		},
	})
	t.Run("a Node that is made again keeps both ranges", func(t *testing.T) {
		const ranges = "kubectl get node h2 -o jsonpath='{.spec.podCIDRs}'"
		before := on(t, "h1", ranges)
		on(t, "h1", "kubectl delete node h2")
		w.drift(t)
		w.repair(t)
		assert.Equal(t, on(t, "h1", ranges), before)
	})
	t.Run("a host that leaves keeps no route or rule", func(t *testing.T) {
		w.edit(t, "main.tf", `h3 = {`, `# h3 = {`)
		w.apply(t)
		w.expectEmptyPlan(t)
		left := "{ ip -6 route show table all; ip -6 rule; ip6tables-save; } | grep -iE 'fd00:10:|kube|fd00:77::1[12]'"
		assert.Equal(t, on(t, nodes[2], left+" || true"), "")
	})
}

// expectIPv6Traffic has a user's pod on one host fetch a megabyte from one on another, directly and by a Service.
func expectIPv6Traffic(t *testing.T, server, from, to string) {
	t.Helper()
	manifest, err := os.ReadFile("testdata/file-server.yaml")
	assert.NilError(t, err)
	for _, name := range []string{from, to} {
		onNode := strings.NewReplacer("NODE", name, "REPOSITORY", "docker.io/library",
			"  ports:", "  ipFamilies: [IPv6]\n  ports:")
		feed(t, server, "kubectl apply -f -", onNode.Replace(string(manifest)))
	}
	on(t, server, "kubectl wait --timeout=5m --for=condition=Ready pods -l app=files")
	pod := on(t, server, "kubectl get pod files-"+to+" -o jsonpath='{.status.podIPs[1].ip}'")
	service := on(t, server, "kubectl get service files-"+to+" -o jsonpath='{.spec.clusterIP}'")
	contains(t, pod+" "+service, "fd00:10:244:", "fd00:10:96:")
	until(t, from, "timeout 10 bash -c '</dev/tcp/"+service+"/80'")
	script := "wget -q -T 60 -O - [" + pod + "]:8080/file | wc -c; wget -q -T 60 -O - files-" + to + "/file | wc -c"
	assert.Equal(t, on(t, server, "kubectl exec files-"+from+" -- sh -c '"+script+"' 2>&1"), "1048576\n1048576")
	on(t, server, "kubectl delete pods,services -l app=files")
}

// TestFullPodNetworksFromAChart runs the guide's example on containers, which have no IPVS and load no modules.
// So the chart cannot serve Services, and the apply must not pass for a success.
func TestFullPodNetworksFromAChart(t *testing.T) {
	useHosts(t, "h4", "h5")
	w := exampleWorkspace(t, "guides/own-cni")
	w.put(t, "main.tf", strings.NewReplacer(
		"h1 =", "h4 =", "h2 =", "h4 =", "h3 =", "h5 =", "0.11", "0.14", "0.12", "0.14", "0.13", "0.15",
		`["ip_vs", "ip_vs_rr", "dummy"]`, "[]", "serviceProxy = true", "serviceProxy = false",
	).Replace(w.read(t, "main.tf")))

	step(t, "a network in which no Service works fails the release", func(t *testing.T) {
		w.expectFailure(t, "apply -auto-approve", "the pod network does not work; a pod on h4", "reach a Service")
		lacks(t, "the DaemonSets", on(t, "h4", "kubectl get -n kube-system daemonsets"), "kube-proxy")
	})
	step(t, "with kube-proxy, the next apply proves it", func(t *testing.T) {
		w.edit(t, "main.tf", `kube_proxy_mode    = "none"`, "")
		w.apply(t)
		w.expectEmptyPlan(t)
		expectPodTraffic(t, "h4", "h4", "h5")
	})
}

// TestFullMachinesWithoutKubeProxy applies the guide's example as it is.
func TestFullMachinesWithoutKubeProxy(t *testing.T) {
	useHosts(t, "h1", "h2", "h3")
	useServerMachine(t, "h2")
	useMachine(t, "h3", "vm")
	w := exampleWorkspace(t, "guides/own-cni")
	w.apply(t)
	t.Log(finished(w.progress()))
	w.expectEmptyPlan(t)
	lacks(t, "the DaemonSets", on(t, "h2", "kubectl get -n kube-system daemonsets"), "kube-proxy")
	// The number is the address of the API's Service.
	on(t, "h3", "grep -q '^ip_vs_rr ' /proc/modules; grep -q 'TCP  0A600001:01BB' /proc/net/ip_vs")
	expectPodTraffic(t, "h2", "h2", "h3")
}
