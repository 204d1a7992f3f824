package cluster_test

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/nodepool"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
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
	read func() node.Read
}

var undisturbed = faults{step: func(converge.Step) fate { return completed }, read: func() node.Read { return "" }}

// apply does as Terraform does: the control plane and then the pool, each stored only when it succeeds.
// It returns the last plan, and whether both succeeded.
func (m *model) apply(faults faults) (converge.Plan, bool) {
	m.plane.Cluster.Servers = m.servers.Hosts
	m.pool.Cluster = m.plane.Cluster
	if !m.servers.Creating() {
		change := controlplane.Classify(m.storedPlane, m.plane)
		m.servers.HostConfigChanged, m.plane.Upgrading = change.HostConfigChanged, change.Upgrading
	}
	plane := controlplane.New(noConnector, m.servers, m.plane)
	left, ok := m.run(faults,
		func(o controlplane.Observation) (*node.Group, converge.Plan) { return plane.Group(o), plane.Compare(o) })
	if !ok {
		return left, false
	}
	m.storedPlane, m.servers.Stored = m.plane, m.servers.Hosts

	if !m.workers.Creating() {
		change := nodepool.Classify(m.storedPool, m.pool)
		m.workers.HostConfigChanged, m.pool.Upgrading = change.HostConfigChanged, change.Upgrading
	}
	pool := nodepool.New(noConnector, m.workers, m.pool)
	last, ok := m.run(faults, func(o controlplane.Observation) (*node.Group, converge.Plan) {
		return pool.Group(o.Observation), pool.Compare(o.Observation)
	})
	if ok {
		m.storedPool, m.workers.Stored = m.pool, m.workers.Hosts
	}
	last.Report(left.Findings...)
	return last, ok
}

func (m *model) run(
	faults faults, compare func(controlplane.Observation) (*node.Group, converge.Plan),
) (converge.Plan, bool) {
	system := &simulation{model: m, faults: faults, compare: compare}
	// Approval has tests of its own; here the operator agrees to everything.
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
	compare func(controlplane.Observation) (*node.Group, converge.Plan)
	last    *node.Group
	// started holds the steps that the loop has run, by stage.
	// They take effect before the next look, on the test's goroutine, so that a seed always gives the same run.
	started [][]converge.Step
	ran     []*bool
}

func (s *simulation) Observe(context.Context) (controlplane.Observation, error) {
	for i, stage := range s.started {
		if !*s.ran[i] {
			break
		}
		if err := s.performStage(stage); err != nil {
			return controlplane.Observation{}, err
		}
	}
	o := s.observe()
	if read := s.faults.read(); read != "" && o.API.Problem == "" {
		s.t.Logf("the %s cannot be read", read)
		o.RecordFailure(read, errors.New("the request timed out"))
		if read == node.ReadNodes {
			o.Nodes = nil
		}
	}
	return o, nil
}

