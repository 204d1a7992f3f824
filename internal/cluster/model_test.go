package cluster_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
}

// model is a cluster in memory. It has keys of its own, since a recording has none to sign with.
type model struct {
	t  failer
	ca pki.Pair

	// What is declared, and what the last good apply stored.
	plane, storedPlane controlplane.Spec
	pool, storedPool   node.Spec
	servers, workers   inventory.Inventory

	machines map[string]*machine // by route
	objects  map[string]*corev1.Node
	record   *store.Record
	addons   map[string]addon.State
	// drained names each node that has been drained, in order.
	drained []string
}

type machine struct {
	host.Spec
	host.Snapshot
	off bool
	// brokenByUs is set when it worked until a restart gave it the bad setting.
	brokenByUs bool
	// pods holds the version of each static pod that runs.
	pods map[kubeadm.Component]compat.Version
	// manifestVersion is that of its API server's manifest, and nextKubelet the one that a step is to install.
	manifestVersion, nextKubelet compat.Version
	// nextPods are the static pods that a step is to restart.
	nextPods []kubeadm.Component
	// started names each program that has got a new process, in order.
	started []string
}

func (h *machine) kubeletRuns() bool { return !h.off && h.Units[cluster.KubeletUnit].Up() }
func (h *machine) serves() bool      { return !h.off && !h.pods[kubeadm.APIServer].IsZero() }

func (h *machine) works() bool { return h.kubeletRuns() && h.Units[cluster.ContainerdUnit].Up() }

// badDNS is a setting with which a node is Ready, and fails its proof.
const badDNS = "10.96.0.99"

func (h *machine) hasBadSetting() bool {
	return strings.Contains(h.Files[cluster.KubeletConfigPath].Content, badDNS)
}

// foreignNode is a Node that someone else has joined.
const foreignNode = "theirs"

func (h *machine) kubeletVersion() compat.Version { return h.Programs[host.BinDir+"/kubelet"] }

func newModel(t failer, version string, servers, workers int) *model {
	ca, err := pki.NewCA("kubernetes", pki.ECDSA, time.Now())
	if err != nil {
		t.Fatalf("%v", err)
	}
	undeclared := func(string) inventory.Declaration { return nil }
	m := &model{
		t: t, ca: ca, plane: examplePlane("etcd", "plane"),
		servers:  inventory.Inventory{Name: "prod", ID: "plane", Owner: "us", Declared: undeclared},
		workers:  inventory.Inventory{Name: "workers", ID: "pool", Owner: "us", Declared: undeclared},
		machines: map[string]*machine{}, objects: map[string]*corev1.Node{}, addons: map[string]addon.State{},
	}
	m.objects[foreignNode] = &corev1.Node{}
	m.objects[foreignNode].Name = foreignNode
	m.plane.Cluster.Version = compat.MustParse(version)
	m.plane.Cluster.Components = compat.DefaultComponents(m.plane.Cluster.Version)
	m.pool = exampleNodes(m.plane.Cluster)
	for range servers {
		m.add(&m.servers, "")
	}
	for range workers {
		m.add(&m.workers, "")
	}
	return m
}

// add declares a bare machine, in the place of the named host if there is a name.
func (m *model) add(declared *inventory.Inventory, name string) {
	number := len(m.machines) + 1
	if name == "" {
		name = fmt.Sprint("h", number)
	}
	spec := specAt(name, fmt.Sprintf("10.77.%d.%d", number/240, 10+number%240))
	facts := host.Facts{
		Machine: "x86_64", Memory: 4 * host.GiB, Systemd: true, CgroupV2: true,
		Commands: lines{"apt-get", "iptables", "conntrack", "haproxy", "ip", "ss", "flock", "gzip"},
	}
	m.machines[spec.Route()] = &machine{
		Spec:     spec,
		Snapshot: bareHost(facts, spec.Address),
		pods:     map[kubeadm.Component]compat.Version{},
	}
	m.drop(declared, name)
	declared.Hosts = append(declared.Hosts, spec)
	slices.SortFunc(declared.Hosts, func(a, b host.Spec) int { return strings.Compare(a.Name, b.Name) })
}

func (m *model) drop(declared *inventory.Inventory, name string) {
	declared.Hosts = slices.DeleteFunc(slices.Clone(declared.Hosts), func(s host.Spec) bool { return s.Name == name })
}

func (m *model) where(test func(*machine) bool) []*machine {
	var found []*machine
	for _, route := range slices.Sorted(maps.Keys(m.machines)) {
		if test(m.machines[route]) {
			found = append(found, m.machines[route])
		}
	}
	return found
}

