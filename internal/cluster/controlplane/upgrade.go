package controlplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
)

// highestVersion is the highest that an API server has run, whatever the Terraform state says.
func (in *input) highestVersion() compat.Version {
	recorded := in.store.Record.Version
	if !in.store.HasKubernetes {
		recorded = in.spec.Cluster.Version // The create that recorded it never got as far as an API server.
	}
	seen := in.API.Versions()
	seen.Add(recorded)
	// An API server that is down may have run all the same.
	for _, n := range in.Where(func(n *node.Node) bool { return n.Owned }) {
		seen.Add(kubeadm.APIServer.Version(n.Snapshot))
	}
	return seen.Newest
}

// checkVersion reports a declared version that would lower or skip a minor.
func checkVersion(in *input) (plan converge.Plan) {
	switch highest, wanted := in.highestVersion(), in.spec.Cluster.Version; {
	case highest.Minor > wanted.Minor:
		const text = "%s has run as %s; want %s, but a minor version is never lowered"
		plan.Note(in.Name, in.BlockingSeverity(), "declare that version",
			text, kubeadm.APIServer, highest.Tag(), wanted.Tag())
	case highest.Minor < wanted.Minor:
		if err := compat.CheckKubernetesUpgrade(highest, wanted); err != nil {
			plan.Note(in.Name, in.BlockingSeverity(), "", "%v", err)
		}
	}
	return converge.WithKind(FindingVersion, plan)
}

func beginsOrResumesUpgrade(in *input) bool {
	return hasRecord(in) && (in.spec.Upgrading || in.highestVersion().Minor < in.spec.Cluster.Version.Minor)
}

// checkUpgrade finds the kubelets, clients and API servers that a new minor would leave behind.
func checkUpgrade(in *input) (plan converge.Plan) {
	wanted := in.spec.Cluster.Version
	for _, object := range in.Nodes {
		kubelet, known := compat.Find(object.Status.NodeInfo.KubeletVersion)
		if err := compat.CheckKubelet(kubelet, wanted); known && err != nil {
			plan.Note(object.Name, in.BlockingSeverity(), "", "after this upgrade, %v", err)
		}
	}
	for _, name := range in.droppedAPIs {
		plan.Note(in.Name, converge.Warning, "move those clients to a newer API first",
			"clients use %s, which %s no longer serves", name, wanted.Tag())
	}
	for _, n := range in.Where(func(n *node.Node) bool { return n.Maintenance }) {
		plan.Note(n.Name, in.BlockingSeverity(), "end its maintenance, or remove it first",
			"is in maintenance, and its API server would be left behind by the upgrade")
	}
	return converge.WithKind(FindingVersion, plan)
}

// checkUpgradeDuringOutage refuses a new minor as the repair of an API that is down: there is no way back from one.
// A restore is exempt: it takes the record back to the snapshot's version, while the declared one has run.
func checkUpgradeDuringOutage(in *input) (plan converge.Plan) {
	recorded, wanted := in.store.Record.Version, in.spec.Cluster.Version
	outage := in.store.HasKubernetes && !slices.Contains(in.serversHealth(), converge.Healthy)
	if outage && recorded.Minor < wanted.Minor && !in.isRestoring() {
		next := fmt.Sprintf("apply with the version %s, which repairs the API, and then upgrade", recorded)
		plan.Note(in.Name, converge.Refusal, next,
			"no %s is ready, so the upgrade to %s cannot begin", kubeadm.APIServer, wanted.Tag())
	}
	return converge.WithKind(FindingVersion, plan)
}

// hasNewVersion reports whether the record must take the declared version.
// It takes a lower one only while no API server has written to etcd.
func hasNewVersion(in *input) bool {
	order := in.store.Record.Version.Compare(in.spec.Cluster.Version)
	return order < 0 || order > 0 && !in.store.HasKubernetes
}

// beginUpgrade saves a snapshot, and records the version before anything of it can write to etcd.
// The record is a point of no return, so it comes only once every host has the version's programs and images.
func beginUpgrade(in *input) converge.Plan {
	plan := converge.InOrder(converge.StepsFor(in.Active(), func(n *node.Node) converge.Step {
		return n.Step(StepPullImages, "pull the images", func(ctx context.Context) error {
			return in.spec.StaticPods().Prepare(ctx, n, kubeadm.Components, in.spec.Nodes().Images()...)
		})
	}))
	record := *in.store.Record
	record.Version = in.spec.Cluster.Version
	plan.Then(in.etcdStep(StepBeginUpgrade, "save a snapshot", func(ctx context.Context, db store.Store) error {
		if err := db.Snapshot(ctx, "before-kubernetes-"+record.Version.String()); err != nil {
			return err
		}
		return db.Update(ctx, record)
	}))
	return plan
}
