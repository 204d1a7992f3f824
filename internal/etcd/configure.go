package etcd

import (
	"context"
	"encoding/json"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// configure puts markers, certificates, programs and settings in place, which disturbs no running member.
// Settings that need a restart wait for that member's turn, so that a bad one never reaches the others' disks.
func (r *review) configure() {
	if r.ca.Key == "" && len(r.where((*member).stays)) > 0 {
		r.plan.Note(
			r.Name,
			r.BlockingSeverity(),
			"put it back on one member, or restore a snapshot, which makes a new CA",
			"no member that answers has the cluster's CA (%s and %s)",
			store.CAPath,
			store.CAKeyPath,
		)
	}
	var steps []converge.Step
	for _, m := range r.where(func(m *member) bool { return m.stays() || r.neededForQuorum(m) }) {
		identity, reissue := r.compareIdentity(m)
		spec := r.spec
		spec.Version = r.versionToRun(m)
		m.repair = spec.service(m.Spec).Compare(m.Snapshot)
		_, hasEtcdctl := m.Programs[store.EtcdctlPath]
		m.blind = identity.Needed() || !hasEtcdctl
		if r.owns(m) {
			r.plan.Report(identity.Findings(m.Name)...)
			if !r.mustRejoin(m) {
				r.plan.Report(m.repair.Findings(m.Name)...)
			}
		}
		repairs := []host.Repair{identity}
		if m.repair.Configures() && (!m.repair.Restart || !hasEtcdctl) {
			repairs = append(repairs, m.repair)
		} else if !identity.Needed() {
			continue
		}
		ca, foreign := r.ca, !r.owns(m)
		steps = append(
			steps,
			converge.Step{Subject: m.Name, Name: "configure etcd", Do: func(ctx context.Context) error {
				var script host.Script
				if foreign {
					// Another installer's unit may be restarting in a loop, and would start on half of our files.
					script = host.Call("stop_unit", unit)
				}
				if err := m.host.Configure(ctx, identity); err != nil {
					return err
				}
				for _, leaf := range reissue {
					install, err := leaf.Issue(ca)
					if err != nil {
						return err
					}
					script += install
				}
				if _, err := m.host.Change(ctx, script); err != nil {
					return err
				}
				return m.host.Configure(ctx, repairs[1:]...)
			}},
		)
	}
	r.plan.Then(steps...)
}

// versionToRun is the declared version, unless that is a new minor and the cluster has no quorum.
// Members that are down start together, and there is no way back from a minor that all of them have run.
// So the quorum returns on what is installed, and the usual upgrade follows, with its snapshot.
func (r *review) versionToRun(m *member) compat.Version {
	if r.guide != nil || !m.HasLog || r.spec.Restore != nil {
		return r.spec.Version
	}
	installed := r.spec.service(m.Spec).Running(m.Snapshot)
	if installed.IsZero() && m.Marker != nil {
		_ = json.Unmarshal(m.Marker.Declared["version"], &installed) // Without it, nothing tells of an older version.
	}
	if !installed.IsZero() && installed.Minor < r.spec.Version.Minor {
		return installed
	}
	return r.spec.Version
}

// compareIdentity covers the marker and the certificates. It returns the leaves to issue apart, since that is not pure.
func (r *review) compareIdentity(m *member) (repair host.Repair, reissue []host.LeafCertificate) {
	if marker := r.marker(
		m,
	); r.Unclaimed(m.HostState) || m.Marker.CA != marker.CA ||
		m.Marker.InitialCluster != marker.InitialCluster {
		repair.Add(
			host.RoleEtcd.MarkerPath()+" does not name this cluster as its owner",
			host.Put(marker.File(host.RoleEtcd)),
		)
	}
	if r.ca.Key == "" {
		return repair, nil
	}
	for _, file := range caFiles(r.ca) {
		if problem := file.Problem(m.Snapshot); problem != "" {
			repair.Add(problem, host.Put(file))
		}
	}
	for _, leaf := range leaves(m.Spec) {
		if problem := leaf.Problem(m.Snapshot, r.ca.Cert, r.now, r.spec.RenewBefore); problem != "" {
			repair.Add(problem, "")
			reissue = append(reissue, leaf)
		} else {
			repair.Restrict(m.Snapshot, leaf.KeyPath)
		}
	}
	return repair, reissue
}

// start starts all members that are down together: none of them can be healthy until a quorum runs.
func (r *review) start() {
	founding := r.founding()
	down := r.where(func(m *member) bool {
		switch {
		case !m.Usable || m.running() && r.owns(m):
			return false
		case r.guide == nil:
			return founding || m.HasLog && !r.superseded(m)
		}
		return !m.Leaving && m.HasLog && m.peer != nil && !m.peer.IsLearner
	})
	// Without enough members no wait could end well; changeMembers reports the lack.
	expectQuorum := founding || r.headcount().hasQuorum()
	var starts, waits []converge.Step
	for _, m := range down {
		script := r.startScript()
		if founding && !m.HasLog {
			script = ticket("new", r.lineage.InitialCluster, r.lineage.Token) + script
		}
		starts = append(starts, m.change("start etcd", script))
		if expectQuorum {
			waits = append(
				waits,
				converge.Step{Subject: m.Name, Name: "wait for etcd", Next: checkPeers, Do: m.client.AwaitHealthy},
			)
		}
	}
	r.plan.Then(starts...)
	r.plan.Then(waits...)
}

const checkPeers = "check the settings, and that the members reach each other on the peer port"
