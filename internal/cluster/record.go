package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// inUse reports whether the record belongs to a control plane that has not been destroyed.
func inUse(record *etcd.Record) bool { return record != nil && !record.Released }

// checkRecord holds the control plane against what etcd remembers of it, and reports whether work can go on.
func (r *planeReview) checkRecord() bool {
	record := r.store.Record
	refuse := func(next, format string, args ...any) bool {
		r.plan.Note(r.Name, converge.Refusal, next, format, args...)
		return false
	}
	const restore = "restore the right snapshot, or point etcd at the right cluster"
	switch {
	case r.store.Problem != "":
		r.plan.Note(r.Name, r.BlockingSeverity(), "repair etcd first", "%s", r.store.Problem)
		r.reportExpired()
		return false
	case record == nil && r.store.HasKubernetes:
		return refuse("use an empty etcd cluster", "etcd holds Kubernetes data, and no record of this control plane")
	case record != nil && record.Check() != nil:
		return refuse("", "%v", record.Check())
	case !inUse(record) && (!r.Creating() || r.Verified):
		return refuse(restore, "etcd holds no record of this control plane")
	case !inUse(record):
		return true
	case record.ID != r.ID || record.Name != r.Name:
		return refuse(
			"use another etcd cluster; to manage that control plane, import it",
			"etcd holds another control plane, %q on %s",
			record.Name,
			strings.Join(slices.Sorted(maps.Keys(record.Hosts)), ", "),
		)
	case record.Network != "" && record.Network != r.network():
		return refuse("declare those", "the cluster in etcd has %s; want %s", record.Network, r.network())
	case len(r.store.Secrets) < len(secretNames) || record.CA != pki.Fingerprint(r.store.Secrets["ca.crt"].Content):
		return refuse(restore, "the keys in etcd are not those of this control plane's CA")
	}
	return r.checkVersion()
}

// checkVersion goes by the highest version that has run, whatever the state says.
func (r *planeReview) checkVersion() bool {
	highest, wanted := r.store.Record.Version, r.cluster.Version
	if !r.store.HasKubernetes {
		highest = wanted // The create that recorded it never got as far as an API server.
	}
	_, live := r.API.versions()
	// An API server that is down may have run all the same.
	seen := []compat.Version{highest, live}
	for _, n := range r.where(r.owns) {
		seen = append(seen, APIServer.version(n.Snapshot))
	}
	highest = slices.MaxFunc(seen, compat.Version.Compare)
	switch {
	case highest.Minor > wanted.Minor:
		r.plan.Note(r.Name, r.BlockingSeverity(), "declare that version",
			"%s has run as %s; want %s, but a minor version is never lowered", APIServer, highest.Tag(), wanted.Tag())
		return false
	case highest.Minor < wanted.Minor:
		if err := compat.CheckKubernetesUpgrade(highest, wanted); err != nil {
			r.plan.Note(r.Name, r.BlockingSeverity(), "", "%v", err)
			return false
		}
	}
	if highest.Minor < wanted.Minor || r.plane.Upgrading {
		r.checkUpgrade()
	}
	return true
}

// checkUpgrade looks beyond the control plane's own nodes, before a new minor.
func (r *planeReview) checkUpgrade() {
	for _, object := range r.Nodes {
		kubelet, known := compat.Find(object.Status.NodeInfo.KubeletVersion)
		if err := compat.CheckKubelet(kubelet, r.cluster.Version); known && err != nil {
			r.plan.Note(object.Name, r.BlockingSeverity(), "", "after this upgrade, %v", err)
		}
	}
	for _, api := range r.dropped {
		r.plan.Note(
			r.Name,
			converge.Warning,
			"move those clients to a newer API first",
			"clients use %s, which %s no longer serves",
			api,
			r.cluster.Version.Tag(),
		)
	}
	for _, n := range r.where(func(n *node) bool { return n.Maintenance }) {
		r.plan.Note(
			n.Name,
			r.BlockingSeverity(),
			"end its maintenance, or remove it first",
			"is in maintenance, and its API server would be left behind by the upgrade",
		)
	}
}

func (r *planeReview) network() string {
	return fmt.Sprintf(
		"pods in %s, Services in %s and the domain %s",
		r.cluster.PodCIDR,
		r.cluster.ServiceCIDR,
		r.cluster.DNSDomain,
	)
}

