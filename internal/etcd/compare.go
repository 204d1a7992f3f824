package etcd

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Compare implements converge.System. Every phase reports what it finds. Those after the start
// add a step only when the earlier ones have none, so each disruption is decided on a fresh look.
func (c *Cluster) Compare(o Observed) converge.Plan {
	r := c.review(o)
	switch {
	case r.Disowned || r.Outdated:
	case r.Deleting():
		r.dismantle()
	case r.restoring():
		r.preflight()
		r.refuseIgnoredVariables()
		r.checkRestore()
		r.restore()
	case !r.undoRestore() || r.refuseFormerMembers():
	default:
		r.preflight()
		r.refuseIgnoredVariables()
		r.assess()
		r.configure()
		r.start()
		r.revive()
		r.changeMembers()
		r.roll()
		r.clearAlarms()
		r.backUp()
		r.snapshotBeforeUpgrade()
	}
	return r.plan
}

// review is one comparison in progress.
type review struct {
	inventory.State
	cluster *Cluster
	spec    Spec
	now     time.Time
	plan    converge.Plan
	members []*member
	// guide is a healthy member, through which the cluster is read and changed. It is nil without quorum.
	guide *member
	// lineage is the marker that all members share: CA, token and restores.
	lineage inventory.Marker
	ca      pki.Pair
	// snapshot is the one that a restore names.
	snapshot SnapshotInfo
}

type member struct {
	inventory.HostState
	Status
	client store.Client
	host   host.Host
	// peer is its entry in the member list, if the list is known and has one.
	peer   *store.Peer
	repair host.Repair
	// blind is set when etcdctl cannot work on the host, so that nothing is known of the member's health.
	blind bool
}

func (m *member) running() bool { return m.Usable && m.Units[unit].Up() }

// stays reports whether steps should bring the member to the wanted state.
func (m *member) stays() bool { return m.Usable && !m.Leaving }

// change is a step that runs one script.
func (m *member) change(name string, script host.Script) converge.Step {
	return converge.Step{Subject: m.Name, Name: name, Do: func(ctx context.Context) error {
		_, err := m.host.Change(ctx, script)
		return err
	}}
}

func (c *Cluster) review(o Observed) *review {
	r := &review{State: c.roster.Resolve(o.Hosts), cluster: c, spec: c.spec, now: o.At, snapshot: o.Snapshot}
	r.plan.Report(r.Findings...)
	for _, seat := range r.HostStates {
		m := &member{HostState: seat, host: c.connector.Host(seat.Spec)}
		m.client = store.NewClient(m.host, c.spec.ClientPort)
		r.members = append(r.members, m)
		if m.Marker != nil && m.Marker.CA != "" &&
			(r.lineage.CA == "" || len(m.Marker.Restores) > len(r.lineage.Restores)) {
			r.lineage = *m.Marker
		}
	}
	r.ca = r.findCA(r.lineage.CA)
	for _, m := range r.members {
		if m.Usable = m.Usable || m.Unmarked && r.owns(m); m.Usable {
			m.Status = o.Members[m.Route()]
		}
		if m.healthy() && r.owns(m) && (r.guide == nil || !r.guide.stays() || !r.guide.HasLog) {
			r.guide = m
		}
	}
	for _, m := range r.members {
		if i := slices.IndexFunc(r.peers(), func(p store.Peer) bool { return p.URL() == r.spec.peerURL(m.Spec) }); i >= 0 {
			m.peer = &r.peers()[i]
		}
	}
	return r
}

// owns also recognises, by its CA, a member whose marker someone has deleted.
func (r *review) owns(m *member) bool {
	return m.Marker != nil || r.lineage.CA != "" && pki.Fingerprint(m.Files[store.CAPath].Content) == r.lineage.CA
}

func (r *review) peers() []store.Peer {
	if r.guide == nil {
		return nil
	}
	return r.guide.Peers
}

// findCA takes the certificate and the key from whichever members still have them.
func (r *review) findCA(fingerprint string) pki.Pair {
	var ca pki.Pair
	for _, m := range r.members {
		if cert := m.Files[store.CAPath].Content; fingerprint != "" && pki.Fingerprint(cert) == fingerprint &&
			(ca.Cert == "" || len(cert) < len(ca.Cert)) {
			ca.Cert = cert
		}
	}
	for _, m := range r.members {
		if key := m.Files[store.CAKeyPath]; pki.KeyMatches(ca.Cert, key.Content) {
			ca.Key = key.Reveal()
			break
		}
	}
	return ca
}

func (r *review) where(test func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return !test(m) })
}

// founders is the value of ETCD_INITIAL_CLUSTER for a bootstrap or a restore.
func (r *review) founders() string {
	founders := make([]string, len(r.Hosts))
	for i, spec := range r.Hosts {
		founders[i] = spec.Name + "=" + r.spec.peerURL(spec)
	}
	return strings.Join(founders, ",")
}

// marker is what the member's marker should be.
func (r *review) marker(m *member) inventory.Marker {
	marker := r.MarkerFor(m.HostState)
	marker.CA, marker.Token, marker.InitialCluster = r.lineage.CA, r.lineage.Token, r.lineage.InitialCluster
	marker.Restores, marker.Snapshot, marker.RevisionBump = r.lineage.Restores, r.lineage.Snapshot, r.lineage.RevisionBump
	return marker
}

func quorum(voters int) int { return voters/2 + 1 }