func (m *model) observe() controlplane.Observation {
	o := controlplane.Observation{
		Observation: node.Observation{
			At:    time.Now(),
			Hosts: host.Snapshots{},
			API:   cluster.Connection{Problem: "no API server is ready", Servers: map[string]cluster.Server{}},
		},
		Store:     store.View{CA: m.ca.Cert, Record: m.record, Secrets: map[string]host.ObservedFile{}},
		Processes: map[string]staticpod.Processes{},
		Addons:    m.addons,
	}
	o.Store.CAKey = host.NewObservedFile(m.ca.Key)
	if m.record != nil {
		o.API.CA = m.ca.Cert
		for _, name := range kubeadm.SharedKeyNames {
			o.Store.Secrets[name] = host.NewObservedFile(m.ca.Cert)
		}
	}
	for route, h := range m.machines {
		if h.off {
			o.Hosts[route] = host.Snapshot{Down: &host.Outage{Text: "is unreachable", Next: "switch it on"}}
			continue
		}
		o.Hosts[route], o.Processes[route] = h.Snapshot, staticpod.Processes{}
		for c := range h.pods {
			o.Processes[route][c] = staticpod.Process{Running: true}
		}
		if h.serves() {
			o.API.Problem, o.API.Servers[h.Name] = "", cluster.Server{Version: h.pods[kubeadm.APIServer]}
		}
	}
	if o.API.Problem != "" {
		return o
	}
	for _, name := range slices.Sorted(maps.Keys(m.objects)) {
		object := m.objects[name].DeepCopy()
		setReady(object, true)
		if name != foreignNode {
			h := m.machines[object.Status.Addresses[0].Address]
			setReady(object, h.works())
			object.Status.NodeInfo.KubeletVersion = h.kubeletVersion().Tag()
		}
		o.Nodes = append(o.Nodes, *object)
	}
	return o
}

// perform does to the model what the step does to a cluster. Cut stops a step of several parts after its first.
// The kind says what a step does, and the node's difference says to which units.
func (m *model) perform(g *node.Group, step converge.Step, cut bool) error {
	leaving := step.Kind == node.StepDrain || step.Kind == node.StepRemove
	named := g.Where(func(n *node.Node) bool { return n.Name == step.Subject && n.Leaving == leaving })
	if len(named) == 0 {
		m.performShared(step)
		return nil
	}
	n := named[0]
	h := m.machines[n.Route()]
	if h.off && step.Kind != node.StepLabel && !slices.Contains(g.Abandoned, h.Address) {
		m.t.Fatalf("%s: %s: the host is off", step.Subject, step.Name)
	}
	services := g.Spec.Services(h.Spec, h.Snapshot)
	kubelet := services[len(services)-1]
	kubelet.Releases[0].Version = h.nextKubelet
	switch step.Kind {
	case node.StepClaim:
		put(h.Snapshot, g.MarkerFor(n.HostState).File(host.RoleKubelet))
	case node.StepConfigure:
		m.installBasics(g, h)
		for _, service := range services {
			repair := service.Compare(h.Snapshot)
			if repair.Start && repair.Configures() {
				h.markUnproved(g, n)
			}
			if !repair.Restart || !n.Verified() && n.Object == nil {
				h.configure(service)
			}
		}
	case node.StepStartServices:
		for _, service := range services[1 : len(services)-1] {
			if !h.Units[service.Unit].Up() || !n.Verified() && n.Object == nil {
				h.start(service)
			}
		}
	case controlplane.StepPullImages:
	case controlplane.StepIssueCertificates:
		m.issue(h)
	case staticpod.StepRender:
		m.render(h)
	case staticpod.StepStart, node.StepStartKubelet, node.StepMakeReady:
		if step.Kind == staticpod.StepStart {
			h.runPods(kubeadm.Components...)
		}
		request := pki.Request{CommonName: "system:node:" + n.Name, Groups: lines{"system:nodes"}, Client: true}
		put(h.Snapshot, host.File{Path: cluster.KubeletCertPath, Content: m.bundle(request)})
		put(h.Snapshot, host.File{Path: networkPath, Content: "{}"})
		h.start(kubelet)
		m.register(n)
	case node.StepLabel:
		m.register(n)
	case node.StepDrain:
		m.drained = append(m.drained, n.Name)
		cordonAsSlipway(m.objects[n.Name])
	case node.StepProve:
		return m.prove(h)
	case node.StepUncordon:
		m.uncordon(n.Name)
	case node.StepRemove:
		if n.Usable {
			h.Snapshot, h.pods = bareHost(h.Facts, h.Address), map[kubeadm.Component]compat.Version{}
		}
		if !cut && n.Registered() {
			delete(m.objects, n.Name)
		}
	case staticpod.StepRestart:
		restarted := h.nextPods
		if cut {
			restarted = restarted[:1]
		}
		h.runPods(restarted...)
	case node.StepRestart, node.StepDrainAndRestart:
		if step.Kind == node.StepDrainAndRestart {
			m.drained = append(m.drained, n.Name)
			cordonAsSlipway(m.objects[n.Name])
			if cut {
				return nil
			}
		}
		h.brokenByUs = h.brokenByUs || h.works() && !h.hasBadSetting()
		h.markUnproved(g, n)
		repairs := []host.Repair{n.Diff.Containerd, n.Diff.Balancer, n.Diff.Kubelet}
		for _, service := range services[1:] {
			if slices.ContainsFunc(repairs, func(r host.Repair) bool { return r.Restart && r.Unit == service.Unit }) {
				h.configure(service)
				h.start(service)
			}
		}
		h.brokenByUs = h.brokenByUs && h.hasBadSetting()
		if !cut && g.API.Up() && (g.HostConfigChanged || n.AwaitsProof()) {
			return m.prove(h)
		}
	default:
		m.t.Fatalf("the model does not know the step %q", step.Name)
	}
	return nil
}

