//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// workspace is a folder in which Terraform runs as a user would run it. Unlike terraform-plugin-testing,
// it can keep a cluster across subtests, read what a plan prints, and be killed.
type workspace struct {
	dir, program string
	env          []string
}

func newWorkspace(t testing.TB, config fmt.Stringer) *workspace {
	return newWorkspaceFor(t, "terraform", config)
}

func newWorkspaceFor(t testing.TB, program string, config fmt.Stringer) *workspace {
	t.Helper()
	w := &workspace{dir: t.TempDir(), program: program}
	w.write(t, config)
	w.must(t, "init")
	return w
}

type hcl string

func (h hcl) String() string { return string(h) }

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) write(t testing.TB, config fmt.Stringer) {
	t.Helper()
	w.put(t, "main.tf", config.String())
}

func (w *workspace) read(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(w.path(name))
	assert.NilError(t, err)
	return string(content)
}

func (w *workspace) put(t testing.TB, name, content string) {
	t.Helper()
	assert.NilError(t, os.WriteFile(w.path(name), []byte(content), 0o600))
}

func (w *workspace) edit(t testing.TB, name, old, replacement string) {
	t.Helper()
	content := w.read(t, name)
	if !strings.Contains(content, old) {
		t.Fatalf("%s does not have %q", name, old)
	}
	w.put(t, name, strings.Replace(content, old, replacement, 1))
}

// progress is what the last command wrote to progress_log.
func (w *workspace) progress() string {
	content, _ := os.ReadFile(w.path("progress.log")) // A command that changes nothing writes none.
	return string(content)
}

func (w *workspace) command(args ...string) *exec.Cmd {
	_ = os.Remove(w.path("progress.log"))
	command := exec.Command(w.program, args...)
	command.Dir = w.dir
	command.Env = slices.Concat(os.Environ(),
		[]string{"TF_CLI_ARGS=-no-color", "TF_INPUT=0", "SLIPWAY_PROGRESS_LOG=" + w.path("progress.log")}, w.env)
	return command
}

func (w *workspace) run(args ...string) (out string, status int) {
	command := w.command(args...)
	output, _ := command.CombinedOutput() // The status tells.
	return string(output), command.ProcessState.ExitCode()
}

func (w *workspace) must(t testing.TB, args ...string) string {
	t.Helper()
	out, status := w.run(args...)
	if status != 0 {
		t.Fatalf("%s %s exited with %d:\n%s\n%s", w.program, strings.Join(args, " "), status, verdict(out),
			w.progress())
	}
	return out
}

// verdict drops the long listing of attributes before an apply's outcome.
func verdict(out string) string {
	if _, after, found := strings.Cut(out, "\nPlan: "); found {
		return after
	}
	return out
}

func (w *workspace) apply(t testing.TB) string {
	t.Helper()
	return w.must(t, "apply", "-auto-approve")
}

// change applies a new configuration, after which the plan must be empty. It returns the apply's progress log.
func (w *workspace) change(t testing.TB, config fmt.Stringer) string {
	t.Helper()
	w.write(t, config)
	w.apply(t)
	progress := w.progress()
	w.expectEmptyPlan(t)
	return progress
}

func (w *workspace) expectFailure(t testing.TB, command string, wanted ...string) {
	t.Helper()
	out, status := w.run(strings.Fields(command)...)
	if status != 1 {
		t.Fatalf("%s exited with %d, want a failure:\n%s", command, status, out)
	}
	contains(t, verdict(out), wanted...)
}

// expectRefusal also holds that no step has run.
func (w *workspace) expectRefusal(t testing.TB, wanted ...string) {
	t.Helper()
	w.expectFailure(t, "apply -auto-approve", wanted...)
	assert.Equal(t, w.progress(), "", "the progress of a refused apply")
}

func (w *workspace) expectEmptyPlan(t testing.TB) string {
	t.Helper()
	out, status := w.run("plan", "-detailed-exitcode")
	if status != 0 {
		t.Fatalf("the plan is not empty (status %d):\n%s", status, out)
	}
	return out
}

var (
	driftBlock = regexp.MustCompile(`(?s)~ drift +\= \[\n(.*?)\n +\] -> \(known after apply\)`)
	driftLine  = regexp.MustCompile(`(?m)^ +- (".*"),$`)
)

// drift saves a plan, and returns the lines of drift that it prints.
func (w *workspace) drift(t testing.TB) []string {
	t.Helper()
	out, status := w.run("plan", "-detailed-exitcode", "-out=saved.tfplan")
	if status != 2 {
		t.Fatalf("the plan exited with %d, want 2:\n%s", status, out)
	}
	var lines []string
	for _, block := range driftBlock.FindAllStringSubmatch(out, -1) {
		for _, match := range driftLine.FindAllStringSubmatch(block[1], -1) {
			line, err := strconv.Unquote(match[1])
			if err != nil {
				t.Fatalf("%s: %v", match[1], err)
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

// expectDrift wants exactly the given lines. A "…" in one stands for any text.
func (w *workspace) expectDrift(t testing.TB, wanted ...string) {
	t.Helper()
	lines := w.drift(t)
	left := slices.Clone(lines)
	for _, want := range wanted {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$")
		if i := slices.IndexFunc(left, pattern.MatchString); i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
	}
	if len(left) > 0 || len(lines) != len(wanted) {
		t.Errorf("the plan shows\n  %s\nwant\n  %s", strings.Join(lines, "\n  "), strings.Join(wanted, "\n  "))
	}
}

// repair applies the saved plan, after which the next must be empty. It returns the apply's progress log.
func (w *workspace) repair(t testing.TB) string {
	t.Helper()
	w.must(t, "apply", "saved.tfplan")
	progress := w.progress()
	w.expectEmptyPlan(t)
	return progress
}

// tampering is one thing that can go wrong, and the line that must name it.
type tampering struct {
	name, host, script, line string
	// do is for what a script cannot do, and undo ends a cause that is not Slipway's to end.
	do   func(t *testing.T)
	undo string
	// quiet is set where the repair must restart nothing.
	quiet bool
}

func (c tampering) commit(t *testing.T) {
	t.Helper()
	if c.do != nil {
		c.do(t)
	}
	on(t, c.host, c.script)
}

func (w *workspace) expectRepairs(t *testing.T, cases []tampering) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			c.commit(t)
			w.expectDrift(t, c.line)
			on(t, c.host, c.undo)
			if progress := w.repair(t); c.quiet && regexp.MustCompile(`: (re)?start `).MatchString(progress) {
				t.Errorf("the repair started or restarted something:\n%s", progress)
			}
		})
	}
}

var startedLine = regexp.MustCompile(`(?m)^.*: started\n`)

// finished keeps of a progress log the lines that give a step's time.
func finished(progress string) string { return "\n" + startedLine.ReplaceAllString(progress, "") }
