//go:build acceptance && full

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

var modes = map[string]string{"push": "h2", "pull": "h3", "tunnel": "h4"}

func TestFullKarmada(t *testing.T) {
	s := karmadaScene{fleet: newFleet(t, "allow_workloads = true", "h1", "h2", "h3", "h4"), hubHost: "h1", modes: modes}
	// The hub's pods leave with its address. Only the tunnel can pass this.
	on(t, "h4", "iptables -I INPUT -s 10.77.0.11 -p tcp --dport 6443 -j REJECT")
	s.hub = newWorkspace(t, s.config())
	step(t, "the hub comes up in order", func(t *testing.T) {
		t.Log(finished(s.hub.change(t, s.config(hubOn("local.h1", "")))))
		assert.Equal(t, on(t, "h1", "kubectl -n karmada-system get pods -o jsonpath='{..restartCount}' | tr -d '0 '"),
			"", "the restarts")
		assert.Equal(t, on(t, "h1", "kubectl -n karmada-system get services -o jsonpath='{..nodePort}'"), "32443 32091",
			"what is exposed")
		lacks(t, "the state", s.hub.must(t, "state", "show", "slipway_karmada.hub"), "PRIVATE KEY")
	})
	s.takeHub(t)
	s.members = newWorkspace(t, s.config())
	app := s.helloWorkspace(t, "push", "pull", "tunnel")
	step(t, "each mode joins, and gets a workload", func(t *testing.T) {
		t.Log(finished(s.members.change(t, s.joined("push", "pull", "tunnel"))))
		app.apply(t)
		app.expectEmptyPlan(t)
		s.expectHello(t, "push", "pull", "tunnel")
	})
	t.Run("an agent has only its own rights", s.testAgentRights)
	t.Run("a stuck karmada-agent is named and restarted", s.testStuckAgent)
	t.Run("names", s.testNames)
	t.Run("settings", s.testMemberSettings)
	t.Run("certificates are renewed", s.testRenewal)
	t.Run("a Karmada with members is not destroyed", func(t *testing.T) {
		s.hub.expectFailure(t, "destroy -auto-approve", "still has the members pull, push, tunnel")
		s.expectHello(t, "push", "pull", "tunnel")
	})
	t.Run("other CRDs are checked, and applied", s.testOtherCRDs)
	step(t, "an unjoin deletes nothing that was propagated, and revokes the tunnel", func(t *testing.T) {
		s.propagateClaim(t)
		former := tunnelLogin(t, "h4")
		assert.Equal(t, fmt.Sprint(tunnelAdmits(t, former)), "true", "whether the tunnel admits the member")
		const workload = "kubectl -n hello get deployment/hello persistentvolumeclaim/data -o " +
			"jsonpath='{.items[*].metadata.uid}{..deletionTimestamp}'"
		before := map[string]string{}
		for _, host := range modes {
			before[host] = on(t, host, workload)
		}
		s.members.write(t, s.joined())
		contains(t, s.members.must(t, "plan"), "tunnel: what Karmada has put there stays in the member")
		t.Log(finished(s.members.change(t, s.joined())))
		assert.Equal(t, s.api.kubectl(t, "get clusters -o name"), "", "the clusters")
		for _, host := range modes {
			until(t, host, "! kubectl get deployments,serviceaccounts,secrets,clusterroles -A -o name | grep -E "+
				"'karmada|proxy-agent'")
		}
		s.members.change(t, s.joinedWith("delete_workloads = true", "push", "pull", "tunnel"))
		app.apply(t)
		s.expectHello(t, "push", "pull", "tunnel")
		for _, host := range modes {
			assert.Equal(t, on(t, host, workload), before[host], "the Deployment and the claim in "+host)
		}
		assert.Equal(t, fmt.Sprint(tunnelAdmits(t, former), tunnelAdmits(t, tunnelLogin(t, "h4"))), "false true",
			"whether it admits the former and the new certificate")
	})
	step(t, "with delete_workloads, an unjoin keeps only what holds data", func(t *testing.T) {
		for _, host := range modes {
			on(t, host, "kubectl -n hello create configmap theirs")
		}
		s.members.write(t, s.joined())
		contains(t, s.members.must(t, "plan"),
			"tunnel: unjoining deletes from the member what Karmada has put there: Deployment hello/hello")
		t.Log(finished(s.members.change(t, s.joined())))
		for _, host := range modes {
			until(t, host, "! kubectl get deployments,serviceaccounts,secrets,clusterroles -A -o name | grep -E "+
				"'hello|karmada|proxy-agent'")
			assert.Equal(t,
				on(t, host, "kubectl -n hello get namespace/hello configmap/theirs pvc/data -o "+
					"jsonpath='{..deletionTimestamp}'"),
				"", "what is being deleted")
		}
		s.members.change(t, s.joined("push", "pull", "tunnel"))
		app.apply(t)
		s.expectHello(t, "push", "pull", "tunnel")
	})
	t.Run("a release does not take a dependent claim along", s.testDependentClaim)
	t.Run("an existing Karmada", s.testExistingKarmada)
	t.Run("a dead member", s.testDeadMember)
	t.Run("a destroy keeps the data", func(t *testing.T) {
		s.members.must(t, "destroy", "-auto-approve")
		contains(t, s.hub.must(t, "destroy", "-auto-approve"), "its volumes and its Secret are kept")
		s.hub.change(t, s.config(hubOn("local.h1", "tunnel = false")))
		s.api.kubectl(t, "-n hello get deployment hello")
		assert.Equal(t, on(t, "h1", "kubectl -n karmada-system get services -o jsonpath='{..nodePort}'"), "32443",
			"what is exposed")
		s.takeHub(t)
		s.members.write(t, s.joined("tunnel"))
		s.members.expectRefusal(t, "This Karmada has no tunnel server")
		s.hub.must(t, "destroy", "-auto-approve")
	})
	t.Run("the user's CA, and three members, in a cluster known by its kubeconfig", s.testOwnCA)
}

