package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// podLogsDir is where the kubelet keeps the logs of containers.
const podLogsDir = "/var/log/pods"

// Process is how a component runs on one host.
type Process struct {
	// Running and Exited describe its newest container. Neither is set while that is still being started.
	Running, Exited bool
	// Start is the start label of its newest pod, and Exits counts that pod's restarts.
	Start string
	Exits int
	// LastWords is the complaint of the last container that ended.
	LastWords string
	// Unhealthy is empty when its health endpoint answers well.
	Unhealthy string
}

func (p Process) healthy() bool { return p.Running && p.Unhealthy == "" }

// doubtful reports whether the component runs and has failed a health check. It may be serving all the same.
func (p Process) doubtful() bool { return p.Running && p.Unhealthy != "" }

// problem leaves the count of exits out, so that the same fault gives the same plan.
func (p Process) problem(c Component) string {
	switch {
	case p.healthy():
		return ""
	case p.LastWords != "" && (p.Exits > 1 || p.Exits > 0 && !p.Running):
		return fmt.Sprintf("%s is crash-looping (%s); want it running", c, p.LastWords)
	case !p.Running && p.LastWords != "":
		return fmt.Sprintf("%s has exited (%s); want it running", c, p.LastWords)
	case !p.Running:
		return fmt.Sprintf("%s is not running; want it running", c)
	}
	return fmt.Sprintf("%s is not ready (%s); want it ready", c, p.Unhealthy)
}

func processProbe(components ...Component) host.Probe {
	crictl := "exec 2>/dev/null\ntest -S /run/containerd/containerd.sock && " + host.BinDir + "/crictl -r " + criSocket
	probe := host.ProbeScript(
		"containers",
		host.Script(crictl+" ps -a -o json --name '^kube-(apiserver|controller-manager|scheduler)$'"),
	) +
		host.ProbeScript(
			"pods",
			host.Script(crictl+" pods -o json --label tier=control-plane"),
		)
	for _, c := range components {
		probe += host.ProbeScript(string(c), c.lastWordsScript(podLogsDir))
	}
	return probe
}

func (c Component) lastWordsScript(logsDir string) host.Script {
	return host.Script(host.Render(templates, "last-words.sh", struct {
		Dir       string
		Component Component
	}{logsDir, c}))
}

// container is an entry of `crictl ps`.
type container struct {
	PodSandboxID string
	State        string
	Metadata     struct {
		Name    Component
		Attempt int
	}
	Labels struct {
		PodUID string `json:"io.kubernetes.pod.uid"`
	}
}

func (c container) exited() bool { return c.State == "CONTAINER_EXITED" }

// lastWords finds this container's line in the output of lastWordsScript, by the path of its log.
// The order of the lines would not do: the kubelet may have started another container since crictl was asked.
func (c container) lastWords(output string) string {
	logSuffix := fmt.Sprintf("_%s/%s/%d.log", c.Labels.PodUID, c.Metadata.Name, c.Metadata.Attempt)
	for line := range strings.SplitSeq(output, "\n") {
		if log, words, _ := strings.Cut(line, " "); strings.HasSuffix(log, logSuffix) {
			return words
		}
	}
	return ""
}

// process reads the probe's answers. Without containerd nothing is known, and the health endpoint alone decides.
func (c Component) process(snapshot host.Snapshot) Process {
	var listed struct{ Containers []container }
	if json.Unmarshal([]byte(snapshot.Answers["containers"].Output), &listed) != nil {
		return Process{Running: true}
	}
	// crictl lists the newest first.
	containers := slices.DeleteFunc(listed.Containers, func(other container) bool { return other.Metadata.Name != c })
	if len(containers) == 0 {
		return Process{}
	}
	newest := containers[0]
	process := Process{
		Running: newest.State == "CONTAINER_RUNNING",
		Exited:  newest.exited(),
		Start:   sandboxStartLabel(snapshot, newest.PodSandboxID),
		Exits:   newest.Metadata.Attempt,
	}
	if i := slices.IndexFunc(containers, container.exited); i >= 0 {
		process.LastWords = explainExit(containers[i].lastWords(snapshot.Answers[string(c)].Output), snapshot)
	}
	return process
}

// sandboxStartLabel returns the start label of a pod sandbox. It is empty if the sandboxes could not be listed.
func sandboxStartLabel(snapshot host.Snapshot, id string) string {
	var pods struct {
		Items []struct {
			ID     string
			Labels map[string]string
		}
	}
	if json.Unmarshal([]byte(snapshot.Answers["pods"].Output), &pods) != nil {
		return ""
	}
	for _, pod := range pods.Items {
		if pod.ID == id {
			return pod.Labels[startLabel]
		}
	}
	return ""
}
