package cluster

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// Pool is the converge.System of one group of workers.
type Pool struct {
	connector *host.Connector
	roster    inventory.Inventory
	cluster   Ref
	spec      NodeSpec
	// podsRead is for readUnmanagedPods.
	podsRead bool
}

// NewPool touches no host. With a cluster that has no ID yet, only the hosts themselves are judged.
func NewPool(connector *host.Connector, roster inventory.Inventory, cluster Ref, spec NodeSpec) *Pool {
	roster.Role, roster.Kind, roster.Parent = host.RoleKubelet, PoolKind, cluster.ID
	labels := map[string]string{PoolLabel: roster.Name}
	maps.Copy(labels, spec.Labels)
	spec.Labels = labels
	return &Pool{connector: connector, roster: roster, cluster: cluster, spec: spec}
}

// Observe implements converge.System.
func (p *Pool) Observe(ctx context.Context) (Sighting, error) {
	var probes host.ProbeSet
	probes.Add(p.roster.AllHosts(), p.spec.probe(p.cluster))
	askAboutSettings(&probes, p.roster, p.cluster, p.spec)
	probes.Add(p.cluster.Servers, serverProbe())
	if len(p.roster.Joining()) > 0 {
		probes.Add(p.cluster.Servers, host.ProbeFacts()) // Only a new host is held against them.
	}
	snapshots, err := p.connector.Observe(ctx, probes)
	if err != nil {
		return Sighting{}, err
	}
	seen := Sighting{At: time.Now(), Hosts: snapshots, API: p.cluster.connectThrough(ctx, p.connector, snapshots)}
	seen.readNodes(ctx, p.roster)
	seen.readUnmanagedPods(ctx, p.spec, len(p.roster.Leaving()) > 0, &p.podsRead)
	return seen, context.Cause(ctx)
}

// ID is the pool's, which differs from the roster's when a create resumes or adopts.
func (p *Pool) ID(seen Sighting) string { return p.roster.Resolve(seen.Hosts).ID }

// Compare implements converge.System. Every phase reports what it finds; those after the
// installation add steps only when the earlier ones have none, so that they act on a fresh look.
func (p *Pool) Compare(seen Sighting) converge.Plan {
	r := newReview(p.connector, p.roster, p.cluster, p.spec, seen)
	if r.Disowned || r.Outdated || r.waitForReads() {
		return r.plan
	}
	r.checkRemovals()
	if r.Deleting() {
		if !r.apiWorks() {
			r.plan.Note(
				r.Name,
				converge.Warning,
				"",
				"%s, so the nodes are not drained, and their Node objects stay",
				r.API.Problem,
			)
		}
		r.refuseToLeaveNodesBehind()
		r.remove(everyNode)
		return r.plan
	}
	r.preflight(450*host.MiB, nil, p.cluster.Servers)
	if p.cluster.ID == "" {
		return r.plan
	}
	r.checkNames()
	r.refuseBadSettings()
	blocked := r.checkControlPlane()
	r.deferNamesakes()
	r.remove(r.replaced)
	r.claim()
	var work installation
	for _, n := range r.where((*node).stays) {
		if r.install(n, &work, host.Repair{}); n.kubelet().Start {
			work.start = append(work.start, r.startStep(n))
		}
	}
	r.plan.Then(work.configure...)
	r.plan.Then(work.prepare...)
	r.plan.Then(work.load...)
	r.plan.Then(work.start...)
	r.label()
	r.revive()
	r.roll()
	r.remove(everyNode)
	if blocked {
		r.plan.Stages = nil
	}
	return r.plan
}

func everyNode(*node) bool { return true }

// checkControlPlane reports whether the pool must wait for its control plane.
func (r *review) checkControlPlane() bool {
	if !r.apiWorks() {
		r.plan.Note(r.Name, r.BlockingSeverity(), "repair the control plane first", "%s", r.API.Problem)
		return true
	}
	if violation := r.skew(r.spec.Version); violation != nil {
		r.plan.Note(r.Name, r.BlockingSeverity(), violation.Remedy, "as declared, %s", violation.Rule)
		return true
	}
	return false
}

// Prove implements converge.System: a pod on each new or changed node resolves a name and reaches a Service.
func (p *Pool) Prove(ctx context.Context, last Sighting, touched []string) error {
	r := newReview(p.connector, p.roster, p.cluster, p.spec, last)
	if proceed, err := r.provable(touched); !proceed {
		return err
	}
	if err := r.proveNodes(ctx, touched); err != nil {
		return err
	}
	return r.State.MarkVerified(ctx, p.connector)
}

// provable lets an apply end without a proof only when it has done nothing, and its findings say why.
func (r *review) provable(touched []string) (bool, error) {
	switch {
	case r.Disowned || r.Deleting():
		return false, nil
	case r.apiWorks():
		return true, nil
	case len(touched) == 0 && r.BlockingSeverity() == converge.Unrepairable:
		return false, nil
	}
	return false, errors.New(r.API.Problem)
}
