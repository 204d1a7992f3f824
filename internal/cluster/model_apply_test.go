package cluster

import (
	"context"
	"errors"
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

// faults says what goes wrong in one apply.
type faults struct {
	step func(converge.Step) fate
	// read returns the read that fails in a look, or "".
	read func() Read
}

var undisturbed = faults{step: func(converge.Step) fate { return completed }, read: func() Read { return "" }}

// apply does as Terraform does: the control plane and then the pool, each stored only when it succeeds.
// It returns the last plan, and whether both succeeded.
func (m *model) apply(faults faults) (converge.Plan, bool) {
	m.plane.Cluster.Servers = m.servers.Hosts
	if !m.servers.Creating() {
		change := ClassifyControlPlane(m.storedPlane, m.plane)
		m.servers.HostConfigChanged, m.plane.Upgrading = change.Reconfiguring, change.Upgrading
	}
	plane := NewControlPlane(noFleet, m.servers, m.plane)
	left, ok := m.run(
		faults,
		func(o Observed) (*review, converge.Plan) { return plane.review(o).review, plane.Compare(o) },
	)
	if !ok {
		return left, false
	}
	m.storedPlane, m.servers.Stored = m.plane, m.servers.Hosts

	if !m.workers.Creating() {
		change := ClassifyPool(m.storedPool, m.pool)
		m.workers.HostConfigChanged, m.pool.Upgrading = change.Reconfiguring, change.Upgrading
	}
	pool := NewPool(noFleet, m.workers, m.plane.Cluster, m.pool)
	last, ok := m.run(faults, func(o Observed) (*review, converge.Plan) {
		return newReview(noFleet, pool.roster, pool.cluster, pool.spec, o.Sighting), pool.Compare(o.Sighting)
	})
	if ok {
		m.storedPool, m.workers.Stored = m.pool, m.workers.Hosts
	}
	last.Report(left.Findings...)
	return last, ok
}

func (m *model) run(faults faults, compare func(Observed) (*review, converge.Plan)) (converge.Plan, bool) {
	system := &simulation{model: m, faults: faults, compare: compare}
	// Consent has tests of its own; here the operator agrees to everything.
	options := converge.Options{Edited: namesOf(slices.Concat(m.servers.Hosts, m.workers.Hosts))}
	_, plan, err := converge.Run(context.Background(), system, options)
	m.t.Logf("apply: %v", err)
	if _, stuck := errors.AsType[*converge.StuckError](err); stuck {
		m.t.Fatalf("the apply goes round in circles: %v", err)
	}
	if err == nil && len(plan.WithSeverity(converge.Repairable)) > 0 &&
		len(plan.WithSeverity(converge.Unrepairable)) == 0 {
		m.t.Fatalf("drift is left, with no reason: %q", plan.Lines())
	}
	return plan, err == nil
}

// simulation is a system for the real loop, whose observations come from the model, and whose steps act on it.
type simulation struct {
	*model
	faults  faults
	compare func(Observed) (*review, converge.Plan)
	last    *review
	// started holds the steps that the loop has run, by stage.
	// They take effect before the next look, on the test's goroutine, so that a seed always gives the same run.
	started [][]converge.Step
	ran     []*bool
}

func (s *simulation) Observe(context.Context) (Observed, error) {
	for i, stage := range s.started {
		if !*s.ran[i] {
			break
		}
		if err := s.performStage(stage); err != nil {
			return Observed{}, err
		}
	}
	o := s.observe()
	if read := s.faults.read(); read != "" && o.API.Problem == "" {
		s.t.Logf("the %s cannot be read", read)
		o.recordFailure(read, errors.New("the request timed out"))
		if read == ReadNodes {
			o.Nodes = nil
		}
	}
	return o, nil
}

func (s *simulation) Compare(o Observed) converge.Plan {
	var plan converge.Plan
	s.last, plan = s.compare(o)
	s.started, s.ran = plan.Stages, nil
	for _, stage := range plan.Stages {
		ran := new(false)
		s.ran = append(s.ran, ran)
		for i := range stage {
			stage[i].Do = func(context.Context) error {
				if i == 0 {
					*ran = true
				}
				return nil
			}
		}
	}
	return plan
}

func (s *simulation) Prove(context.Context, Observed, []string) error {
	nodes := s.last.where((*node).stays)
	for _, n := range nodes {
		if s.machines[n.Route()].hasBadSetting() {
			return errors.New("a pod on " + n.Name + " fails")
		}
	}
	for _, n := range nodes {
		marker := s.last.MarkerFor(n.HostState)
		marker.Verified = true
		put(n.Snapshot, marker.File(host.RoleKubelet))
	}
	return nil
}

func (s *simulation) performStage(stage []converge.Step) error {
	r := s.last
	s.checkAPIStaysUp(r, stage)
	s.checkDrained(r, stage)
	s.checkRestarts(r, stage)
	var failure error
	for _, step := range stage {
		outcome := s.faults.step(step)
		s.t.Logf("%s: %s (fate %d)", step.Subject, step.Name, outcome)
		if outcome != completed {
			failure = errors.New("interrupted")
		}
		if outcome != notStarted {
			failure = errors.Join(failure, s.perform(r, step.Subject, step.Name, outcome == cutShort))
			s.checkKubelets()
			s.checkBadSetting()
			s.checkForeignNode()
		}
	}
	return failure
}

// checkRestarts holds a stage to the disruption budget. It goes by what really runs, whatever the look has shown.
func (m *model) checkRestarts(r *review, stage []converge.Step) {
	var working []string
	for _, step := range stage {
		for _, h := range m.where(func(h *machine) bool { return h.Name == step.Subject && h.works() }) {
			if step.Disruptive && strings.Contains(step.Name, "restart "+kubeletUnit) && m.objects[h.Name] != nil {
				working = append(working, h.Name)
			}
		}
	}
	if len(working) > r.spec.Drain.MaxUnavailable {
		m.t.Fatalf("%v work, and are restarted at once; at most %d may be", working, r.spec.Drain.MaxUnavailable)
	}
}

// checkBadSetting counts the nodes that worked until they were given it. One that was down or new had nothing to lose.
func (m *model) checkBadSetting() {
	broken := m.where(func(h *machine) bool {
		return h.brokenByUs && h.hasBadSetting() && slices.Contains(namesOf(m.workers.Hosts), h.Name)
	})
	if len(broken) > m.pool.Drain.MaxUnavailable {
		m.t.Fatalf(
			"the bad setting has broken %d nodes, and max_unavailable is %d",
			len(broken),
			m.pool.Drain.MaxUnavailable,
		)
	}
}

func (m *model) checkForeignNode() {
	if object := m.objects[foreignNode]; object == nil || object.Spec.Unschedulable || len(object.Annotations) > 0 {
		m.t.Fatalf("a node that is not ours has become %v", object)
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
		if object.Annotations[resourceNote] == r.ID && object.Annotations[cordonNote] != "" &&
			m.machines[object.Status.Addresses[0].Address].kubeletRuns() {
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
