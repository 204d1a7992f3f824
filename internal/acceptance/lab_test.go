//go:build acceptance

package acceptance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// Tests that run side by side keep to hosts of their own.
const labHosts = 10

func TestMain(m *testing.M) {
	if os.Getenv("SLIPWAY_LAB") == "" {
		fmt.Fprintln(os.Stderr, "these tests need the lab: run make acceptance")
		os.Exit(1)
	}
	if out, err := labCommand("up", strconv.Itoa(labHosts)).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "the lab does not start: %v\n%s", err, out)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func labCommand(args ...string) *exec.Cmd { return exec.Command(os.Getenv("SLIPWAY_LAB"), args...) }

func lab(t testing.TB, args ...string) string {
	t.Helper()
	out, err := labCommand(args...).CombinedOutput()
	if err != nil {
		t.Fatalf("lab %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// useHosts leaves the hosts bare when the test ends. With KEEP_HOSTS set, a failed test leaves them to be looked at.
func useHosts(t testing.TB, names ...string) []string {
	t.Cleanup(func() {
		if !t.Failed() || os.Getenv("KEEP_HOSTS") == "" {
			lab(t, append([]string{"wipe"}, names...)...)
		}
	})
	return names
}

func address(name string) string {
	number, _ := strconv.Atoi(strings.TrimPrefix(name, "h"))
	return fmt.Sprint("10.77.0.", 10+number)
}

// try runs a script as root on a host, where kubectl and etcdctl work as they do for an operator.
func try(name, script, stdin string) (string, error) {
	command := labCommand("exec", name, "--", "sh", "-ec",
		"export KUBECONFIG=/etc/kubernetes/admin.conf; if [ -f /etc/etcd.env ]; then . /etc/etcd.env; fi\n"+script)
	var stderr strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	out, err := command.Output()
	if err != nil {
		err = fmt.Errorf("on %s, %s: %w\n%s%s", name, script, err, out, stderr.String())
	}
	return strings.TrimSpace(string(out)), err
}

func feed(t testing.TB, name, script, stdin string) string {
	t.Helper()
	out, err := try(name, script, stdin)
	assert.NilError(t, err)
	return out
}

func on(t testing.TB, name, script string) string {
	t.Helper()
	return feed(t, name, script, "")
}

// until waits for a state of the lab that a test has set in motion, never for a result of Slipway's.
func until(t testing.TB, name, script string) {
	t.Helper()
	untilWithin(t, 4*time.Minute, name, script)
}

func untilWithin(t testing.TB, limit time.Duration, name, script string) {
	t.Helper()
	if err := converge.Await(t.Context(), limit, func(context.Context) error {
		_, err := try(name, "{ "+script+"\n} || { sleep 0.5; exit 1; }", "")
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

// contains ignores how Terraform wraps its lines.
func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	flat := strings.Join(strings.Fields(text), " ")
	for _, want := range wanted {
		assert.Check(t, strings.Contains(flat, want), "missing %q in:\n%s", want, text)
	}
}

// lacks holds that a text does not have a part, and keeps the text out of the failure, since it may hold secrets.
func lacks(t testing.TB, what, text, part string) {
	t.Helper()
	assert.Check(t, !strings.Contains(text, part), "%s shows %q", what, part)
}

// started lists when each unit's process began, and so changes with any restart.
func started(t testing.TB, units string, names ...string) string {
	t.Helper()
	var all string
	for _, name := range names {
		all += on(t, name, "systemctl show -p ExecMainStartTimestampMonotonic "+units) + "\n"
	}
	return all
}

func fetch(t testing.TB, method, url string, body io.Reader) string {
	t.Helper()
	request, err := http.NewRequest(method, url, body)
	assert.NilError(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	assert.NilError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v\n%s", url, response.Status, err, content)
	}
	return string(content)
}

// sendProgram puts a program of another release on a host, as someone would by hand.
func sendProgram(t testing.TB, name, url, unpack, target string) {
	t.Helper()
	feed(t, name, fmt.Sprintf("%s >%[2]s.new; chmod 755 %[2]s.new; mv %[2]s.new %[2]s", unpack, target),
		fetch(t, http.MethodGet, url, nil))
}

func kubeletURL(version string) string {
	return "https://dl.k8s.io/release/v" + version + "/bin/linux/" + runtime.GOARCH + "/kubelet"
}

// step is a subtest that those after it depend on.
func step(t *testing.T, name string, do func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, do) {
		t.FailNow()
	}
}
