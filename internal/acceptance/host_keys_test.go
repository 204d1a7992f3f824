//go:build acceptance

package acceptance

import (
	"os"
	"strings"
	"testing"
)

// expectStateToVouchForHostKeys gives the cluster's only host another key,
// and runs as a CI runner that has never seen it.
func expectStateToVouchForHostKeys(t *testing.T, w *workspace, config layout) {
	name := config.servers[0]
	for _, user := range []string{
		`data "slipway_kubeconfig" "admin" { cluster = slipway_control_plane.main.ref }`,
		`ephemeral "slipway_kubeconfig" "admin" { cluster = slipway_control_plane.main.ref }`,
	} {
		config.more = user
		runner := newWorkspaceFor(t, w.program, config)
		runner.put(t, "terraform.tfstate", w.read(t, "terraform.tfstate"))
		runner.env = []string{"SLIPWAY_SSH_KNOWN_HOSTS_PATH=" + os.DevNull}
		runner.must(t, "plan", "-refresh=false")
		on(t, name, "cd /etc/ssh; mkdir keys; mv ssh_host_* keys; ssh-keygen -A; systemctl restart ssh")
		out, _ := runner.run("plan", "-refresh=false")
		on(t, name, "cd /etc/ssh; rm ssh_host_*; mv keys/* .; rmdir keys; systemctl restart ssh")
		if !strings.Contains(out, "Cannot issue a kubeconfig") {
			t.Errorf("%s trusts the new key:\n%s", user, out)
		}
		contains(t, out, "host key changed")
	}
}