func (s karmadaScene) testAgentRights(t *testing.T) {
	s.hub.put(t, "agent.kubeconfig", on(t, "h3",
		"kubectl -n karmada-system get secret karmada-agent -o go-template='{{.data.kubeconfig | base64decode}}'"))
	for action, want := range map[string]string{
		"list works -n karmada-es-pull": "yes", "list works -n karmada-es-push": "no",
		"get secret/push -n karmada-cluster": "no",
		"update clusters/pull":               "no", "delete clusters/push": "no", "create deployments": "no",
	} {
		out, _ := karmadaAPI(s.hub.path("agent.kubeconfig")).try("auth can-i " + action + " 2>/dev/null")
		// No is status 1.
		assert.Equal(t, out, want, "whether it may "+action)
	}
}

func (s karmadaScene) testStuckAgent(t *testing.T) {
	on(t, "h3", "pkill -STOP -x karmada-agent")
	s.api.await(t, `get cluster pull -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}'`, "Unknown")
	s.members.expectDrift(t, "pull: Karmada does not hear from karmada-agent…")
	contains(t, s.members.repair(t), "pull: restart karmada-agent: done")
}

func (s karmadaScene) testNames(t *testing.T) {
	w := newWorkspace(t, s.config(s.karmada, karmadaMember("twice", "h2", "second", "push", "")))
	w.expectRefusal(t, "second: this cluster is a member already, as push")
	w.write(t, s.config(s.karmada, karmadaMember("taken", "h1", "pull", "push", "")))
	w.expectRefusal(t, "pull: another cluster is a member under this name")
	s.members.expectEmptyPlan(t)
}

