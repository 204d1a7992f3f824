//go:build acceptance

package acceptance

import "testing"

// testBalancerFallback runs a second HAProxy on a worker, with the node's own file but a check that no server passes.
func testBalancerFallback(t *testing.T) {
	on(t, "h5", `sed 's|/readyz|/never-ready|; s|:6444|:16444|' /etc/slipway/haproxy.cfg >/run/unready.cfg
systemd-run --quiet --unit unready haproxy -db -f /run/unready.cfg`)
	defer on(t, "h5", "systemctl stop unready; rm /run/unready.cfg")
	until(t, "h5", "journalctl -u unready | grep -q 'kube-apiserver. has no server available'")
	// A worker has no HTTPS client. The API server's answer to plain HTTP shows that it was reached.
	answer := on(t, "h5", `bash -c 'exec 3<>/dev/tcp/127.0.0.1/16444; echo "GET / HTTP/1.0" >&3; cat <&3' || true`)
	contains(t, answer, "Client sent an HTTP request to an HTTPS server")
}
