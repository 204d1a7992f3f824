package staticpod

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// The containers are listed first and their logs are read afterwards, while the kubelet goes on restarting them.
func TestTheCauseOfAnExitComesFromTheContainerThatExited(t *testing.T) {
	const (
		started = "2027-01-02T03:04:05Z stderr F I0102 03:04:05.000000 1 server.go:1] Version: v1.34.3\n"
		failed  = started + "2027-01-02T03:04:06Z stderr F Error: the cause\n"
		stopped = "2027-01-02T03:04:05Z stderr F E0102 03:04:05.000000 1 server.go:1] shutting down\n"
	)
	listed := func(pod string, attempt int, state string) string {
		const format = `{"state": "CONTAINER_%s", "labels": {"io.kubernetes.pod.uid": %q},
			"metadata": {"name": "kube-apiserver", "attempt": %d}}`
		return fmt.Sprintf(format, state, pod, attempt)
	}
	type log struct{ pod, name, text string }
	for _, c := range []struct {
		name       string
		containers []string
		// logs are in the order in which they were last written to.
		logs []log
		want Process
	}{
		{
			name:       "the newest container has exited",
			containers: []string{listed("new", 2, "EXITED")},
			logs:       []log{{"new", "2.log", failed}},
			want:       Process{Exited: true, Exits: 2, TerminationMessage: "Error: the cause"},
		},
		{
			name:       "the next one is being started, and has logged nothing",
			containers: []string{listed("new", 2, "CREATED"), listed("new", 1, "EXITED")},
			logs:       []log{{"new", "1.log", failed}, {"new", "2.log", ""}},
			want:       Process{Exits: 2, TerminationMessage: "Error: the cause"},
		},
		{
			name:       "the next one was started after the listing",
			containers: []string{listed("new", 2, "EXITED")},
			logs:       []log{{"new", "2.log", failed}, {"new", "3.log", started}},
			want:       Process{Exited: true, Exits: 2, TerminationMessage: "Error: the cause"},
		},
		{
			name:       "the next one runs",
			containers: []string{listed("new", 2, "RUNNING"), listed("new", 1, "EXITED")},
			logs:       []log{{"new", "1.log", failed}, {"new", "2.log", started}},
			want:       Process{Running: true, Exits: 2, TerminationMessage: "Error: the cause"},
		},
		{
			name:       "a former pod's log was written last",
			containers: []string{listed("new", 0, "EXITED"), listed("old", 0, "EXITED")},
			logs:       []log{{"new", "0.log", failed}, {"old", "0.log", stopped}},
			want:       Process{Exited: true, TerminationMessage: "Error: the cause"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			for i, log := range c.logs {
				writeLog(t, filepath.Join(dir, "kube-system_kube-apiserver-h1_"+log.pod, "kube-apiserver", log.name),
					log.text, i)
			}
			// No API server runs in these cases, whatever runs on this machine.
			script := "pidof() { false; }\n" + string(terminationScript(kubeadm.APIServer, dir))
			output, err := exec.Command("sh", "-c", script).CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			got := readProcess(kubeadm.APIServer, host.Snapshot{Answers: map[string]host.Answer{
				"containers":     {Output: `{"containers": [` + strings.Join(c.containers, ",") + `]}`},
				"kube-apiserver": {Output: string(output)},
			}})
			assert.Equal(t, got, c.want)
		})
	}
}

func TestAnotherPodsContainerOfTheSameNameIsNotOurs(t *testing.T) {
	const containers = `{"containers": [
{"state": "CONTAINER_EXITED", "metadata": {"name": "kube-scheduler", "attempt": 9},
 "labels": {"io.kubernetes.pod.name": "kube-scheduler-batch-h1"}},
{"state": "CONTAINER_RUNNING", "metadata": {"name": "kube-scheduler"},
 "labels": {"io.kubernetes.pod.name": "kube-scheduler-h1"}}]}`
	marker := inventory.Marker{ID: "prod", Host: "h1"}.File(host.RoleKubelet)
	got := readProcess(kubeadm.Scheduler, host.Snapshot{
		Files:   map[string]host.ObservedFile{marker.Path: host.NewObservedFile(marker.Content)},
		Answers: map[string]host.Answer{"containers": {Output: containers}},
	})
	assert.Equal(t, got, Process{Running: true})
}

func writeLog(t *testing.T, path, text string, second int) {
	t.Helper()
	written := time.Unix(int64(second), 0)
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600),
		os.Chtimes(path, written, written))
	assert.NilError(t, err)
}