func (s *simulation) Compare(o controlplane.Observation) converge.Plan {
	var plan converge.Plan
	s.last, plan = s.compare(o)
	for _, n := range s.last.Active() {
		h := s.machines[n.Route()]
		h.nextKubelet = s.rightKubelet(s.last, h)
		if n.Diff.KubeletVersion != h.nextKubelet {
			s.t.Fatalf("%s would be given the kubelet %s, want %s", n.Name, n.Diff.KubeletVersion, h.nextKubelet)
		}
		restartsPods := func(step converge.Step) bool {
			return step.Kind == staticpod.StepRestart && step.Subject == n.Name
		}
		if slices.ContainsFunc(slices.Concat(plan.Stages...), restartsPods) {
			pods := staticpod.Diff(s.plane.StaticPods(), n, o.Processes[n.Route()], false)
			h.nextPods = pods.Down
			if len(pods.Down) == 0 {
				h.nextPods = pods.Stale
			}
		}
	}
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

func (s *simulation) Prove(context.Context, controlplane.Observation, []string) error {
	nodes := s.last.Staying()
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
	g := s.last
	s.checkAPIStaysUp(g, stage)
	s.checkDrained(g, stage)
	s.checkRestarts(g, stage)
	var failure error
	for _, step := range stage {
		outcome := s.faults.step(step)
		s.t.Logf("%s: %s (fate %d)", step.Subject, step.Name, outcome)
		if outcome != completed {
			failure = errors.New("interrupted")
		}
		if outcome != notStarted {
			failure = errors.Join(failure, s.perform(g, step, outcome == cutShort))
			s.checkKubelets()
			s.checkBadSetting()
			s.checkForeignNode()
		}
	}
	return failure
}

// checkRestarts holds a stage to the disruption budget. It goes by what really runs, whatever the look has shown.
func (m *model) checkRestarts(g *node.Group, stage []converge.Step) {
	var working []string
	for _, step := range stage {
		for _, h := range m.where(func(h *machine) bool { return h.Name == step.Subject && h.works() }) {
			restarts := step.Kind == node.StepRestart || step.Kind == node.StepDrainAndRestart
			ofKubelet := g.Any(func(n *node.Node) bool { return n.Name == h.Name && n.Diff.Kubelet.Restart })
			if restarts && ofKubelet && m.objects[h.Name] != nil {
				working = append(working, h.Name)
			}
		}
	}
	if len(working) > g.Spec.Drain.MaxUnavailable {
		m.t.Fatalf("%v work, and are restarted at once; at most %d may be", working, g.Spec.Drain.MaxUnavailable)
	}
}

// checkBadSetting counts the nodes that worked until they were given it. One that was down or new had nothing to lose.
func (m *model) checkBadSetting() {
	broken := m.where(func(h *machine) bool {
		return h.brokenByUs && h.hasBadSetting() && slices.Contains(namesOf(m.workers.Hosts), h.Name)
	})
	if len(broken) > m.pool.Drain.MaxUnavailable {
		m.t.Fatalf("the bad setting has broken %d nodes, and max_unavailable is %d", len(broken),
			m.pool.Drain.MaxUnavailable)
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
		version := server.pods[kubeadm.APIServer]
		for _, h := range m.where((*machine).kubeletRuns) {
			if err := compat.CheckKubelet(h.kubeletVersion(), version); err != nil {
				m.t.Fatalf("%s against %s: %v", h.Name, server.Name, err)
			}
		}
		for _, other := range m.where((*machine).serves) {
			if other.pods[kubeadm.APIServer].Minor > version.Minor+1 {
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
func (m *model) checkAPIStaysUp(g *node.Group, stage []converge.Step) {
	ready := m.where((*machine).serves)
	spared := slices.DeleteFunc(slices.Clone(ready), func(h *machine) bool {
		leaving := len(host.Without([]host.Spec{h.Spec}, g.Leaving())) == 0
		return slices.ContainsFunc(stage, func(step converge.Step) bool {
			restartsServer := step.Kind == staticpod.StepRestart && slices.Contains(h.nextPods, kubeadm.APIServer)
			restarted := !leaving && restartsServer && len(m.servers.Hosts) > 1
			return step.Subject == h.Name && (restarted || leaving && step.Kind == node.StepRemove)
		})
	})
	if len(ready) > 0 && len(spared) == 0 {
		m.t.Fatalf("this takes down the last ready API server")
	}
}

// checkDrained counts the nodes that could run pods but for our cordon.
func (m *model) checkDrained(g *node.Group, stage []converge.Step) {
	drained := map[string]bool{}
	for name, object := range m.objects {
		if object.Annotations[node.ResourceAnnotation] == g.ID && object.Annotations[node.CordonAnnotation] != "" &&
			m.machines[object.Status.Addresses[0].Address].kubeletRuns() {
			drained[name] = true
		}
	}
	before := len(drained)
	for _, step := range stage {
		if step.Kind == node.StepDrain || step.Kind == node.StepDrainAndRestart {
			drained[step.Subject] = true
		}
	}
	if len(drained) > max(before, g.Spec.Drain.MaxUnavailable) {
		m.t.Fatalf("%v are drained at once, and at most %d may be", drained, g.Spec.Drain.MaxUnavailable)
	}
}
