package cluster

import (
	"reflect"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// fate is what becomes of a step.
type fate int

const (
	completed fate = iota
	cutShort
	notStarted
)

func undisturbed(converge.Step) fate { return completed }

// apply does as Terraform does: the control plane and then the pool, each stored only when it succeeds.
// It returns the last plan, and whether both succeeded.
func (m *model) apply(fateOf func(converge.Step) fate) (converge.Plan, bool) {
	m.plane.Cluster.Servers = m.servers.Hosts
	m.plane.Upgrading = !m.servers.Creating() && m.storedPlane.Cluster.Version.Minor < m.plane.Cluster.Version.Minor
	m.servers.Reconfiguring = m.storedPlane.Cluster.Version != m.plane.Cluster.Version ||
		!reflect.DeepEqual(m.storedPlane.ExtraArgs, m.plane.ExtraArgs) || m.storedPlane.Kubelet.MaxPods != m.plane.Kubelet.MaxPods
	plane := NewControlPlane(noFleet, m.servers, m.plane)
	left, ok := m.run(fateOf, func(o Observed) (*review, converge.Plan) { return plane.review(o).review, plane.Compare(o) })
	if !ok {
		return left, false
	}
	m.storedPlane, m.servers.Stored = m.plane, m.servers.Hosts

	m.pool.Upgrading = !m.workers.Creating() && m.storedPool.Version.Minor < m.pool.Version.Minor
	m.workers.Reconfiguring = m.storedPool.Version != m.pool.Version || m.storedPool.Kubelet.MaxPods != m.pool.Kubelet.MaxPods
	pool := NewPool(noFleet, m.workers, m.plane.Cluster, m.pool)
	last, ok := m.run(fateOf, func(o Observed) (*review, converge.Plan) {
		return newReview(noFleet, pool.roster, pool.cluster, pool.spec, o.Sighting), pool.Compare(o.Sighting)
	})
	if ok {
		m.storedPool, m.workers.Stored = m.pool, m.workers.Hosts
	}
	last.Report(left.Findings...)
	return last, ok
}

// run is converge.Run, with the model in place of each step's Do.
func (m *model) run(fateOf func(converge.Step) fate, compare func(Observed) (*review, converge.Plan)) (converge.Plan, bool) {
	executed := map[string]bool{}
	for {
		r, plan := compare(m.observe())
		if refusals := plan.Of(converge.Refusal); len(refusals) > 0 {
			m.t.Logf("refused: %s", converge.Advise(refusals))
			return plan, false
		}
		if plan.Idle() {
			if len(plan.Of(converge.Repairable)) > 0 && len(plan.Of(converge.Lasting)) == 0 {
				m.t.Fatalf("drift is left, with no reason: %q", plan.Lines())
			}
			m.seal(r)
			return plan, true
		}
		signature := strings.Join(append(plan.Lines(), plan.Outline()...), "\n")
		if executed[signature] {
			m.t.Fatalf("the same plan twice:\n%s", signature)
		}
		executed[signature] = true
		for i, stage := range plan.Stages {
			m.t.Logf("%s", plan.Outline()[i])
			m.checkAPIStaysUp(r, stage)
			m.checkDrained(r, stage)
			whole := true
			for _, step := range stage {
				outcome := fateOf(step)
				if outcome != notStarted {
					m.perform(r, step.Subject, step.Name, outcome == cutShort)
					m.checkKubelets()
				}
				whole = whole && outcome == completed
			}
			if !whole {
				m.t.Logf("interrupted")
				return plan, false
			}
		}
	}
}

func (m *model) seal(r *review) {
	for _, n := range r.where((*node).stays) {
		marker := r.MarkerFor(n.Seat)
		marker.Finished = true
		put(n.Snapshot, marker.File(host.RoleKubelet))
	}
}

// checkKubelets holds what runs against every API server that does, and each name against a second use.
func (m *model) checkKubelets() {
	names := map[string]bool{}
	for _, h := range m.where((*machine).kubeletRuns) {
		if names[h.Name] {
			m.t.Fatalf("two kubelets run as %s", h.Name)
		}
		names[h.Name] = true
	}
	for _, server := range m.where((*machine).serves) {
		version := server.pods[APIServer]
		for _, h := range m.where((*machine).kubeletRuns) {
			if err := compat.CheckKubelet(h.kubeletVersion(), version); err != nil {
				m.t.Fatalf("%s against %s: %v", h.Name, server.Name, err)
			}
		}
		for _, other := range m.where((*machine).serves) {
			if other.pods[APIServer].Minor > version.Minor+1 {
				m.t.Fatalf("the API servers of %s and %s are more than a minor apart", other.Name, server.Name)
			}
		}
		// The other components talk only to their own host's API server.
		for c, own := range server.pods {
			if err := compat.CheckComponent(string(c), own, version); err != nil {
				m.t.Fatalf("%s: %v", server.Name, err)
			}
		}
	}
}

// checkAPIStaysUp takes the steps of a stage as running at once.
func (m *model) checkAPIStaysUp(r *review, stage []converge.Step) {
	ready := m.where((*machine).serves)
	spared := slices.DeleteFunc(slices.Clone(ready), func(h *machine) bool {
		leaving := len(host.Without([]host.Spec{h.Spec}, r.Leaving())) == 0
		return slices.ContainsFunc(stage, func(step converge.Step) bool {
			restarted := !leaving && strings.Contains(step.Name, string(APIServer)) && len(m.servers.Hosts) > 1
			return step.Subject == h.Name && (restarted || leaving && strings.HasPrefix(step.Name, "remove the node"))
		})
	})
	if len(ready) > 0 && len(spared) == 0 {
		m.t.Fatalf("this takes down the last ready API server")
	}
}

// checkDrained counts the nodes that could run pods but for our cordon.
func (m *model) checkDrained(r *review, stage []converge.Step) {
	drained := map[string]bool{}
	for name, object := range m.objects {
		if object.Annotations[resourceNote] == r.ID && object.Annotations[cordonNote] != "" && m.machines[object.Status.Addresses[0].Address].kubeletRuns() {
			drained[name] = true
		}
	}
	before := len(drained)
	for _, step := range stage {
		if strings.HasPrefix(step.Name, "drain") {
			drained[step.Subject] = true
		}
	}
	if len(drained) > max(before, r.spec.Drain.MaxUnavailable) {
		m.t.Fatalf("%v are drained at once, and at most %d may be", drained, r.spec.Drain.MaxUnavailable)
	}
}
