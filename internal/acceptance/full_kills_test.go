//go:build acceptance && full

package acceptance

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestFullKills(t *testing.T) {
	allHosts(t)
	config := layout{members: hosts("h1 h2 h3"), servers: hosts("h1 h2"), workers: hosts("h4"), kubernetes: "1.33.4"}
	w := newWorkspace(t, config)
	sameCA := func(t *testing.T) func() { return unchanging(t, "h2", "cat /etc/kubernetes/pki/ca.crt") }
	kills := 0
	var ca string
	expectWhole := func(t *testing.T) {
		t.Helper()
		w.expectEmptyPlan(t)
		assert.Equal(t, on(t, "h2", "cat /etc/kubernetes/pki/ca.crt"), ca, "the CA")
		on(t, "h2", "kubectl get configmap precious")
	}
	operation := func(name string, least int, edit func(t *testing.T)) {
		step(t, name, func(t *testing.T) {
			edit(t)
			w.write(t, config)
			count := w.killAtEveryStep(t, "apply -auto-approve", sameCA(t))
			atLeast(t, count, least)
			kills += count
			if ca == "" {
				ca = on(t, "h2", "kubectl create configmap precious >/dev/null; cat /etc/kubernetes/pki/ca.crt")
			}
			expectWhole(t)
		})
	}
	operation("create", 15, func(*testing.T) {})
	operation("member change", 8,
		func(*testing.T) { config.members, config.servers = hosts("h2 h3 h5"), hosts("h2 h5") })
	operation("upgrade", 6, func(*testing.T) { config.kubernetes = "1.34.3" })
	operation("restore", 6, func(t *testing.T) {
		on(t, "h2", "etcdctl snapshot save /srv/snapshot.db 2>/dev/null; kubectl delete configmap precious")
		config.etcd = restoreBlock("once", "/srv/snapshot.db", "h2")
	})

	// mishap has something befall a host in mid-step. The apply may fail; the next must finish the job.
	mishap := func(name, host, during string, edit func(), strike, mend func(t *testing.T)) {
		step(t, name, func(t *testing.T) {
			edit()
			w.write(t, config)
			struck, out, _ := w.interruptAt(t, "apply -auto-approve", 100*time.Millisecond,
				func(_, subject, step string) bool { return subject == host && strings.HasPrefix(step, during) },
				func(*exec.Cmd) { strike(t) })
			if !struck {
				t.Fatalf("no step %q ran on %s:\n%s", during, host, verdict(out))
			}
			t.Log(verdict(out))
			mend(t)
			w.apply(t)
			expectWhole(t)
		})
	}
	mishap("SSH is cut while programs are sent", "h6", "install programs", func() { config.workers = hosts("h4 h6") },
		func(t *testing.T) { on(t, "h6", "pkill -KILL -u ops sshd") }, func(*testing.T) {})
	mishap("a host loses power while packages are installed", "h7", "install packages",
		func() { config.workers = hosts("h4 h6 h7") },
		func(t *testing.T) { until(t, "h7", "pidof dpkg || command -v haproxy"); lab(t, "stop", "h7") },
		func(t *testing.T) { lab(t, "start", "h7") })
	mishap("a host loses power while it joins etcd", "h1", "join etcd", func() { config.members = hosts("h1 h2 h5") },
		func(t *testing.T) { lab(t, "stop", "h1") }, func(t *testing.T) { lab(t, "start", "h1") })

	step(t, "destroy", func(t *testing.T) {
		kills += w.killAtEveryStep(t, "destroy -auto-approve", func() {})
		assert.Equal(t, w.must(t, "state", "list"), "", "the state")
		on(t, "h2", "grep -rqa /registry/configmaps/default/precious /var/lib/etcd.slipway-aside-*/member; "+
			"! pidof etcd kubelet kube-apiserver")
	})
	t.Logf("%d kills in all", kills)
	atLeast(t, kills, 30)
}

func TestFullKillsRule9ALockNamesItsHolderAndLapses(t *testing.T) {
	config := threeMembers(t)
	first := newWorkspace(t, config)
	first.change(t, config)
	// An empty etcd gets no backup, and the backup is the step that this test keeps waiting.
	on(t, "h6", "etcdctl put kept precious")
	config.etcd = "backup {\nship_unsealed = true\nafter_command = \"while [ -e /tmp/wait ]; do sleep 1; done\"\n}"
	first.write(t, config)
	second := newWorkspace(t, config)
	second.put(t, "terraform.tfstate", first.read(t, "terraform.tfstate"))
	on(t, "h7", "touch /tmp/wait")
	struck, _, _ := first.interruptAt(
		t,
		"apply -auto-approve",
		time.Second,
		func(_, _, step string) bool { return step == "back etcd up" },
		func(process *exec.Cmd) {
			defer kill(process)
			second.expectRefusal(t, "h6: take the host's lock: still held", "by root@")
			// A laptop goes to sleep: its connections stay open, and its heartbeat stops.
			_ = syscall.Kill(-process.Process.Pid, syscall.SIGSTOP)
			until(t, "h7", "flock -n /run/slipway/lock true")
			on(t, "h7",
				"if flock -n /run/slipway/step true; then echo 'the running step does not hold the lock'; "+
					"exit 1; fi; rm /tmp/wait")
			second.change(t, config)
		},
	)
	if !struck {
		t.Error("the first apply never took a backup")
	}
}
