//go:build acceptance

package acceptance

import (
	"context"
	"errors"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// stepStarted takes a line of the progress log apart: resource type, subject and step.
var stepStarted = regexp.MustCompile(`(?m)^\S+ (\S+) \S+: (\S+): (.*): started$`)

// interruptAt runs a command until a step starts that pick wants, and calls strike a moment later, in mid-step.
// It reports whether it struck, and how the command ended.
func (w *workspace) interruptAt(
	t *testing.T,
	command string,
	delay time.Duration,
	pick func(resource, subject, step string) bool,
	strike func(*exec.Cmd),
) (struck bool, out string, err error) {
	t.Helper()
	process := w.command(strings.Fields(command)...)
	var output strings.Builder
	process.Stdout, process.Stderr, process.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setpgid: true}
	assert.NilError(t, process.Start())
	ended := make(chan error, 1)
	go func() { ended <- process.Wait() }()
	for {
		select {
		case err := <-ended:
			return struck, output.String(), err
		case <-time.After(5 * time.Millisecond):
		}
		for _, match := range stepStarted.FindAllStringSubmatch(w.progress(), -1) {
			if !struck && pick(match[1], match[2], match[3]) {
				struck = true
				time.Sleep(delay)
				strike(process)
			}
		}
	}
}

// kill ends Terraform and the provider at once. They are the only members of their process group.
func kill(process *exec.Cmd) { _ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }

// killAtEveryStep runs the same command again and again, and kills each run in the first kind of step
// at which none has been killed yet, until one finishes. After each run it calls check. It returns the number of kills.
func (w *workspace) killAtEveryStep(t *testing.T, command string, check func()) int {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	killed := map[string]bool{}
	for {
		struck, out, err := w.interruptAt(t, command, time.Duration(random.IntN(150))*time.Millisecond,
			func(resource, subject, step string) bool {
				if killed[resource+step] {
					return false
				}
				killed[resource+step] = true
				t.Logf("kill %d: %s, %s: %s", len(killed), resource, subject, step)
				return true
			},
			kill)
		if err != nil && (!struck || strings.Contains(out, "Error: ")) {
			t.Fatalf("after %d kills, %s failed:\n%s\n%s", len(killed), command, verdict(out), w.progress())
		}
		check()
		if !struck {
			return len(killed)
		}
	}
}

// unchanging returns a check that what the script prints stays the same, from the first time that it prints anything.
func unchanging(t *testing.T, name, script string) func() {
	var first string
	return func() {
		t.Helper()
		if now, _ := try(name, script, ""); first == "" {
			first = now
		} else {
			assert.Equal(t, now, first, script)
		}
	}
}

func atLeast(t *testing.T, kills, want int) {
	t.Helper()
	if kills < want {
		t.Errorf("there were %d kills, want at least %d", kills, want)
	}
}

func testEtcdKills(t *testing.T) {
	config := threeMembers(t)
	w := newWorkspace(t, config)
	// A CA counts from the first member's start: before that, nothing has used it.
	atLeast(t,
		w.killAtEveryStep(t, "apply -auto-approve",
			unchanging(t, "h6", "test -d /var/lib/etcd/member; cat "+etcdSSL+"ca.pem")),
		3)
	w.expectEmptyPlan(t)
	on(t, "h6", "etcdctl put kept precious")

	t.Run("Ctrl-C lets a restart finish, and starts no other", func(t *testing.T) {
		config.etcd = `log_level = "warn"`
		w.write(t, config)
		_, out, err := w.interruptAt(t, "apply -auto-approve", 0,
			func(_, _, step string) bool { return step == "restart etcd" },
			func(process *exec.Cmd) { _ = process.Process.Signal(syscall.SIGINT) })
		progress := w.progress()
		if err == nil || strings.Count(progress, "restart etcd: started") != 1 ||
			!strings.Contains(progress, "restart etcd: done") {
			t.Errorf("the apply did not stop after one whole restart:\n%s\n%s", verdict(out), progress)
		}
		on(t, "h6", "etcdctl endpoint health --cluster")
		w.change(t, config)
	})
	t.Run("the provider stops when Terraform alone is killed", func(t *testing.T) {
		config.etcd = `log_level = "error"`
		w.write(t, config)
		var group int
		_, _, _ = w.interruptAt(t, "apply -auto-approve", 0,
			func(_, _, step string) bool { return step == "restart etcd" }, func(process *exec.Cmd) {
				group = process.Process.Pid
				_ = process.Process.Kill()
			})
		err := converge.Await(t.Context(), time.Minute, func(context.Context) error {
			if out, _ := exec.Command("pgrep", "--runstates", "D,R,S", "-g", strconv.Itoa(group)).
				Output(); len(out) > 0 {
				return errors.New("the provider still runs")
			}
			return nil
		})
		if progress := w.progress(); err != nil ||
			strings.Count(progress, "restart etcd: done") == len(config.members) {
			t.Errorf("the provider has worked on: %v\n%s", err, progress)
		}
		w.change(t, config)
	})
	atLeast(t, w.killAtEveryStep(t, "destroy -auto-approve", func() {}), 1)
	on(t, "h6", "grep -rqa precious /var/lib/etcd.slipway-aside-*/member; test ! -e /var/lib/slipway/etcd.json")
}
