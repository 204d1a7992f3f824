//go:build acceptance

package acceptance

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func testKarmadaReport(t *testing.T) {
	s := karmadaScene{
		fleet:   newFleet(t, "allow_workloads = true", "h1", "h4"),
		hubHost: "h1",
		modes:   map[string]string{"tunnel": "h4"},
	}
	// The hub's pods leave with its address. Only the tunnel can pass this.
	on(t, "h4", "iptables -I INPUT -s 10.77.0.11 -p tcp --dport 6443 -j REJECT")
	s.hub = newWorkspace(t, s.config(hubOn("local.h1", "")))
	s.hub.apply(t)
	s.takeHub(t)
	s.members = newWorkspace(t, s.joined("tunnel"))
	s.members.apply(t)
	s.helloWorkspace(t, "tunnel").apply(t)
	s.expectHello(t, "tunnel")
	t.Run(
		"Karmada report: a member that is READY while its proxy fails has the broken hop named and repaired",
		s.testHops,
	)
}

func (s karmadaScene) testHops(t *testing.T) {
	patch := func(change string) func(*testing.T) {
		return func(t *testing.T) { s.api.kubectl(t, "patch cluster tunnel --type=merge -p '{\"spec\": "+change+"}'") }
	}
	run := func(host, script string) func(*testing.T) { return func(t *testing.T) { on(t, host, script) } }
	const agents = "kubectl -n karmada-system "
	for _, c := range []struct {
		name, line string
		do         func(*testing.T)
	}{
		{"nothing at proxyURL", "nothing listens at its proxyURL, http://127.0.0.1:8089",
			patch(`{"proxyURL": "http://127.0.0.1:8089"}`)},
		{"no proxy-agent", "no proxy-agent is connected for the host 10.77.0.14",
			run("h4", agents+"scale deployment proxy-agent --replicas=0; while pidof proxy-agent; do sleep 0.2; done")},
		{"a wrong identifier", "no proxy-agent is connected for the host 10.77.0.14",
			run("h4", agents+`patch deployment proxy-agent --type=json -p '[
{"op": "replace", "path": "/spec/template/spec/containers/0/args/2", "value": "--agent-identifiers=host=other"}]'
`+agents+"rollout status deployment proxy-agent")},
		{"proxy-agent cannot dial apiEndpoint", "proxy-agent cannot dial https://10.77.0.14:6",
			patch(`{"apiEndpoint": "https://10.77.0.14:6"}`)},
		{"an empty apiEndpoint", "the Cluster has no apiEndpoint", patch(`{"apiEndpoint": null}`)},
		{"no secretRef", "Karmada lacks the member's CA (secretRef)", patch(`{"secretRef": null}`)},
		{"the caller is not bound", "the caller is not bound to clusters/proxy",
			func(t *testing.T) { s.api.kubectl(t, "delete clusterrolebinding slipway:probe:tunnel") }},
		{"proxy-agent is stuck, with every object as declared", "proxy-agent does not answer",
			run("h4", "pkill -STOP -x proxy-agent")},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.do(t)
			contains(t, strings.Join(s.members.drift(t), "\n"), "tunnel: the proxy fails: "+c.line)
			assert.Equal(t, s.api.ready(t, "tunnel"), "True", "what Karmada says")
			t.Log(finished(s.members.repair(t)))
			s.expectHello(t, "tunnel")
		})
	}
}
