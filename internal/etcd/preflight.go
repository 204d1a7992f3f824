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

// checkNewHosts finds every reason why a host cannot become a member, and every such fault of one that is a member.
func checkNewHosts(d *diff) (plan converge.Plan) {
	plan.Report(inventory.CheckDuplicates(d.HostStates)...)
	plan.Report(inventory.CheckClocks(d.Name, d.HostStates)...)
	for _, m := range d.where(func(m *member) bool { return m.Usable && !m.Leaving }) {
		check := inventory.Check{HostState: m.HostState, Required: d.requirements(m), Installed: m.owned}
		plan.Report(check.Findings()...)
		if m.InMemory {
			finding := m.Refuse("choose a folder on a disk", "%s is in memory, and a boot would empty it",
				d.spec.DataDir)
			if m.owned {
				finding.Severity = converge.Warning // It serves until then.
			}
			plan.Report(finding)
		}
		if d.isLockedOut(m) {
			finding := m.Refuse("run chmod o+x on that folder, or set hardened = false",
				"the user %s may not enter %s", user, m.ClosedFolder)
			if m.owned && !d.HostConfigChanged {
				finding.Severity = converge.Unrepairable
			}
			plan.Report(finding)
		}
		if !m.owned {
			plan.Report(d.checkOtherClusters(m, check.Required.Ports)...)
		}
	}
	return converge.WithKind(UnfitHost, plan)
}

func (d *diff) requirements(m *member) inventory.Requirements {
	required := inventory.Requirements{
		Memory: 450 * host.MiB,
		Disk:   map[string]int64{d.spec.DataDir: host.GiB},
		Ports:  map[int]string{},
	}
	if m.owned && d.restoring {
		required.Disk[d.spec.DataDir] = 0 // checkDiskSpace knows how much a restore needs.
	}
	for _, port := range []int{d.spec.ClientPort, d.spec.PeerPort, d.spec.MetricsPort, d.spec.HTTPPort} {
		required.Ports[port] = store.Unit
	}
	return required
}

// checkOtherClusters finds what another etcd has on a host that is not yet ours.
func (d *diff) checkOtherClusters(m *member, ports map[int]string) (findings []converge.Finding) {
	const next = "move it away yourself if it is not needed, or use another host; " +
		"Slipway never touches what it did not make"
	if entries := strings.Join(m.Dirs[d.spec.DataDir].Entries, ", "); entries != "" {
		findings = append(findings,
			m.Refuse(next, "%s is not empty (%s), and is not this cluster's", d.spec.DataDir, entries))
	}
	if m.OtherData != "" {
		findings = append(findings,
			m.Refuse(next, "%s names %s, which holds another cluster's data", store.EnvPath, m.OtherData))
	}
	onOtherPort := func(l host.Listener) bool { return l.PID == m.Units[store.Unit].PID && ports[l.Port] == "" }
	if m.running() && slices.ContainsFunc(m.Facts.Listeners, onOtherPort) {
		findings = append(findings, m.Refuse(next, "the unit etcd already runs another cluster"))
	}
	return append(findings, m.WarnOfReplacedFiles(d.spec.service(m.Spec).Foreign(m.Snapshot))...)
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