// rightKubelet is the model's own answer to which kubelet a machine must be given now.
// It restates Kubernetes' skew policy, and uses none of the product's code.
func (m *model) rightKubelet(g *node.Group, h *machine) compat.Version {
	var servers []compat.Version
	for _, server := range m.where((*machine).serves) {
		servers = append(servers, server.pods[kubeadm.APIServer])
	}
	if servers == nil {
		// With none running, the ones that will start count.
		for _, spec := range g.Inventory.Hosts {
			if server := m.machines[spec.Route()]; !server.off && !server.manifestVersion.IsZero() {
				servers = append(servers, server.manifestVersion)
			}
		}
	}
	fits := func(kubelet compat.Version) bool {
		return !kubelet.IsZero() && !slices.ContainsFunc(servers, func(server compat.Version) bool {
			return kubelet.Minor > server.Minor || kubelet.Minor < server.Minor-3
		})
	}
	switch {
	case fits(g.Spec.Version):
		return g.Spec.Version
	case fits(h.kubeletVersion()):
		return h.kubeletVersion()
	}
	return slices.MinFunc(servers, compat.Version.Compare)
}

func (h *machine) markUnproved(g *node.Group, n *node.Node) {
	if g.HostConfigChanged && n.Verified() {
		put(h.Snapshot, host.File{Path: node.UnprovedPath})
	}
}

func (m *model) prove(h *machine) error {
	if h.hasBadSetting() {
		return errors.New("a pod on " + h.Name + " fails")
	}
	delete(h.Files, node.UnprovedPath)
	m.uncordon(h.Name)
	return nil
}

func (m *model) performShared(step converge.Step) {
	record := store.Record{
		Format:    store.RecordFormat,
		Name:      m.servers.Name,
		ID:        m.servers.ID,
		Owner:     m.servers.Owner,
		CA:        pki.Fingerprint(m.ca.Cert),
		Version:   m.plane.Cluster.Version,
		Endpoints: m.plane.Etcd.Endpoints(),
		Hosts:     map[string]host.Entry{},
	}
	for _, spec := range m.servers.Hosts {
		record.Hosts[spec.Name] = spec.Entry
	}
	switch step.Kind {
	case controlplane.StepMakeKeys, controlplane.StepUpdateRecord:
		m.record = &record
	case controlplane.StepBeginUpgrade:
		m.record.Version = record.Version
	case controlplane.StepInstallAddon:
		outdated := slices.DeleteFunc(addon.All(m.plane.Kubeadm()),
			func(a addon.Addon) bool { return m.addons[a.Name].Inputs == a.Digest() })
		next := slices.MinFunc(outdated, func(a, b addon.Addon) int { return cmp.Compare(a.Stage, b.Stage) })
		m.addons[next.Name] = addon.State{Inputs: next.Digest()}
	default:
		m.t.Fatalf("the model does not know the step %q", step.Name)
	}
}

func (m *model) register(n *node.Node) {
	if m.objects[n.Name] == nil {
		m.objects[n.Name] = &corev1.Node{}
	}
	object := m.objects[n.Name]
	object.Name, object.Status.Addresses = n.Name, []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: n.InternalAddress},
	}
	n.SetMetadata(object)
}

