package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// ControlPlane is the converge.System of one cluster's API servers, and of what they share.
type ControlPlane struct {
	connector *host.Connector
	roster    inventory.Inventory
	spec      ControlPlaneSpec
	// podsRead is for readUnmanagedPods.
	podsRead bool
}

// NewControlPlane touches no host. With an etcd cluster that has no ID yet, only the hosts themselves are judged.
func NewControlPlane(connector *host.Connector, roster inventory.Inventory, spec ControlPlaneSpec) *ControlPlane {
	roster.Role, roster.Kind, roster.Parent = host.RoleKubelet, ControlPlaneKind, spec.Etcd.ID
	return &ControlPlane{connector: connector, roster: roster, spec: spec}
}

// Compare implements converge.System. Every phase reports what it finds; those after the
// installation add steps only when the earlier ones have none, so that they act on a fresh look.
func (p *ControlPlane) Compare(o Observed) converge.Plan {
	r := p.review(o)
	if r.Disowned || r.Outdated {
		return r.plan
	}
	if r.Deleting() {
		r.remove(everyNode)
		r.release()
		return r.plan
	}
	r.preflight(1700*host.MiB, []int{apiPort, 10257, 10259}, nil)
	r.checkForwarding()
	if p.spec.Etcd.ID == "" || !r.checkRecord() {
		return r.plan
	}
	if r.checksNeedReads() && r.waitForReads() {
		return r.plan
	}
	r.checkNames()
	r.checkRemovals()
	r.checkServers()
	r.checkImages()
	r.checkFiles()
	r.refuseBadSettings(p.spec.flagChecks(Components)...)
	if !inUse(r.store.Record) {
		r.claim()
		r.found()
		return r.plan
	}
	r.deferNamesakes()
	if r.keepsAServer() {
		r.remove(r.replaced)
	}
	r.claim()
	r.installNodes()
	r.runComponents()
	if r.stopAtFailedReads() {
		return r.plan
	}
	r.installFirstAddons()
	r.plan.Otherwise(r.syncAddons(grantsAccess)...)
	r.plan.Otherwise(r.syncAddons(servesNodes)...)
	r.label()
	r.revive()
	// With the nodes Ready by now, CoreDNS's replicas land on different ones.
	r.plan.Otherwise(r.syncAddons(servesNames)...)
	r.roll()
	r.remove(everyNode) // Any API server that stays and is down has a step by now, which holds this back.
	r.updateRecord()
	return r.plan
}

// planeReview is a review, with what only a control plane has.
type planeReview struct {
	*review
	plane     ControlPlaneSpec
	store     etcd.View
	processes map[string]map[Component]Process
	addons    map[string]AddonState
	dropped   []string
	// mended holds the nodes whose keys or certificates this plan repairs.
	mended map[*node]bool
}

func (p *ControlPlane) review(o Observed) *planeReview {
	roster := p.roster
	// A restored snapshot brings its cluster's identity to hosts that have never seen it.
	if record := o.Store.Record; roster.Creating() && inUse(record) && record.Name == roster.Name &&
		record.Restore != p.spec.Etcd.Restore {
		roster.ID = record.ID
	}
	return &planeReview{
		review:    newReview(p.connector, roster, p.spec.Cluster, p.spec.nodes(), o.Sighting),
		plane:     p.spec,
		store:     o.Store,
		processes: o.Processes,
		addons:    o.Addons,
		dropped:   o.Dropped,
		mended:    map[*node]bool{},
	}
}

// ID is the cluster's, which differs from the roster's when a create resumes, adopts or restores.
func (p *ControlPlane) ID(o Observed) string { return p.review(o).ID }

func (r *planeReview) process(n *node, c Component) Process { return r.processes[n.Route()][c] }

func (s ControlPlaneSpec) tools() []host.Release {
	return []host.Release{
		release(artifact.Kubeadm, s.Cluster.Version, "version", "-o", "short"),
		release(artifact.Kubectl, s.Cluster.Version, "version", "--client"),
	}
}

func (r *planeReview) installNodes() {
	if warning := host.CAWarning(r.API.CA, r.At); warning != "" {
		r.plan.Note(r.Name, converge.Warning, "plan the move to a new cluster", "%s", warning)
	}
	var work installation
	for _, n := range r.where((*node).stays) {
		shared := host.Service{Releases: r.plane.tools()}.Compare(n.Snapshot)
		for _, file := range r.sharedFiles() {
			compareKeyFile(n.Snapshot, file, &shared)
		}
		due := r.compareCredentials(n, &shared)
		problems := due.problems
		if len(problems) > 0 {
			work.prepare = append(work.prepare, r.renewStep(n, due))
		}
		if problem := r.renderProblem(n); problem != "" {
			// An API server of another version says that better.
			if version := APIServer.version(n.Snapshot); version.IsZero() || version == r.cluster.Version {
				problems = append(problems, problem)
			}
			work.prepare = append(work.prepare, r.renderStep(n))
		}
		for _, problem := range problems {
			shared.Add(problem, "")
		}
		r.mended[n] = shared.Needed() || r.compareBasics(n).Needed()
		if r.install(n, &work, shared); n.kubelet().Start {
			work.start = append(work.start, r.launchStep(n))
		}
	}
	r.plan.Then(work.configure...)
	r.plan.Then(work.prepare...)
	r.plan.Then(work.load...)
	r.beginUpgrade()
	r.plan.Then(work.start...)
}

func (r *planeReview) checkForwarding() {
	for _, n := range r.where((*node).stays) {
		if r.API.Servers[n.Name].NoForwarding {
			r.plan.Report(n.Refuse("set AllowTcpForwarding yes and DisableForwarding no for this user in sshd_config",
				"sshd forbids TCP forwarding, through which Slipway reaches the API"))
		}
	}
}

func (r *planeReview) keepsAServer() bool {
	return slices.ContainsFunc(r.nodes, func(n *node) bool { return n.stays() && r.process(n, APIServer).healthy() })
}

// checkServers keeps an API server that the workers' HAProxy knows. After a restore, the old ones are lost anyway.
func (r *planeReview) checkServers() {
	if r.Creating() || r.store.Record.Restore != r.cluster.Restore || len(r.Leaving()) == 0 {
		return
	}
	// The record lists the new hosts once a restore has come that far.
	recorded := func(n *node) bool { return maps.Equal(r.store.Record.Hosts[n.Name], n.Entry) }
	if !slices.ContainsFunc(r.nodes, func(n *node) bool { return n.stays() && (!n.Joining || recorded(n)) }) {
		r.plan.Note(
			r.Name,
			converge.Refusal,
			"use two applies: add the new hosts in the first, and remove the old ones in the second",
			"this would remove every working API server that the nodes know",
		)
	}
}

// Prove implements converge.System: a write read back through every API server, and a pod on each new or changed node.
func (p *ControlPlane) Prove(ctx context.Context, last Observed, touched []string) error {
	r := p.review(last)
	if proceed, err := r.provable(touched); !proceed {
		return err
	}
	if err := r.proveWrite(ctx); err != nil {
		return err
	}
	if err := r.proveNodes(ctx, touched); err != nil {
		return err
	}
	if !r.Verified {
		if err := p.spec.Etcd.BackUpNow(ctx, p.connector, last.Hosts); err != nil {
			return err
		}
	}
	return r.State.MarkVerified(ctx, p.connector)
}
