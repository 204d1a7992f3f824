package etcd

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// model is seven machines and the etcd on them, written from etcd's behaviour and not from Compare's.
// It lacks etcd's own check of removals, so that only Slipway's guards keep the quorum.
type model struct {
	t        *rapid.T
	machines map[string]*machine
	// raft is the cluster that counts, and clusterMarker is its marker. A restore replaces both.
	raft          *raft
	clusterMarker inventory.Marker
	lastID        uint64
	// actionsLeft is how many more actions an apply gets before it is killed. Below zero, it is not.
	actionsLeft int
}

type raft struct {
	peers           []store.Peer
	pendingLearners []string
	served          bool
}

// identity is what a data folder holds.
type identity struct {
	raft *raft
	id   uint64
}

type machine struct {
	name                   string
	off, maintenance, hung bool
	marker                 *inventory.Marker
	// ca and leaves hold the token of the clusterMarker whose certificates are installed.
	ca, leaves string
	// installed is what is on disk, and loaded what the process started with. Both are nil for nothing.
	installed, loaded *Spec
	// A process keeps its identity when the log under it is deleted.
	log, process *identity
	// starts counts its new processes.
	starts int
}

var machineNames = []string{"h1", "h2", "h3", "h4", "h5", "h6", "h7"}

func newModel(t *rapid.T) *model {
	m := &model{t: t, machines: map[string]*machine{}, raft: &raft{}}
	for _, name := range machineNames {
		m.machines[name] = &machine{name: name}
	}
	return m
}

// entry finds an identity in the member list of the cluster that counts.
func (m *model) entry(of *identity) *store.Peer {
	if of != nil && of.raft == m.raft {
		if i := slices.IndexFunc(m.raft.peers, func(p store.Peer) bool { return p.ID == of.id }); i >= 0 {
			return &m.raft.peers[i]
		}
	}
	return nil
}

func (m *model) listed(name string) *store.Peer {
	if i := slices.IndexFunc(m.raft.peers, func(p store.Peer) bool { return p.Name == name }); i >= 0 {
		return &m.raft.peers[i]
	}
	return nil
}

func (m *model) isVoter(of *identity) bool { return m.entry(of) != nil && !m.entry(of).IsLearner }

func (m *model) voting(h *machine) bool { return !h.hung && m.isVoter(h.process) }

// count returns the number of voters, and of those whose machine passes the test.
func (m *model) count(test func(*machine) bool) (voters, passing int) {
	for _, peer := range m.raft.peers {
		if !peer.IsLearner {
			voters++
			if test(m.machines[peer.Name]) {
				passing++
			}
		}
	}
	return voters, passing
}

func (m *model) majority(test func(*machine) bool) bool {
	voters, passing := m.count(test)
	return 2*passing > voters
}

func (m *model) hasQuorum() bool { return m.majority(m.voting) }

// recoverable reports whether a majority still has its log.
func (m *model) recoverable() bool {
	return m.majority(func(h *machine) bool { return m.isVoter(h.log) })
}

func (m *model) addPeer(name string, learner bool) {
	m.lastID++
	peer := peerOf(name, m.lastID)
	peer.ClientURLs, peer.IsLearner = nil, learner
	m.raft.peers = append(m.raft.peers, peer)
}

func (m *model) removePeer(name string) {
	m.raft.peers = slices.DeleteFunc(m.raft.peers, func(p store.Peer) bool { return p.Name == name })
	m.machines[name].stop()
}

func (h *machine) stop() { h.process, h.loaded, h.hung = nil, nil, false }

// start leaves no process on a machine that has no unit, no log, or the log of a member that was removed.
func (m *model) start(h *machine) {
	h.stop()
	if peer := m.entry(h.log); peer != nil && h.installed != nil {
		h.process, h.loaded = h.log, h.installed
		h.starts++
		peer.ClientURLs = peerOf(h.name, peer.ID).ClientURLs
		m.raft.served = m.raft.served || m.hasQuorum()
	}
}

func (m *model) observe(like host.Snapshot) Observed {
	o := Observed{At: time.Now(), Hosts: host.Snapshots{}, Members: map[string]Status{}}
	led := false
	for _, name := range machineNames {
		h := m.machines[name]
		if h.off {
			o.Hosts[address(name)] = host.Snapshot{Down: &host.Outage{Text: "is unreachable", Next: "switch it on"}}
			continue
		}
		status := Status{HasWAL: h.log != nil}
		if m.voting(h) && m.hasQuorum() {
			status.Peers, status.PendingLearners = slices.Clone(m.raft.peers), slices.Clone(m.raft.pendingLearners)
			status.Leads, led = !led, true
		}
		o.Hosts[address(name)], o.Members[address(name)] = h.snapshot(like), status
	}
	return o
}

func (h *machine) snapshot(like host.Snapshot) host.Snapshot {
	s, spec := bareHost(like, h.name), hosts(h.name)[0]
	if h.marker != nil {
		maps.Copy(s.Files, observedFiles(h.marker.File(host.RoleEtcd)))
	}
	if h.ca != "" {
		maps.Copy(s.Files, authorityOf(h.ca).files)
	}
	if h.leaves != "" {
		maps.Copy(s.Files, authorityOf(h.leaves).leavesOf(spec))
	}
	if h.log != nil {
		edit(s.Dirs, exampleSpec().DataDir, func(d *host.Dir) { d.Entries = []string{"member"} })
	}
	if h.installed == nil {
		return s
	}
	maps.Copy(s.Files, observedFiles(h.installed.service(spec).Files...))
	s.Programs = map[string]compat.Version{
		host.BinDir + "/etcd": h.installed.Version,
		store.EtcdctlPath:     {},
		etcdutlPath:           {},
	}
	state := host.Unit{Active: "inactive", FileState: "enabled", Loaded: map[string]string{}}
	if h.process != nil {
		state.Active, state.PID, state.Running = "active", 1, &h.loaded.Version
		for _, file := range h.loaded.service(spec).Files {
			state.Loaded[file.Path] = fmt.Sprintf("%x", sha256.Sum256([]byte(file.Content)))
		}
	}
	s.Units[store.Unit] = state
	return s
}

func observedFiles(files ...host.File) map[string]host.ObservedFile {
	byPath := map[string]host.ObservedFile{}
	for _, file := range files {
		entry := host.NewObservedFile(file.Content)
		entry.Mode = file.Mode
		byPath[file.Path] = entry
	}
	return byPath
}

type authority struct {
	pair   pki.Pair
	files  map[string]host.ObservedFile
	leaves map[string]map[string]host.ObservedFile
}

// authorities are kept by token, since making keys would take most of the test's time.
var authorities = map[string]*authority{}

func authorityOf(token string) *authority {
	if authorities[token] == nil {
		pair := must(pki.NewCA(token, pki.ECDSA, time.Now()))
		authorities[token] = &authority{
			pair,
			observedFiles(clusterIdentity{authority: pair}.files()...),
			map[string]map[string]host.ObservedFile{},
		}
	}
	return authorities[token]
}

func (a *authority) leavesOf(member host.Spec) map[string]host.ObservedFile {
	if a.leaves[member.Name] == nil {
		var files []host.File
		for _, leaf := range leaves(member) {
			pair := must(host.Sign(a.pair, leaf.Request))
			files = append(files,
				host.File{
					Path:    leaf.CertPath,
					Content: pair.Cert,
					Mode:    host.Public,
				},
				host.File{Path: leaf.KeyPath, Content: pair.Key, Mode: host.Private})
		}
		a.leaves[member.Name] = observedFiles(files...)
	}
	return a.leaves[member.Name]
}