func (r *planeReview) wantedRecord() etcd.Record {
	record := etcd.Record{Name: r.Name, ID: r.ID, Version: r.cluster.Version, Network: r.network()}
	if inUse(r.store.Record) {
		record = *r.store.Record
	}
	record.Owner = r.Owner
	record.Endpoints, record.Restore, record.Hosts = r.plane.Etcd.Endpoints(), r.cluster.Restore, map[string]host.Entry{}
	for _, spec := range r.Inventory.Hosts {
		record.Hosts[spec.Name] = spec.Entry
	}
	return record
}

func (r *planeReview) recordStep(name string, do func(context.Context, etcd.Store) error) converge.Step {
	return converge.Step{
		Subject: r.Name,
		Name:    name,
		Do:      func(ctx context.Context) error { return do(ctx, r.plane.Etcd.Store(r.connector, r.store)) },
	}
}

// found gives the cluster its identity. It is in etcd before it is on any node, so that every later attempt finds the same.
func (r *planeReview) found() {
	if r.store.Record != nil {
		r.plan.Note(
			r.Name,
			converge.Warning,
			"",
			"etcd holds the data of the destroyed control plane %q; it is saved as a snapshot in %s on %s, and cleared",
			r.store.Record.Name,
			etcd.DefaultBackupDir,
			r.store.Via.Name,
		)
		r.plan.Then(r.recordStep("save the former cluster's data", func(ctx context.Context, store etcd.Store) error {
			return store.Snapshot(ctx, "destroyed-"+r.store.Record.Name)
		}))
	}
	r.plan.Then(r.recordStep("make the cluster's keys", func(ctx context.Context, store etcd.Store) error {
		secrets, err := newSecrets(time.Now())
		if err != nil {
			return err
		}
		record := r.wantedRecord()
		record.CA = pki.Fingerprint(secrets["ca.crt"])
		return store.Init(ctx, record, secrets)
	}))
}

// beginUpgrade saves a snapshot, and records the version before anything of it can write to etcd.
// The record is a point of no return, so it comes only once every host has the version's programs and images.
func (r *planeReview) beginUpgrade() {
	record := *r.store.Record
	if record.Version == r.cluster.Version || record.Version.Compare(r.cluster.Version) > 0 && r.store.HasKubernetes {
		return
	}
	record.Version = r.cluster.Version
	var pulls []converge.Step
	for _, n := range r.where((*node).stays) {
		pulls = append(
			pulls,
			converge.Step{Subject: n.Name, Name: "pull the images", Do: func(ctx context.Context) error {
				return r.prepareComponents(ctx, n, Components, r.nodeImages()...)
			}},
		)
	}
	r.plan.Then(pulls...)
	r.plan.Then(r.recordStep("save a snapshot", func(ctx context.Context, store etcd.Store) error {
		if err := store.Snapshot(ctx, "before-kubernetes-"+record.Version.String()); err != nil {
			return err
		}
		return store.Update(ctx, record)
	}))
}

// updateRecord comes last: it states what the API servers have loaded.
func (r *planeReview) updateRecord() {
	stored, wanted := *r.store.Record, r.wantedRecord()
	if slices.Equal(stored.Endpoints, wanted.Endpoints) && stored.Restore == wanted.Restore &&
		stored.Owner == wanted.Owner &&
		maps.EqualFunc(stored.Hosts, wanted.Hosts, maps.Equal) {
		return
	}
	r.plan.Otherwise(
		r.recordStep(
			"update the record in etcd",
			func(ctx context.Context, store etcd.Store) error { return store.Update(ctx, wanted) },
		),
	)
}

// release lets etcd go. The cluster's data stays in it, and is moved aside with it or by the next control plane.
func (r *planeReview) release() {
	switch record := r.store.Record; {
	case r.store.Problem != "":
		r.plan.Note(r.Name, converge.Warning, "", "%s, so it still records this control plane", r.store.Problem)
	case inUse(record) && record.Check() != nil:
		r.plan.Note(r.Name, converge.Refusal, "", "%v", record.Check())
	case inUse(record) && record.ID == r.ID && record.Owner != r.Owner && record.Restore == r.cluster.Restore && len(r.where(r.owns)) == 0:
		r.plan.Note(r.Name, converge.Warning, "", "has been adopted by another Terraform state, and is left as it is")
	case inUse(record) && record.ID == r.ID:
		released := *record
		released.Released = true
		r.plan.Then(
			r.recordStep(
				"release etcd",
				func(ctx context.Context, store etcd.Store) error { return store.Update(ctx, released) },
			),
		)
	}
}
