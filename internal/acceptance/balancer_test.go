//go:build acceptance

package acceptance

import (
	"testing"

	"gotest.tools/v3/assert"
)

// testBalancerFallback runs a second HAProxy on a worker, with the node's own file but a check that no server passes.
func testBalancerFallback(t *testing.T) {
	on(t, "h5", `sed 's|/readyz|/never-ready|; s|:6444|:16444|' /etc/slipway/haproxy.cfg >/run/unready.cfg
systemd-run --quiet --unit unready haproxy -db -f /run/unready.cfg`)
	defer on(t, "h5", "systemctl stop unready; rm /run/unready.cfg")
	until(t, "h5", "journalctl -u unready | grep -q 'kube-apiserver. has no server available'")
	assert.Equal(t, on(t, "h5", "curl -sSk https://127.0.0.1:16444/readyz"), "ok")
}
