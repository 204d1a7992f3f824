package etcd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// preflight judges the hosts that are not yet ours.
func (r *review) preflight() {
	r.plan.Report(inventory.CheckDuplicatesAndClocks(r.HostStates)...)
	needs := inventory.Requirements{
		Memory: 450 * host.MiB, Disk: map[string]int64{r.spec.DataDir: host.GiB},
		Ports: []int{r.spec.ClientPort, r.spec.PeerPort, r.spec.MetricsPort, r.spec.HTTPPort},
	}
	for _, m := range r.where(func(m *member) bool { return m.stays() && !r.owns(m) }) {
		r.plan.Report(m.Preflight(needs)...)
		const next = "move it away yourself if it is not needed, or use another host; Slipway never touches what it did not make"
		if entries := m.Dirs[r.spec.DataDir].Entries; len(entries) > 0 {
			r.plan.Report(
				m.Refuse(
					next,
					"%s is not empty (%s), and is not this cluster's",
					r.spec.DataDir,
					strings.Join(entries, ", "),
				),
			)
		}
		if m.InMemory {
			r.plan.Report(
				m.Refuse("choose a folder on a disk", "%s is in memory, and a boot would empty it", r.spec.DataDir),
			)
		}
		if m.OtherData != "" {
			r.plan.Report(m.Refuse(next, "%s names %s, which holds another cluster's data", envPath, m.OtherData))
		}
		serves := func(l host.Listener) bool { return l.PID == m.Units[unit].PID && !slices.Contains(needs.Ports, l.Port) }
		if m.running() && slices.ContainsFunc(m.Facts.Listeners, serves) {
			r.plan.Report(m.Refuse(next, "the unit etcd already runs another cluster"))
		}
		r.plan.Report(m.WarnOfReplacedFiles(r.spec.service(m.Spec).Foreign(m.Snapshot))...)
	}
}

// founding reports whether this is a create that has not yet had a quorum, the only time that etcd is bootstrapped.
func (r *review) founding() bool {
	return r.Creating() && !r.Verified && r.guide == nil && len(r.lineage.Restores) == 0
}

// assess finds what stands in the way of any repair, and takes the members concerned out of the steps.
func (r *review) assess() {
	withData := r.where(func(m *member) bool { return m.HasLog })
	allSeen := len(r.where(func(m *member) bool { return m.Down != nil && !m.Leaving || m.Unmounted != "" })) == 0
	switch {
	case r.founding() && len(withData) == 0:
		if r.ca.Key == "" {
			r.ca = r.cluster.freshCA
		}
		r.lineage = inventory.Marker{
			CA:             pki.Fingerprint(r.ca.Cert),
			Token:          cmp.Or(r.lineage.Token, r.cluster.freshToken),
			InitialCluster: r.founders(),
		}
	case r.founding() && r.lineage.CA != "" && r.lineage.InitialCluster != r.founders():
		r.plan.Note(r.Name, converge.Refusal, "declare those members again, or import the cluster and destroy it",
			"an unfinished create began with other members: %s", r.lineage.InitialCluster)
	case len(withData) == 0 && allSeen:
		r.plan.Note(
			r.Name,
			converge.Refusal,
			"mount the disks, or add a restore block. If a member still runs, save a snapshot from it now",
			"no member has data in %s; a new, empty cluster is never started in its place",
			r.spec.DataDir,
		)
	}
	if warning := host.CAWarning(r.ca.Cert, r.now); warning != "" {
		r.plan.Note(r.Name, converge.Warning, "restore a fresh snapshot, which makes a new CA", "%s", warning)
	}
	for _, m := range r.where((*member).stays) {
		r.assessMember(m)
	}
}

func (r *review) assessMember(m *member) {
	exclude := func(kind converge.Severity, next, format string, args ...any) {
		r.plan.Note(m.Name, kind, next, format, args...)
		m.Usable = false
	}
	live, wanted := r.spec.service(m.Spec).Running(m.Snapshot), r.spec.Version
	switch {
	case m.Marker != nil && m.Marker.CA != "" && len(m.Marker.Restores) < len(r.lineage.Restores):
		exclude(converge.Refusal, "put the restore block back, and apply", "a restore has not reached this member")
	case m.Unmounted != "":
		exclude(
			r.BlockingSeverity(),
			"mount it",
			"%s is not mounted, so %s is not the member's disk",
			m.Unmounted,
			r.spec.DataDir,
		)
	case m.healthy() && r.guide != nil && m.ClusterID != 0 && r.guide.ClusterID != 0 && m.ClusterID != r.guide.ClusterID:
		r.plan.Note(
			m.Name,
			converge.Refusal,
			"decide whose data counts; stop etcd on the other host and move its data away",
			"is in another etcd cluster than %s",
			r.guide.Name,
		)
	case !m.HasLog || live.IsZero():
	case live.AtLeast(wanted.Major, wanted.Minor+1):
		exclude(
			r.BlockingSeverity(),
			"declare that version",
			"etcd is %s; want %s, but a minor version is never lowered",
			live.Tag(),
			wanted.Tag(),
		)
	case m.healthy() && live.Minor < wanted.Minor:
		if err := compat.CheckEtcdUpgrade(live, wanted); err != nil {
			exclude(r.BlockingSeverity(), "", "etcd is %s: %v", live.Tag(), err)
		}
	}
}
