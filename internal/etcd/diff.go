package etcd

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/encryption"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// diff is the input of every phase: what is wanted, what was observed, and how the two differ.
// Cluster.diff computes it once, and nothing changes it afterwards.
type diff struct {
	inventory.State
	connector *host.Connector
	spec      Spec
	now       time.Time

	members     []*member
	closedPorts map[string]firewall.Closure
	// healthyMember is the one through which the cluster is read and changed. It is nil without quorum.
	healthyMember *member
	// identity is the one that the hosts have. wantedIdentity differs from it when a bootstrap or a restore begins.
	identity, wantedIdentity clusterIdentity
	// controlPlaneRecord is that of the control plane that uses the cluster, or nil.
	controlPlaneRecord *store.Record

	// bootstrapping is set in a create that has not yet had a quorum, the only time that a new cluster is started.
	bootstrapping bool
	// restoring is set when the plan asked for a restore that has not reached every member.
	restoring bool
	// interruptedRestore is an unfinished restore that this apply does not ask for, or nil.
	interruptedRestore *inventory.Restoring
	// snapshot describes the one that a restore names, and snapshotFile holds it.
	snapshot     snapshot.Info
	snapshotFile snapshot.File
	missingKeys  []encryption.KeyID

	// The work that is due, phase by phase. There is none in a destroy or a restore.
	toConfigure, toStart, unhealthy, outdated []*member
	// changeBlocker says why no change to the member list is safe, or is nil.
	changeBlocker *converge.Finding
}

func (c *Cluster) diff(o Observed) *diff {
	d := &diff{
		State: c.inventory.Resolve(o.Hosts), connector: c.connector, spec: c.spec, now: o.At,
		snapshot: o.Snapshot, snapshotFile: c.snapshotFile, missingKeys: o.MissingKeys, closedPorts: o.ClosedPorts,
	}
	d.identity = findIdentity(d.HostStates)
	for _, state := range d.HostStates {
		d.members = append(d.members, d.newMember(state, o.Members[state.Route()]))
	}
	d.healthyMember = pickHealthyMember(d.members)
	for _, m := range d.members {
		m.peer = findPeer(d.peers(), d.spec.peerURL(m.Spec))
	}
	d.controlPlaneRecord = findControlPlaneRecord(d.members)
	if d.Deleting() {
		return d
	}
	d.bootstrapping = d.Creating() && !d.Verified && d.healthyMember == nil && len(d.identity.Restores) == 0
	d.restoring = d.restoreIsDue()
	d.wantedIdentity = d.chooseIdentity(c.freshCA, c.freshToken)
	if !d.restoring {
		d.interruptedRestore = d.findInterruptedRestore()
		d.findWork()
	}
	return d
}

// findWork is the last part of Cluster.diff.
func (d *diff) findWork() {
	for _, m := range d.where((*member).stays) {
		m.exclusion = d.findExclusion(m)
	}
	for _, m := range d.where(d.mustRun) {
		m.identityRepair, m.leavesToIssue = d.compareIdentity(m)
		m.serviceRepair = d.compareService(m)
	}
	d.toConfigure = d.where((*member).needsConfiguring)
	d.toStart = d.where(d.needsStart)
	d.outdated = d.where(d.isOutdated)
	// A restart that cannot bring a quorum back would only wait in vain.
	if d.expectsQuorum() {
		d.unhealthy = d.where(d.isUnhealthy)
	}
	if !d.bootstrapping {
		d.changeBlocker = d.findChangeBlocker()
	}
}

// hasMembersToBringUp reports whether any member is still to be configured or started.
func (d *diff) hasMembersToBringUp() bool { return len(d.toConfigure) > 0 || len(d.toStart) > 0 }

func (d *diff) where(test func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(d.members), func(m *member) bool { return !test(m) })
}

func (d *diff) has(test func(*member) bool) bool { return slices.ContainsFunc(d.members, test) }

// peers is etcd's member list. It is nil without quorum.
func (d *diff) peers() []store.Peer {
	if d.healthyMember == nil {
		return nil
	}
	return d.healthyMember.Peers
}

