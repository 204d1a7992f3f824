//go:build acceptance

package acceptance

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

var deliveryLine = regexp.MustCompile(`(?m): etcd 3\.6\.17 \(\w+\): (copied|downloaded|sent) .*$`)

// expectDeliveries compares the ways by which etcd's programs have come to the hosts, in alphabetical order.
func (w *workspace) expectDeliveries(t *testing.T, want string) {
	t.Helper()
	var ways []string
	for _, match := range deliveryLine.FindAllStringSubmatch(w.progress(), -1) {
		ways = append(ways, match[1])
	}
	slices.Sort(ways)
	assert.Equal(t, strings.Join(ways, " "), want, w.progress())
}

func testProgramCrossesTheLinkOnce(t *testing.T) {
	config := threeMembers(t)
	w := newWorkspace(t, config)
	sum := func(name string) string { return on(t, name, "sha256sum /usr/local/bin/etcdutl") }
	var wanted string
	// repair deletes a program on some hosts, runs a script there, and has an apply bring the program back.
	repair := func(t *testing.T, script string, names ...string) {
		for _, name := range names {
			on(t, name, "rm /usr/local/bin/etcdutl; "+script)
		}
		w.apply(t)
		for _, name := range names {
			assert.Equal(t, sum(name), wanted)
			assert.Equal(t, on(t, name, "(ls /var/lib/slipway; ss -lntp) | grep -E 'inbox|socket-' || true"), "")
		}
	}
	step(t, "one new host is sent it, and the others copy it", func(t *testing.T) {
		w.apply(t)
		w.expectDeliveries(t, "copied copied sent")
		wanted = sum("h6")
	})
	step(t, "a running host copies it from one that has it", func(t *testing.T) {
		repair(t, "", "h7")
		w.expectDeliveries(t, "copied")
	})
	step(t, "ssh_only sends it", func(t *testing.T) {
		w.env = []string{"SLIPWAY_ARTIFACTS_SSH_ONLY=true"}
		repair(t, "", "h7", "h8")
		w.env = nil
		w.expectDeliveries(t, "sent sent")
	})
	step(t, "a copy that is spoilt on the way is not installed", func(t *testing.T) {
		feed(t, "h6", "install /dev/stdin /usr/local/bin/cat", `#!/bin/sh
case $1 in *etcdutl) /usr/bin/cat "$1" | tr a b ;; *) exec /usr/bin/cat "$@" ;; esac`)
		repair(t, "", "h7")
		on(t, "h6", "rm /usr/local/bin/cat")
		contains(t, w.progress(), "not copied from h6", "arrived with SHA-256")
		w.expectDeliveries(t, "sent")
	})
	step(t, "a host with curl downloads it", func(t *testing.T) {
		repair(t, "apt-get update -q; apt-get install -qy --no-install-recommends curl", config.members...)
		w.expectDeliveries(t, "copied copied downloaded")
	})
	step(t, "a download that is not what the provider has verified is not unpacked", func(t *testing.T) {
		const otherVersion = `printf '#!/bin/sh\nexec /usr/bin/curl $(echo "$*" | sed s/3.6.17/3.5.37/g)\n' ` +
			`>/usr/local/bin/curl; chmod 755 /usr/local/bin/curl`
		repair(t, otherVersion, config.members...)
		contains(t, w.progress(), "not downloaded by the host", "has SHA-256")
		w.expectDeliveries(t, "copied copied sent")
	})
}
