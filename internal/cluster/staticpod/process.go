package staticpod

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// podLogsDir is where the kubelet keeps the logs of containers.
const podLogsDir = "/var/log/pods"

// Process is how a component runs on one host.
type Process struct {
	// Running and Exited describe its newest container. Neither is set while that is still being started.
	Running, Exited bool
	// Start is the start label of its newest pod. It is empty without startLabelProbe.
	Start string
	// Exits counts that pod's restarts.
	Exits int
	// TerminationMessage is the last error logged by the last container that ended.
	TerminationMessage string
	// Unhealthy is empty when its health endpoint answers well.
	Unhealthy string
}

// Processes holds how each component runs on one host.
type Processes map[kubeadm.Component]Process

// Health is unknown for a component that runs and has failed a health check. It may be serving all the same.
func (p Process) Health() converge.Health {
	switch {
	case !p.Running:
		return converge.Unhealthy
	case p.Unhealthy != "":
		return converge.HealthUnknown
	}
	return converge.Healthy
}

func (p Process) healthy() bool { return p.Health() == converge.Healthy }

// crashLoops reports whether the process keeps ending, for a known cause.
func (p Process) crashLoops() bool {
	return !p.healthy() && p.TerminationMessage != "" && (p.Exits > 1 || p.Exits > 0 && !p.Running)
}

// problem says why the process is not healthy, with any further causes.
// It leaves out the count of exits, so one fault gives one plan.
func (p Process) problem(c kubeadm.Component, causes ...string) string {
	because := func(own string) string { return strings.Join(append([]string{own}, causes...), "; ") }
	switch {
	case p.healthy():
		return ""
	case p.crashLoops():
		return fmt.Sprintf("%s is crash-looping (%s); want it running", c, because(p.TerminationMessage))
	case p.Running:
		return fmt.Sprintf("%s is not ready (%s); want it ready", c, because(p.Unhealthy))
	case p.TerminationMessage != "":
		return fmt.Sprintf("%s has exited (%s); want it running", c, because(p.TerminationMessage))
	case len(causes) > 0:
		return fmt.Sprintf("%s is not running (%s); want it running", c, strings.Join(causes, "; "))
	}
	return fmt.Sprintf("%s is not running; want it running", c)
}

const crictl host.Script = "exec 2>/dev/null\ntest -S /run/containerd/containerd.sock && " +
	host.BinDir + "/crictl --timeout 15s -r " + cluster.CRISocket

// startLabelProbe gives Process.Start. Only the wait for a new pod needs it, so a plan does not pay for it.
func startLabelProbe() host.Probe {
	return host.ProbeScript("pods", crictl+" pods -o json --label tier=control-plane")
}

func processProbe(components ...kubeadm.Component) host.Probe {
	const names = "'^kube-(apiserver|controller-manager|scheduler)$'"
	probe := host.ProbeFiles(host.RoleKubelet.MarkerPath())
	probe += host.ProbeScript("containers", crictl+" ps -a -o json --name "+names)
	for _, c := range components {
		probe += host.ProbeScript(string(c), terminationScript(c, podLogsDir))
	}
	return probe
}

// terminationScript prints the path of each of the component's logs, with its last error.
func terminationScript(c kubeadm.Component, logsDir string) host.Script {
	return host.Script(host.Render(templates, "termination.sh", struct {
		Dir       string
		Component kubeadm.Component
	}{logsDir, c}))
}

// container is an entry of `crictl ps`.
type container struct {
	PodSandboxID string
	State        string
	Metadata     struct {
		Name    kubeadm.Component
		Attempt int
	}
	Labels struct {
		PodUID  string `json:"io.kubernetes.pod.uid"`
		PodName string `json:"io.kubernetes.pod.name"`
	}
}

// runs reports whether the container is the component's, and not one of the same name in somebody else's pod.
// The marker has the node's name, with which a static pod's ends. Without one, the container's name decides.
func (c container) runs(component kubeadm.Component, marker *inventory.Marker) bool {
	return c.Metadata.Name == component && (marker == nil || c.Labels.PodName == string(component)+"-"+marker.Host)
}

func (c container) exited() bool { return c.State == "CONTAINER_EXITED" }

// terminationMessage finds this container's line in the output of terminationScript, by the path of its log.
// The order of the lines would not do: the kubelet may have started another container since crictl was asked.
func (c container) terminationMessage(output string) string {
	logSuffix := fmt.Sprintf("_%s/%s/%d.log", c.Labels.PodUID, c.Metadata.Name, c.Metadata.Attempt)
	for line := range strings.SplitSeq(output, "\n") {
		if log, message, _ := strings.Cut(line, " "); strings.HasSuffix(log, logSuffix) {
			return message
		}
	}
	return ""
}

// ObserveProcesses reads a host's processes from the answers to Probe, and asks their health endpoints.
// Server is what the host's API server has said of itself.
func ObserveProcesses(ctx context.Context, h host.Host, snapshot host.Snapshot, server cluster.Server) Processes {
	processes := Processes{}
	for _, c := range kubeadm.Components {
		process := readProcess(c, snapshot)
		if c == kubeadm.APIServer {
			process.Unhealthy = server.Unready
		} else if process.Running {
			process.Unhealthy = probeHealth(ctx, c, h, nil)
		}
		processes[c] = process
	}
	return processes
}

// ports holds the port on which each component serves, its health endpoint too.
var ports = map[kubeadm.Component]int{
	kubeadm.APIServer:         cluster.APIPort,
	kubeadm.ControllerManager: cluster.ControllerManagerPort,
	kubeadm.Scheduler:         cluster.SchedulerPort,
}

// probeHealth says why the component is not healthy, or is empty. Only an API server needs a client, its own.
func probeHealth(ctx context.Context, c kubeadm.Component, h host.Host, client *kube.Client) string {
	if c == kubeadm.APIServer {
		return cluster.ProbeServer(ctx, client).Unready
	}
	if err := cluster.ProbeLoopback(ctx, h, fmt.Sprintf("https://127.0.0.1:%d/healthz", ports[c])); err != nil {
		return err.Error()
	}
	return ""
}

// readProcess reads the probe's answers. Without containerd nothing is known, and the health endpoint alone decides.
func readProcess(c kubeadm.Component, snapshot host.Snapshot) Process {
	var listed struct{ Containers []container }
	if json.Unmarshal([]byte(snapshot.Answers["containers"].Output), &listed) != nil {
		return Process{Running: true}
	}
	marker, _ := inventory.ReadMarker(snapshot, host.RoleKubelet) // The inventory reports a bad one.
	// crictl lists the newest first.
	containers := slices.DeleteFunc(listed.Containers, func(other container) bool { return !other.runs(c, marker) })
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
		logged := containers[i].terminationMessage(snapshot.Answers[string(c)].Output)
		process.TerminationMessage = explainExit(logged, snapshot)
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