func (s karmadaScene) testMemberSettings(t *testing.T) {
	const fields = "get cluster pull -o jsonpath='{.metadata.labels} {.spec.provider} {.spec.region} {.spec.zones} " +
		"{.spec.proxyURL} {.spec.taints[*].key}'"
	s.api.kubectl(t,
		`patch cluster pull --type=merge -p '{"spec": {"taints": [{"key": "theirs", "effect": "NoSchedule"}]}}'`)
	edited := karmadaMember("pull", "h3", "pull", "tunnel",
		"labels = { tier = \"edge\" }\ncloud_provider = \"metal\"\nregion = \"eu\"\nzones = [\"a\"]")
	s.members.change(t, hcl(s.joined("push", "tunnel").String()+edited))
	assert.Equal(t, s.api.kubectl(t, fields), `{"tier":"edge"} metal eu ["a"] http://127.0.0.1:8088 theirs`,
		"the Cluster")
	s.members.change(t, s.joined("push", "pull", "tunnel"))
	assert.Equal(t, s.api.kubectl(t, fields), "theirs", "the Cluster")
	assert.Equal(t, on(t, "h3", "kubectl -n karmada-system get deployments,secrets -o name | grep proxy || true"), "",
		"what is left of the tunnel")
}

func karmadaSecret(t *testing.T, host, secret, key string) string {
	t.Helper()
	const get = `kubectl -n karmada-system get secret %s -o go-template='{{index .data %q | base64decode}}'`
	return on(t, host, fmt.Sprintf(get, secret, key)) + "\n"
}

func karmadaCA(t *testing.T, name string) pki.Pair {
	t.Helper()
	const secret = "karmada-authorities"
	return pki.Pair{Cert: karmadaSecret(t, "h1", secret, name+".crt"), Key: karmadaSecret(t, "h1", secret, name+".key")}
}

// expire gives a Secret's certificate a new end, as if it had been issued a year ago.
func expire(t *testing.T, host, secret, authority string, end time.Time) {
	t.Helper()
	pair := resign(t, karmadaCA(t, authority), karmadaSecret(t, host, secret, "tls.crt"),
		func(r *pki.Request) { r.NotAfter = end })
	feed(t, host, "kubectl -n karmada-system patch secret "+secret+" --patch-file /dev/stdin",
		fmt.Sprintf(`{"stringData": {"tls.crt": %q, "tls.key": %q}}`, pair.Cert, pair.Key))
}

func (s karmadaScene) testRenewal(t *testing.T) {
	expire(t, "h1", "karmada-apiserver", "ca", time.Now().Add(-time.Minute))
	expire(t, "h1", "karmada-etcd", "etcd-ca", time.Now().Add(24*time.Hour))
	contains(t, strings.Join(s.hub.drift(t), "\n"), "certificate karmada-apiserver: expired on",
		"certificate karmada-etcd: expires on")
	progress := s.hub.repair(t)
	contains(t, progress, "karmada-etcd: upgrade: done", "karmada-apiserver: upgrade: done")
	lacks(t, "the repair", progress, "karmada-controllers: upgrade")

	expire(t, "h4", "proxy-agent", "tunnel-ca", time.Now().Add(24*time.Hour))
	contains(t, strings.Join(s.members.drift(t), "\n"), "tunnel: proxy-agent's certificate expires on")
	s.members.repair(t)
	s.expectHello(t, "tunnel")
}

