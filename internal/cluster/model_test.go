package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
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
	plane, storedPlane ControlPlaneSpec
	pool, storedPool   NodeSpec
	servers, workers   inventory.Inventory

	machines map[string]*machine // by route
	objects  map[string]*corev1.Node
	record   *etcd.Record
	addons   map[string]AddonState
}

type machine struct {
	host.Spec
	host.Snapshot
	off bool
	// brokenByUs is set when it worked until a restart gave it the bad setting.
	brokenByUs bool
	// pods holds the version of each static pod that runs.
	pods map[Component]compat.Version
}

func (h *machine) kubeletRuns() bool { return !h.off && h.Units[kubeletUnit].Up() }
func (h *machine) serves() bool      { return !h.off && !h.pods[APIServer].IsZero() }

func (h *machine) works() bool { return h.kubeletRuns() && h.Units[containerdUnit].Up() }

// badDNS is a setting with which a node is Ready, and fails its proof.
const badDNS = "10.96.0.99"

func (h *machine) hasBadSetting() bool {
	return strings.Contains(h.Files[kubeletConfigPath].Content, badDNS)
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
		machines: map[string]*machine{}, objects: map[string]*corev1.Node{}, addons: map[string]AddonState{},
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
func (m *model) add(roster *inventory.Inventory, name string) {
	number := len(m.machines) + 1
	if name == "" {
		name = fmt.Sprint("h", number)
	}
	spec := specAt(name, fmt.Sprint("10.77.0.", 10+number))
	facts := host.Facts{
		Machine: "x86_64", Memory: 4 * host.GiB, Systemd: true, CgroupV2: true,
		Commands: lines{"apt-get", "iptables", "conntrack", "haproxy", "ip", "ss", "flock"},
	}
	m.machines[spec.Route()] = &machine{
		Spec:     spec,
		Snapshot: bareHost(facts, spec.Address),
		pods:     map[Component]compat.Version{},
	}
	m.drop(roster, name)
	roster.Hosts = append(roster.Hosts, spec)
	slices.SortFunc(roster.Hosts, func(a, b host.Spec) int { return strings.Compare(a.Name, b.Name) })
}

func (m *model) drop(roster *inventory.Inventory, name string) {
	roster.Hosts = slices.DeleteFunc(slices.Clone(roster.Hosts), func(s host.Spec) bool { return s.Name == name })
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

func (m *model) observe() Observed {
	o := Observed{
		Sighting: Sighting{
			At:    time.Now(),
			Hosts: host.Snapshots{},
			API:   Connection{Problem: "no API server is ready", Servers: map[string]Server{}},
		},
		Store:     etcd.View{CA: m.ca.Cert, Record: m.record, Secrets: map[string]host.ObservedFile{}},
		Processes: map[string]map[Component]Process{},
		Addons:    m.addons,
	}
	if m.record != nil {
		o.API.CA = m.ca.Cert
		for _, name := range secretNames {
			o.Store.Secrets[name] = host.NewObservedFile(m.ca.Cert)
		}
	}
	for route, h := range m.machines {
		if h.off {
			o.Hosts[route] = host.Snapshot{Down: &host.Outage{Text: "is unreachable", Next: "switch it on"}}
			continue
		}
		o.Hosts[route], o.Processes[route] = h.Snapshot, map[Component]Process{}
		for c := range h.pods {
			o.Processes[route][c] = Process{Running: true}
		}
		if h.serves() {
			o.API.Problem, o.API.Servers[h.Name] = "", Server{Version: h.pods[APIServer]}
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

// perform does to the model what the named step does to a cluster. Cut stops a step of several parts after its first.
func (m *model) perform(r *review, subject, name string, cut bool) error {
	leaving := name == "drain" || strings.HasPrefix(name, "remove the node")
	named := r.where(func(n *node) bool { return n.Name == subject && n.Leaving == leaving })
	if len(named) == 0 {
		m.performShared(name)
		return nil
	}
	n := named[0]
	h := m.machines[n.Route()]
	if h.off && name != "set labels and taints" && !slices.Contains(r.Abandoned, h.Address) {
		m.t.Fatalf("%s: %s: the host is off", subject, name)
	}
	services := r.spec.services(r.cluster, h.Spec, h.Snapshot)
	// A step installs the kubelet that the comparison chose, which need not be the declared one yet.
	r.compareKubelet(n, services[len(services)-1].Running(h.Snapshot))
	services[len(services)-1].Releases[0].Version = n.version
	restarted, restarts := strings.CutPrefix(strings.TrimPrefix(name, "drain, and "), "restart ")
	switch {
	case name == "claim the host":
		put(h.Snapshot, r.MarkerFor(n.HostState).File(host.RoleKubelet))
	case name == "install programs and settings":
		m.installBasics(r, h)
		for _, service := range services {
			repair := service.Compare(h.Snapshot)
			if repair.Start && repair.Configures() {
				h.markUnproved(r, n)
			}
			if !repair.Restart || !n.proven() && n.object == nil {
				h.configure(service)
			}
		}
	case name == "start the node's services":
		for _, service := range services[1 : len(services)-1] {
			if !h.Units[service.Unit].Up() || !n.proven() && n.object == nil {
				h.start(service)
			}
		}
	case name == "pull the images":
	case name == "issue certificates":
		m.issue(h)
	case name == "have kubeadm write the manifests":
		m.render(h)
	case name == "start the control plane", name == "start the kubelet", name == "make the node Ready":
		if name == "start the control plane" {
			h.runPods(Components...)
		}
		put(h.Snapshot, host.File{Path: kubeletCertPath, Content: m.bundle(kubeletRequest(n))})
		put(h.Snapshot, host.File{Path: networkPath, Content: "{}"})
		h.start(services[len(services)-1])
		m.register(r, n)
	case name == "set labels and taints":
		m.register(r, n)
	case name == "drain":
		cordonAsSlipway(m.objects[subject])
	case name == "prove the node's new settings":
		return m.prove(h)
	case name == "uncordon":
		m.uncordon(subject)
	case leaving:
		if n.Usable {
			h.Snapshot, h.pods = bareHost(h.Facts, h.Address), map[Component]compat.Version{}
		}
		if !cut && r.registered(n) {
			delete(m.objects, subject)
		}
	case restarts && strings.HasPrefix(restarted, "kube-"):
		for c := range strings.SplitSeq(restarted, ", ") {
			if h.runPods(Component(c)); cut {
				break
			}
		}
	case restarts:
		if strings.HasPrefix(name, "drain") {
			cordonAsSlipway(m.objects[subject])
			if cut {
				return nil
			}
		}
		h.brokenByUs = h.brokenByUs || h.works() && !h.hasBadSetting()
		h.markUnproved(r, n)
		for _, service := range services[1:] {
			if slices.Contains(strings.Split(restarted, " and "), service.Unit) {
				h.configure(service)
				h.start(service)
			}
		}
		h.brokenByUs = h.brokenByUs && h.hasBadSetting()
		if !cut && r.apiWorks() && (r.HostConfigChanged || n.awaitsProof()) {
			return m.prove(h)
		}
	default:
		m.t.Fatalf("the model does not know the step %q", name)
	}
	return nil
}

func (h *machine) markUnproved(r *review, n *node) {
	if r.HostConfigChanged && n.proven() {
		put(h.Snapshot, host.File{Path: unprovedPath})
	}
}

func (m *model) prove(h *machine) error {
	if h.hasBadSetting() {
		return errors.New("a pod on " + h.Name + " fails")
	}
	delete(h.Files, unprovedPath)
	m.uncordon(h.Name)
	return nil
}

func (m *model) performShared(name string) {
	record := etcd.Record{
		Format:    etcd.RecordFormat,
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
	addons := m.plane.addons()
	switch i := slices.IndexFunc(addons, func(a addon) bool { return name == "install "+a.name }); {
	case name == "make the cluster's keys", name == "update the record in etcd":
		m.record = &record
	case name == "save a snapshot":
		m.record.Version = record.Version
	case i >= 0:
		m.addons[addons[i].name] = AddonState{Inputs: shortDigest(addons[i].inputs)}
	default:
		m.t.Fatalf("the model does not know the step %q", name)
	}
}

func (m *model) register(r *review, n *node) {
	if m.objects[n.Name] == nil {
		m.objects[n.Name] = &corev1.Node{}
	}
	object := m.objects[n.Name]
	object.Name, object.Status.Addresses = n.Name, []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: n.InternalAddress},
	}
	r.decorate(object, n)
}

func (m *model) uncordon(name string) {
	m.objects[name].Spec.Unschedulable = false
	delete(m.objects[name].Annotations, cordonNote)
}

func (m *model) installBasics(r *review, h *machine) {
	for _, name := range sysctls {
		put(h.Snapshot, host.File{Path: sysctlPath(name), Content: "1\n"})
	}
	put(h.Snapshot, host.File{Path: caPath, Content: m.ca.Cert, Mode: host.Public})
	if r.Kind == ControlPlaneKind {
		h.configure(
			host.Service{Releases: m.plane.tools(), Files: (&planeReview{store: m.observe().Store}).sharedFiles()},
		)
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
	for _, leaf := range []host.LeafCertificate{etcdLeaf, servingLeaf, kubeletClientLeaf, frontProxyLeaf} {
		leaf.Request.Names = m.plane.servingNames(h.Spec)
		pair := m.sign(leaf.Request)
		put(h.Snapshot, host.File{Path: leaf.CertPath, Content: pair.Cert, Mode: host.Public})
		put(h.Snapshot, host.File{Path: leaf.KeyPath, Content: pair.Key, Mode: host.Private})
	}
	for _, kubeconfig := range kubeconfigs {
		pair := m.sign(pki.Request{CommonName: kubeconfig.user, Client: true})
		text, err := clientcmd.Write(api.Config{
			Clusters: map[string]*api.Cluster{
				"c": {Server: "https://" + h.At(apiPort), CertificateAuthorityData: []byte(m.ca.Cert)},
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
		put(h.Snapshot, host.File{Path: kubeconfigPath(kubeconfig.name), Content: string(text), Mode: host.Private})
	}
}

func (m *model) render(h *machine) {
	put(h.Snapshot, host.File{Path: renderedPath, Content: m.plane.localConfig(h.Spec)})
	for _, c := range Components {
		container := corev1.Container{
			Image:   m.plane.Cluster.image(string(c)),
			Command: lines{fmt.Sprint(m.plane.ExtraArgs[c])},
		}
		put(
			h.Snapshot,
			host.File{
				Path:    c.referencePath(),
				Content: toYAML(corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}),
			},
		)
	}
}

func (h *machine) runPods(components ...Component) {
	for _, c := range components {
		pod, _ := parsePod(h.Files[c.referencePath()].Content)
		pod.Labels = map[string]string{credentialsLabel: c.credentials(h.Snapshot, "")}
		put(h.Snapshot, host.File{Path: c.manifestPath(), Content: toYAML(pod)})
		h.pods[c] = c.version(h.Snapshot)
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
	h.Units[service.Unit] = host.Unit{Active: "active", PID: 1, FileState: "enabled", Loaded: loaded}
}
