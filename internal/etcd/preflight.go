package etcd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// isUnread reports whether the member runs and could not be asked. No decision is safe without its answer.
func isUnread(m *member) bool { return m.ReadError != "" }

// checkReadable refuses hosts on which etcd cannot be reached through the SSH connection.
func checkReadable(d *diff) (plan converge.Plan) {
	address := fmt.Sprint("127.0.0.1:", d.spec.ClientPort)
	for _, m := range d.members {
		switch {
		// A destroy has nothing to ask of a member that does not run.
		case m.NoForwarding && (m.running() || !d.Deleting()):
			plan.Report(refusal(NoForwarding, m.Name, "sshd forbids TCP forwarding, through which Slipway reaches etcd",
				"set AllowTcpForwarding yes and DisableForwarding no for this user in sshd_config. "+
					"A PermitOpen, or an option in authorized_keys, must allow "+address))
		case isUnread(m):
			finding := refusal(UnreadMember, m.Name, "etcd cannot be read through SSH: "+m.ReadError,
				"check the connection, and that sshd may connect to "+address)
			finding.Transient = true
			plan.Report(finding)
		}
	}
	return plan
}

// checkNewHosts finds every reason why a host that is not yet ours cannot become a member.
func checkNewHosts(d *diff) (plan converge.Plan) {
	plan.Report(inventory.CheckDuplicatesAndClocks(d.HostStates)...)
	dataDir := d.spec.DataDir
	needs := inventory.Requirements{
		Memory: 450 * host.MiB,
		Disk:   map[string]int64{dataDir: host.GiB},
		Ports:  []int{d.spec.ClientPort, d.spec.PeerPort, d.spec.MetricsPort, d.spec.HTTPPort},
	}
	const next = "move it away yourself if it is not needed, or use another host; " +
		"Slipway never touches what it did not make"
	for _, m := range d.where(func(m *member) bool { return m.Usable && !m.Leaving && !m.owned }) {
		plan.Report(m.Preflight(needs)...)
		if entries := strings.Join(m.Dirs[dataDir].Entries, ", "); entries != "" {
			plan.Report(m.Refuse(next, "%s is not empty (%s), and is not this cluster's", dataDir, entries))
		}
		if m.InMemory {
			plan.Report(m.Refuse("choose a folder on a disk", "%s is in memory, and a boot would empty it", dataDir))
		}
		if m.OtherData != "" {
			plan.Report(m.Refuse(next, "%s names %s, which holds another cluster's data", envPath, m.OtherData))
		}
		onOtherPort := func(l host.Listener) bool {
			return l.PID == m.Units[store.Unit].PID && !slices.Contains(needs.Ports, l.Port)
		}
		if m.running() && slices.ContainsFunc(m.Facts.Listeners, onOtherPort) {
			plan.Report(m.Refuse(next, "the unit etcd already runs another cluster"))
		}
		plan.Report(m.WarnOfReplacedFiles(d.spec.service(m.Spec).Foreign(m.Snapshot))...)
	}
	return converge.WithKind(UnfitHost, plan)
}

// checkData reports what is wrong with the members' data, and stands in the way of a repair.
func checkData(d *diff) (plan converge.Plan) {
	mayHideData := func(m *member) bool { return m.Down != nil && !m.Leaving || m.Unmounted != "" }
	switch {
	case d.bootstrapping && !d.hasData():
	case d.bootstrapping && d.identity.CA != "" && d.identity.InitialCluster != d.initialCluster():
		plan.Report(refusal(OtherCluster, d.Name,
			"an unfinished create began with other members: "+d.identity.InitialCluster,
			"declare those members again, or import the cluster and destroy it"))
	case !d.hasData() && !d.has(mayHideData):
		plan.Report(refusal(MissingData, d.Name,
			"no member has data in "+d.spec.DataDir+"; a new, empty cluster is never started in its place",
			"mount the disks, or add a restore block. If a member still runs, save a snapshot from it now"))
	}
	if text := host.CAWarning(d.wantedIdentity.authority.Cert, d.now); text != "" {
		plan.Report(warning(CAProblem, d.Name, text, "restore a fresh snapshot, which makes a new CA"))
	}
	for _, m := range d.members {
		if m.exclusion != nil {
			plan.Report(*m.exclusion)
		} else if m.stays() && d.isInOtherCluster(m) {
			plan.Report(refusal(OtherCluster, m.Name, "is in another etcd cluster than "+d.healthyMember.Name,
				"decide whose data counts; stop etcd on the other host and move its data away"))
		}
	}
	return plan
}

func (d *diff) isInOtherCluster(m *member) bool {
	if !m.healthy() || d.healthyMember == nil {
		return false
	}
	return m.ClusterID != 0 && d.healthyMember.ClusterID != 0 && m.ClusterID != d.healthyMember.ClusterID
}

// findExclusion says why starting or repairing the member could harm the data, or returns nil.
func (d *diff) findExclusion(m *member) *converge.Finding {
	live, wanted := m.version, d.spec.Version
	switch {
	case m.Marker != nil && m.Marker.CA != "" && len(m.Marker.Restores) < len(d.identity.Restores):
		const next = "put the restore block back, and apply"
		return new(refusal(UnfinishedRestore, m.Name, "a restore has not reached this member", next))
	case m.Unmounted != "":
		text := fmt.Sprintf("%s is not mounted, so %s is not the member's disk", m.Unmounted, d.spec.DataDir)
		return d.blocker(MissingData, m.Name, text, "mount it")
	case d.isInOtherCluster(m), !m.HasWAL, live.IsZero():
		// No data of this cluster depends on the installed version.
	case live.AtLeast(wanted.Major, wanted.Minor+1):
		text := fmt.Sprintf("etcd is %s; want %s, but a minor version is never lowered", live.Tag(), wanted.Tag())
		return d.blocker(UnreachableVersion, m.Name, text, "declare that version")
	case m.healthy() && live.Minor < wanted.Minor:
		if err := compat.CheckEtcdUpgrade(live, wanted); err != nil {
			return d.blocker(UnreachableVersion, m.Name, fmt.Sprintf("etcd is %s: %v", live.Tag(), err), "")
		}
	}
	return nil
}