// testExistingKarmada follows the guide: it knows the hub only by a kubeconfig, and adds a tunnel server of its own.
func (s karmadaScene) testExistingKarmada(t *testing.T) {
	s.members.change(t, s.joined("push", "pull"))
	existing := fmt.Sprintf("locals { karmada = { kubeconfig_path = %q } }\n", s.api)
	w := newWorkspace(t,
		s.config(existing, karmadaMember("edge", "h4", "tunnel", "tunnel", `agent_version = "1.18.2"`)))
	w.expectRefusal(t, "no tunnel server that Slipway knows of", "describe it in a tunnel block")

	w = newWorkspace(t, hcl(requiredProviders))
	assert.NilError(t, os.CopyFS(w.path("example"), os.DirFS("../../examples/guides/existing-karmada")))
	script := exec.CommandContext(t.Context(), "sh", "certificates.sh", address("h1"), "edge")
	script.Dir = w.path("example")
	out, err := script.CombinedOutput()
	assert.NilError(t, err, string(out))
	// Files as people save them: one without its last newline, and one from Windows.
	w.put(t, "example/tunnel/ca.crt", strings.TrimSpace(w.read(t, "example/tunnel/ca.crt")))
	w.put(t, "example/tunnel/edge.crt", strings.ReplaceAll(w.read(t, "example/tunnel/edge.crt"), "\n", "\r\n"))
	byKubeconfig := func(path string) string { return fmt.Sprintf("{ kubeconfig_path = %q }", path) }
	w.change(t, hcl(requiredProviders+strings.NewReplacer(
		`{ kubeconfig_path = "~/.kube/config", context = "karmada-host" }`,
		byKubeconfig(s.fleet["h1"].kubeconfig),
		`{ kubeconfig_path = "~/.kube/karmada.config", context = "karmada-apiserver" }`,
		byKubeconfig(string(s.api)),
		`{ kubeconfig_path = "~/.kube/config", context = "edge" }`,
		byKubeconfig(s.fleet["h4"].kubeconfig),
		"karmada.example.com",
		address("h1"),
		`default = "tunnel"`,
		`default = "example/tunnel"`,
		`"tunnel.yaml"`,
		`"example/tunnel.yaml"`,
	).Replace(w.read(t, "example/main.tf"))))
	// Slipway does not know who administers another's Karmada, and so gives nobody rights in the member.
	listNodes := through("h1", "edge") + "get nodes -o name"
	refusal, _ := s.api.try(listNodes)
	contains(t, refusal, `User "admin" cannot list resource "nodes"`)
	on(t, "h4", "kubectl create clusterrolebinding theirs --clusterrole=cluster-admin --user=admin")
	assert.Equal(t, s.api.kubectl(t, listNodes), "node/h4", "the member's nodes")

	// The API server shows that the stranger's network works.
	on(t, "h1", `kubectl -n karmada-system run stranger --image=docker.io/library/busybox:1.37 \
--restart=Never -- sh -c '
until nc -w 2 karmada-apiserver 5443 </dev/null; do sleep 0.2; done 2>/dev/null; echo api
! nc -w 2 tunnel-relay 8088 </dev/null 2>/dev/null || echo relay'`)
	until(t, "h1", "kubectl -n karmada-system get pod stranger | grep -q Completed")
	assert.Equal(t, on(t, "h1", "kubectl -n karmada-system logs stranger"), "api", "what another pod reaches")
	w.must(t, "destroy", "-auto-approve")
}

func (s karmadaScene) testDeadMember(t *testing.T) {
	lab(t, "stop", "h2", "h3")
	s.members.expectFailure(t, "destroy -auto-approve", `add "pull" to the provider's abandon_members`,
		`add "push" to the provider's abandon_members`)
	assert.Equal(t, s.api.kubectl(t, "get clusters -o name | wc -l"), "2", "the clusters")
	s.members.env = []string{"SLIPWAY_ABANDON_MEMBERS=push,pull"}
	contains(t, s.members.must(t, "destroy", "-auto-approve"), "pull: the member is not cleaned")
	assert.Equal(t, s.api.kubectl(t, "get clusters -o name"), "", "the clusters")
}

func (s karmadaScene) testOwnCA(t *testing.T) {
	ca, err := pki.NewCA("ours", pki.RSA, time.Now())
	other, otherErr := pki.NewCA("other", pki.ECDSA, time.Now())
	if err != nil || otherErr != nil {
		t.Fatal(err, otherErr)
	}
	config := func(key string) hcl {
		return s.config(hubOn(s.fleet["h1"].byKubeconfig().ref,
			fmt.Sprintf("namespace = \"own\"\netcd_members = 3\nca {\ncertificate = %q\nkey_wo = %q\n}", ca.Cert,
				key)))
	}
	s.hub.write(t, config(other.Key))
	s.hub.expectRefusal(t, "does not match its key", "kube-controller-manager signs")
	s.hub.change(t, config(ca.Key))
	s.takeHub(t)
	s.hub.put(t, "ca.crt", ca.Cert)
	s.api.kubectl(t, "--certificate-authority "+s.hub.path("ca.crt")+" create configmap precious")
	on(t, "h1", "kubectl -n own delete pod karmada-etcd-0 karmada-etcd-1; "+
		"kubectl -n own rollout status statefulset karmada-etcd")
	s.hub.apply(t)
	s.api.kubectl(t, "get configmap precious")
}
