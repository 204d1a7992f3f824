package member

import (
	"slices"
	"strings"
	"testing"
)

func TestEachAnswerNamesItsHop(t *testing.T) {
	direct := clusterSpec{ID: "uid", Endpoint: "https://192.0.2.4:6443"}
	tunnel := direct
	tunnel.ProxyURL = relayURL
	if broken := diagnose(answer{status: 200, uid: "uid"}, tunnel); broken != nil {
		t.Errorf("the right answer gives %s", broken.text)
	}
	for _, c := range []struct {
		cluster  clusterSpec
		answer   answer
		want     string
		remedies []remedy
	}{
		{direct, answer{status: 200, uid: "other"}, "another cluster answers at https://192.0.2.4:6443", nil},
		{direct, answer{}, "karmada-aggregated-apiserver cannot reach", nil},
		{
			direct, answer{status: 500, text: "dial tcp 192.0.2.4:6443: connect: no route to host"},
			"karmada-aggregated-apiserver cannot reach", nil,
		},
		{direct, answer{status: 500, text: "x509: certificate is valid for a, not b"}, "certificate does not fit", nil},
		{
			direct, answer{status: 403, text: `User "karmada-impersonator" cannot impersonate resource "users"`},
			"not bound to clusters/proxy", []remedy{rebind, restartAgent},
		},
		{tunnel, answer{}, "proxy-agent does not answer", []remedy{restartProxyAgent, restartTunnel}},
		{
			tunnel, answer{status: 500, text: "proxyconnect tcp: dial tcp 127.0.0.1:8088: connect: connection refused"},
			"nothing listens at its proxyURL", []remedy{restartTunnel},
		},
		{
			tunnel, answer{status: 503, text: "error trying to reach service: Internal Server Error"},
			"no proxy-agent is connected for the host 192.0.2.4", []remedy{restartProxyAgent, restartTunnel},
		},
	} {
		broken := diagnose(c.answer, c.cluster)
		if broken == nil || !strings.Contains(broken.text, c.want) ||
			!slices.Equal(broken.remedies, c.remedies) {
			t.Errorf("%v gives %v, want %q and %v", c.answer, broken, c.want, c.remedies)
		}
	}
}
