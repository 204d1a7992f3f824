package cluster_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/nodepool"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// noConnector can reach no host. Compare is pure, and these tests never run a step.
var noConnector = host.NewConnector(nil, nil)

const networkPath = "/etc/cni/net.d/10-kuberouter.conflist"

func sysctlPath(name string) string { return "/proc/sys/" + strings.ReplaceAll(name, ".", "/") }

// scene is the recorded cluster and what is wanted of it, for a test to change.
type scene struct {
	t *testing.T
	controlplane.Observation
	plane            controlplane.Spec
	pool             node.Spec
	servers, workers inventory.Inventory
}

func recorded(t *testing.T) *scene {
	t.Helper()
	s := &scene{t: t, Observation: readJSON[controlplane.Observation](t, "testdata/healthy-control-plane.json")}
	pool := readJSON[node.Observation](t, "testdata/healthy-pool.json")
	for _, worker := range exampleWorkers {
		s.Hosts[worker.Route()] = pool.Hosts.Of(worker)
	}
	server := s.marker("h1")
	s.plane = examplePlane(server.Parent, server.ID)
	s.pool = exampleNodes(s.plane.Cluster)
	s.servers, s.workers = inventoryOf(server, exampleServers), inventoryOf(s.marker("h4"), exampleWorkers)
	// Each worker's marker declares only its own host.
	declared := map[string]inventory.Declaration{"h4": s.marker("h4").Declared, "h5": s.marker("h5").Declared}
	s.workers.Declared = func(name string) inventory.Declaration { return declared[name] }
	return s
}

func readJSON[T any](t *testing.T, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	assert.NilError(t, err)
	return value
}

func (s *scene) comparePlane() converge.Plan {
	return controlplane.New(noConnector, s.servers, s.plane).Compare(s.Observation)
}

func (s *scene) comparePool() converge.Plan {
	s.pool.Cluster = s.plane.Cluster
	return nodepool.New(noConnector, s.workers, s.pool).Compare(s.Observation.Observation)
}

// route follows the example, in which hN is at 10.77.0.1N.
func route(name string) string { return "10.77.0.1" + strings.TrimPrefix(name, "h") }

func specAt(name, address string) host.Spec {
	return host.NewSpec(name, host.Entry{"address": address})
}

func specs(names ...string) []host.Spec {
	var list []host.Spec
	for _, name := range names {
		list = append(list, specAt(name, route(name)))
	}
	return list
}

func (s *scene) host(name string) host.Snapshot { return s.Hosts[route(name)] }

func (s *scene) node(name string) *corev1.Node {
	return &s.Nodes[slices.IndexFunc(s.Nodes, func(n corev1.Node) bool { return n.Name == name })]
}

func (s *scene) marker(name string) *inventory.Marker {
	s.t.Helper()
	marker, err := inventory.ReadMarker(s.host(name), host.RoleKubelet)
	if marker == nil {
		s.t.Fatalf("%s has no marker: %v", name, err)
	}
	return marker
}

func (s *scene) editMarker(name string, edit func(*inventory.Marker)) {
	marker := s.marker(name)
	edit(marker)
	put(s.host(name), marker.File(host.RoleKubelet))
}

func (s *scene) editFile(name, path, old, replacement string) {
	s.t.Helper()
	file := s.host(name).Files[path]
	file.Content = s.replace(file.Content, old, replacement)
	s.host(name).Files[path] = file
}

func (s *scene) editAddon(name, object, old, replacement string) {
	s.t.Helper()
	s.Addons[name].Live[object] = s.replace(s.Addons[name].Live[object], old, replacement)
}

// replace fails on a miss, so that a new recording cannot leave a test with nothing to find.
func (s *scene) replace(text, old, replacement string) string {
	s.t.Helper()
	if !strings.Contains(text, old) {
		s.t.Fatalf("the recording does not have %q in:\n%s", old, text)
	}
	return strings.ReplaceAll(text, old, replacement)
}

func (s *scene) editUnit(name, unit string, edit func(*host.Unit)) {
	state := s.host(name).Units[unit]
	edit(&state)
	s.host(name).Units[unit] = state
}

func (s *scene) editFacts(name string, edit func(*host.Facts)) {
	snapshot := s.host(name)
	edit(&snapshot.Facts)
	s.Hosts[route(name)] = snapshot
}