// member is one host of the cluster: one that stays, joins or leaves.
type member struct {
	inventory.HostState
	// Status is empty for a host that is not Usable.
	Status
	host   host.Host
	client store.Client
	// owned is set when the host has this cluster's marker or, if someone has deleted that, its CA.
	owned bool
	// version is that of etcd's process, or else of the program that would be started.
	version compat.Version
	// peer is its entry in the member list, if the list is known and has one.
	peer *store.Peer

	// exclusion says why no step may repair the member, or is nil.
	exclusion *converge.Finding
	// identityRepair covers the marker and the certificates, and serviceRepair the programs, the settings and the unit.
	identityRepair, serviceRepair host.Repair
	leavesToIssue                 []host.LeafCertificate
}

func (d *diff) newMember(state inventory.HostState, status Status) *member {
	m := &member{HostState: state, host: d.connector.Host(state.Spec)}
	m.client = store.NewClient(m.host, d.spec.ClientPort)
	m.owned = m.Marker != nil || d.identity.isCAOf(state)
	m.version = d.spec.service(m.Spec).Running(m.Snapshot)
	m.Usable = m.Usable || m.Unmarked && m.owned
	if m.Usable {
		m.Status = status
	}
	return m
}

// health is unknown for a member that could not be asked: for want of a tunnel, of certificates or of etcdctl.
func (m *member) health() converge.Health {
	switch {
	case m.Peers != nil:
		return converge.Healthy
	case m.Usable && m.canBeChecked() && !isUnread(m):
		return converge.Unhealthy
	}
	return converge.HealthUnknown
}

func (m *member) healthy() bool      { return m.health() == converge.Healthy }
func (m *member) canBeChecked() bool { return !m.identityRepair.Needed() && m.hasEtcdctl() }
func (m *member) running() bool      { return m.Usable && m.Units[store.Unit].Up() }

func (m *member) hasEtcdctl() bool {
	_, installed := m.Programs[store.EtcdctlPath]
	return installed
}

// repairable reports whether steps may start, restart and repair the member.
func (m *member) repairable() bool { return m.Usable && m.exclusion == nil }

// stays reports whether steps should bring the member to the wanted state.
func (m *member) stays() bool { return m.repairable() && !m.Leaving }

// change runs a script under the host's lock.
func (m *member) change(ctx context.Context, script host.Script) error {
	_, err := m.host.Change(ctx, script)
	return err
}

// scriptStep is a step that runs one script under the host's lock.
func (m *member) scriptStep(kind converge.StepKind, script host.Script) converge.Step {
	return newStep(kind, m.Name, func(ctx context.Context) error { return m.change(ctx, script) })
}

// pickHealthyMember returns the first healthy member that stays and has its WAL, or else the last healthy one.
func pickHealthyMember(members []*member) *member {
	var picked *member
	for _, m := range members {
		if m.healthy() && m.owned && (picked == nil || !picked.stays() || !picked.HasWAL) {
			picked = m
		}
	}
	return picked
}

func findPeer(peers []store.Peer, url string) *store.Peer {
	if i := slices.IndexFunc(peers, func(p store.Peer) bool { return p.URL() == url }); i >= 0 {
		return &peers[i]
	}
	return nil
}

// findControlPlaneRecord returns the newest record that any member gives, unless its control plane is destroyed.
func findControlPlaneRecord(members []*member) *store.Record {
	var newest *store.Record
	for _, m := range members {
		if m.Record != nil && m.owned && (newest == nil || m.Record.Revision > newest.Revision) {
			newest = m.Record
		}
	}
	if newest == nil || newest.Released {
		return nil
	}
	return newest
}

// controlPlaneMarker returns the marker of a control plane that runs on the member's host and uses this cluster.
// Unlike the record, it can be read while etcd is down.
func (d *diff) controlPlaneMarker(m *member) *inventory.Marker {
	marker, _ := inventory.ReadMarker(m.Snapshot, host.RoleKubelet)
	if marker == nil || marker.Parent != d.ID {
		return nil
	}
	return marker
}
