//go:build acceptance && full

package acceptance

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// countBoots has each host add a line to a file at each boot, and stands in for its firmware:
// a container ends when it reboots, so this starts it again.
func countBoots(t *testing.T, names ...string) (boots func() string) {
	t.Helper()
	for _, name := range names {
		on(t, name, `: >/root/boots; printf '[Service]\nExecStart=/bin/sh -c "echo boot >>/root/boots"\n`+
			`[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/count.service; systemctl enable -q count`)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var firmware sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		firmware.Wait()
	})
	for _, name := range names {
		firmware.Go(func() {
			for ctx.Err() == nil {
				time.Sleep(2 * time.Second)
				// This fails while the host is shutting down, and does nothing while it runs.
				_ = labCommand("start", name).Run()
			}
		})
	}
	return func() string {
		var counts []string
		for _, name := range names {
			counts = append(counts, on(t, name, "wc -l </root/boots"))
		}
		return strings.Join(counts, " ")
	}
}

func testRebootOfServers(t *testing.T, w *workspace, config layout) {
	boots := countBoots(t, config.servers...)
	w.write(t, config)
	contains(t, w.must(t, "plan"), "reboot h1, h2, h3")

	rebooting := func(_, subject, step string) bool { return subject == "h2" && step == "reboot" }
	struck, out, _ := w.interruptAt(t, "apply -auto-approve", 3*time.Second, rebooting, kill)
	assert.Assert(t, struck, out)
	until(t, "h2", "test -s /root/boots")
	assert.Equal(t, boots(), "1 1 0", "the boots before the kill")
	until(t, "h2", "kubectl get --raw /readyz")
	t.Log(finished(w.change(t, config)))
	assert.Equal(t, boots(), "1 1 1", "the boots")
	assert.Equal(t, on(t, "h1", "kubectl get nodes -o jsonpath='{..unschedulable}'"), "", "the cordons")
}

func testRebootOfWorkers(t *testing.T, w *workspace, with func(pool string) layout) {
	boots := countBoots(t, "h6", "h7")
	on(t, "h6", "touch /run/reboot-required")
	contains(t, w.expectEmptyPlan(t), "h6: needs a reboot")

	reboot := func(command string) layout { return with("reboot {\nid = \"first\"\ncommand = \"" + command + "\"\n}") }
	on(t, "h5", `kubectl run bare --image=docker.io/library/busybox:1.37 --overrides='{"spec": {"nodeName": "h7"}}' `+
		"-- sleep 1000")
	w.write(t, reboot("true"))
	w.expectRefusal(t, "h7: has pods with no controller")
	on(t, "h5", "kubectl delete pod bare --now")

	w.write(t, reboot("echo no mirror >&2; false"))
	for range 2 {
		w.expectFailure(t, "apply -auto-approve", "h6: drain, reboot and prove", "no mirror")
	}
	assert.Equal(t, on(t, "h5", "kubectl get nodes --field-selector spec.unschedulable=true -o name"), "node/h6")

	t.Log(finished(w.change(t, reboot("echo ran >>/root/command"))))
	assert.Equal(t, boots(), "1 1", "the boots")
	assert.Equal(t, on(t, "h7", "cat /root/command"), "ran")
	lacks(t, "the plan", w.change(t, with("")), "reboot")
	assert.Equal(t, on(t, "h5", "kubectl get nodes -o jsonpath='{..unschedulable}'"), "", "the cordons")
}