func (m *model) uncordon(name string) {
	m.objects[name].Spec.Unschedulable = false
	delete(m.objects[name].Annotations, node.CordonAnnotation)
}

func (m *model) installBasics(g *node.Group, h *machine) {
	for _, name := range (lines{"net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"}) {
		put(h.Snapshot, host.File{Path: sysctlPath(name), Content: "1\n"})
	}
	put(h.Snapshot, host.File{Path: cluster.CAPath, Content: m.ca.Cert, Mode: host.Public})
	if g.Kind == controlplane.Kind {
		h.configure(m.plane.Tools())
		h.configure(host.Service{Files: controlplane.SharedFiles(m.observe().Store)})
	}
}

func (m *model) sign(request pki.Request) pki.Pair {
	pair, err := host.Sign(m.ca, request)
	if err != nil {
		m.t.Fatalf("%v", err)
	}
	return pair
}

func (m *model) bundle(request pki.Request) string {
	pair := m.sign(request)
	return pair.Cert + pair.Key
}

func (m *model) issue(h *machine) {
	leaves := []host.LeafCertificate{
		kubeadm.EtcdClientCert, kubeadm.ServingCert, kubeadm.KubeletClientCert, kubeadm.FrontProxyCert,
	}
	for _, leaf := range leaves {
		leaf.Request.Names = m.plane.Kubeadm().ServingNames(h.Spec)
		pair := m.sign(leaf.Request)
		put(h.Snapshot, host.File{Path: leaf.CertPath, Content: pair.Cert, Mode: host.Public})
		put(h.Snapshot, host.File{Path: leaf.KeyPath, Content: pair.Key, Mode: host.Private})
	}
	for _, kubeconfig := range kubeadm.Kubeconfigs {
		pair := m.sign(pki.Request{CommonName: kubeconfig.User, Client: true})
		text, err := clientcmd.Write(api.Config{
			Clusters: map[string]*api.Cluster{
				"c": {Server: "https://" + h.At(cluster.APIPort), CertificateAuthorityData: []byte(m.ca.Cert)},
			},
			AuthInfos: map[string]*api.AuthInfo{
				"u": {ClientCertificateData: []byte(pair.Cert), ClientKeyData: []byte(pair.Key)},
			},
			Contexts:       map[string]*api.Context{"x": {Cluster: "c", AuthInfo: "u"}},
			CurrentContext: "x",
		})
		if err != nil {
			m.t.Fatalf("%v", err)
		}
		put(h.Snapshot,
			host.File{Path: kubeadm.KubeconfigPath(kubeconfig.Name), Content: string(text), Mode: host.Private})
	}
}

func (m *model) render(h *machine) {
	put(h.Snapshot, host.File{Path: kubeadm.RenderedPath, Content: m.plane.Kubeadm().Local(h.Spec)})
	for _, c := range kubeadm.Components {
		container := corev1.Container{
			Image:   m.plane.Cluster.Image(string(c)),
			Command: cluster.Flags(m.plane.ExtraArgs[c]),
		}
		put(h.Snapshot, host.File{
			Path:    c.ReferencePath(),
			Content: cluster.ToYAML(corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}),
		})
	}
}

func (h *machine) runPods(components ...kubeadm.Component) {
	for _, c := range components {
		pod, _ := kubeadm.ParsePod(h.Files[c.ReferencePath()].Content)
		pod.Labels = map[string]string{staticpod.CredentialsLabel: staticpod.CredentialsDigest(c, h.Snapshot, "")}
		put(h.Snapshot, host.File{Path: c.ManifestPath(), Content: cluster.ToYAML(pod)})
		h.pods[c] = c.Version(h.Snapshot)
		h.started = append(h.started, string(c))
		if c == kubeadm.APIServer {
			h.manifestVersion = h.pods[c]
		}
	}
}

func (h *machine) configure(service host.Service) {
	for _, release := range service.Releases {
		h.Programs[release.Path()] = release.Version
		for _, other := range release.Others {
			h.Programs[release.Dir+"/"+other] = compat.Version{}
		}
	}
	for _, file := range service.Files {
		put(h.Snapshot, file)
	}
	unit := h.Units[service.Unit]
	unit.FileState = "enabled"
	h.Units[service.Unit] = unit
}

func (h *machine) start(service host.Service) {
	loaded := map[string]string{}
	for _, file := range service.Files {
		loaded[file.Path] = checksum(h.Files[file.Path].Content)
	}
	h.started = append(h.started, service.Unit)
	h.Units[service.Unit] = host.Unit{Active: "active", PID: 1, FileState: "enabled", Loaded: loaded}
}