func (s *scene) stop(name, unit string) { stopUnit(s.host(name), unit) }

// reload restarts a unit with the files that are on disk now.
func (s *scene) reload(name, unit string) {
	loaded := s.host(name).Units[unit].Loaded
	for path := range loaded {
		loaded[path] = checksum(s.host(name).Files[path].Content)
	}
}

func (s *scene) setProgram(name, program, version string) {
	s.host(name).Programs[host.BinDir+"/"+program] = compat.MustParse(version)
}

func (s *scene) setKubelet(name, version string) {
	s.setProgram(name, cluster.KubeletUnit, version)
	s.node(name).Status.NodeInfo.KubeletVersion = "v" + version
}

func (s *scene) setAPIServers(version string) {
	for name := range s.API.Servers {
		s.API.Servers[name] = cluster.Server{Version: compat.MustParse(version)}
	}
}

func (s *scene) crashAPIServer(name string) {
	s.Processes[route(name)][kubeadm.APIServer] = staticpod.Process{}
	s.API.Servers[name] = cluster.Server{Unready: "connection refused"}
}

func (s *scene) switchOff(name string) {
	s.Hosts[route(name)] = host.Snapshot{Down: &host.Outage{Text: "is unreachable", Next: "switch it on"}}
	delete(s.API.Servers, name)
	delete(s.Processes, route(name))
	setReady(s.node(name), false)
}

// maintain also takes away what was seen, since such a host is not asked.
func (s *scene) maintain(name string) {
	for _, declared := range []*inventory.Inventory{&s.servers, &s.workers} {
		declared.Hosts = slices.Clone(declared.Hosts)
		if i := slices.IndexFunc(declared.Hosts, func(spec host.Spec) bool { return spec.Name == name }); i >= 0 {
			declared.Hosts[i].Maintenance = true
		}
	}
	delete(s.Hosts, route(name))
	delete(s.API.Servers, name)
	delete(s.Processes, route(name))
}

// unpack puts a bare machine, with the recorded facts, at the address.
func (s *scene) unpack(address string) { s.Hosts[address] = bareHost(s.host("h4").Facts, address) }

func (s *scene) addWorker() {
	s.unpack(route("h6"))
	s.workers.Hosts = specs("h4", "h5", "h6")
}

func (s *scene) upgradePlane(version string) {
	s.plane.Cluster.Version = compat.MustParse(version)
	s.plane.Upgrading, s.servers.HostConfigChanged = true, true
	s.plane.Kubelet.ExtraConfig = map[string]json.RawMessage{
		"failCgroupV1": json.RawMessage("false"),
	} // The recorded hosts may have cgroup v1.
}

// upgradePool makes the recorded version the new one.
func (s *scene) upgradePool() {
	s.pool.Upgrading, s.workers.HostConfigChanged = true, true
	s.setKubelet("h4", "1.33.4")
	s.setKubelet("h5", "1.33.4")
}

func put(snapshot host.Snapshot, file host.File) {
	found := host.NewObservedFile(file.Content)
	found.Mode = file.Mode
	snapshot.Files[file.Path] = found
}

func checksum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func stopUnit(snapshot host.Snapshot, unit string) {
	snapshot.Units[unit] = host.Unit{Active: "inactive", FileState: snapshot.Units[unit].FileState}
}

func setReady(object *corev1.Node, ready bool) {
	object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	if !ready {
		object.Status.Conditions[0].Status = corev1.ConditionUnknown
		object.Status.Conditions[0].Message = "Kubelet stopped posting node status."
	}
}

func cordonAsSlipway(object *corev1.Node) {
	object.Spec.Unschedulable, object.Annotations[node.CordonAnnotation] = true, "true"
}

func bareHost(facts host.Facts, address string) host.Snapshot {
	facts.MachineID, facts.Listeners = address, nil
	facts.Addresses = []host.Address{{Interface: "eth0", Prefix: netip.MustParsePrefix(address + "/24")}}
	disk := host.Dir{Size: 40 * host.GiB, Free: 30 * host.GiB}
	return host.Snapshot{
		Facts:    facts,
		Files:    map[string]host.ObservedFile{},
		Programs: map[string]compat.Version{},
		Units:    map[string]host.Unit{},
		Dirs:     map[string]host.Dir{cluster.KubeletDir: disk, cluster.ContainerdDir: disk},
	}
}
