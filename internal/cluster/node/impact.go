package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Baseline is what the impact of a change depends on, besides the settings. It is from the last observation.
type Baseline struct {
	// OnlyNode is set when the cluster has one node, which an upgrade does not drain.
	OnlyNode bool `json:"only_node,omitempty"`
	// Down names the nodes that did not answer or took no pods, and so leave without a drain.
	Down []string `json:"down,omitempty"`
}

// Baseline sums an observation up for ChangeImpact. A host in maintenance was not looked at, and is not down.
func (s Spec) Baseline(hosts []host.Spec, o Observation) Baseline {
	baseline := Baseline{OnlyNode: len(o.Nodes) == 1}
	g, ready := Group{Observation: o, Spec: s, CNI: s.cni()}, map[string]bool{}
	for _, object := range o.Nodes {
		ready[object.Name] = g.notReady(object) == ""
	}
	for _, h := range hosts {
		if !h.Maintenance && (o.Hosts.Of(h).Down != nil || o.NodesKnown() && !ready[h.Name]) {
			baseline.Down = append(baseline.Down, h.Name)
		}
	}
	return baseline
}

// ChangeImpact says what an edit does to the nodes of a control plane or a pool. It looks at no host.
// A host that did not answer is listed with the others, since it may be back by the apply.
func ChangeImpact(stored, wanted Spec, storedHosts, wantedHosts []host.Spec, baseline Baseline) []converge.Impact {
	impacts := wanted.JoinImpact(host.Without(wantedHosts, storedHosts))
	impacts = append(impacts, wanted.LeaveImpact(host.Without(storedHosts, wantedHosts), baseline)...)
	drains := stored.Version.Minor < wanted.Version.Minor && !wanted.Drain.Skip && !baseline.OnlyNode
	// The nodes share their settings, so any one of them shows which units restart.
	units := unitsRestarted(stored, wanted)
	for _, h := range host.Staying(storedHosts, wantedHosts) {
		impacts = append(impacts, wanted.rollImpact(h.Name, units, drains)...)
		if !stored.Host.Equal(wanted.Host) {
			impacts = append(impacts, wanted.hostBlockImpact(h.Name))
		}
		if wanted.Reboot.IsNew(stored.Reboot) {
			impacts = append(impacts, rebootImpact(h.Name, !wanted.Drain.Skip && !baseline.OnlyNode)...)
		}
		if stored.Cluster.Restore != wanted.Cluster.Restore {
			impacts = append(impacts, wanted.afterRestoreImpact(h.Name)...)
		}
	}
	if stored.Cluster.Rotation != wanted.Cluster.Rotation {
		impacts = append(impacts, wanted.NewCAImpact(host.Staying(storedHosts, wantedHosts))...)
	}
	for _, taint := range wanted.Taints {
		if taint.Effect == corev1.TaintEffectNoExecute && !slices.Contains(stored.Taints, taint) {
			note := "the taint " + taint.ToString() + " evicts the pods that do not tolerate it"
			eviction := converge.Impact{Kind: converge.Drain, Note: note}
			impacts = append(impacts, eviction.On(host.Names(host.Staying(storedHosts, wantedHosts))...)...)
		}
	}
	return impacts
}

// unitsRestarted names the units whose files or program differ between the two specs.
func unitsRestarted(stored, wanted Spec) (units []string) {
	before := stored.Services(host.Spec{}, host.Snapshot{})
	for _, service := range wanted.Services(host.Spec{}, host.Snapshot{}) {
		i := slices.IndexFunc(before, func(s host.Service) bool { return s.Unit == service.Unit })
		if i >= 0 && service.NeedsRestartAfter(before[i]) {
			units = append(units, service.Unit)
		}
	}
	return units
}

// JoinImpact says what is started on new nodes.
func (s Spec) JoinImpact(joining []host.Spec) (impacts []converge.Impact) {
	for _, service := range s.Services(host.Spec{}, host.Snapshot{}) {
		if service.Unit != "" {
			start := converge.Impact{Kind: converge.Start, Object: service.Unit}
			impacts = append(impacts, start.On(host.Names(joining)...)...)
		}
	}
	return impacts
}

// LeaveImpact says what becomes of nodes that are taken out.
func (s Spec) LeaveImpact(leaving []host.Spec, baseline Baseline) (impacts []converge.Impact) {
	for _, name := range host.Names(leaving) {
		impacts = append(impacts, converge.Impact{Kind: converge.Remove, Host: name, AtOnce: s.Drain.MaxUnavailable})
		if !s.Drain.Skip && !slices.Contains(baseline.Down, name) {
			impacts = append(impacts, converge.Impact{Kind: converge.Drain, Host: name, AtOnce: s.Drain.MaxUnavailable})
		}
	}
	return impacts
}

// rollImpact is that of a healthy node's turn in a roll.
func (s Spec) rollImpact(name string, units []string, drains bool) (impacts []converge.Impact) {
	turn := converge.Impact{Kind: converge.Restart, Host: name, AtOnce: s.Drain.MaxUnavailable}
	for _, unit := range units {
		turn.Object = unit
		impacts = append(impacts, turn)
	}
	if drains {
		impacts = append(impacts, converge.Impact{Kind: converge.Drain, Host: name, AtOnce: turn.AtOnce})
	}
	return impacts
}

func (s Spec) hostBlockImpact(name string) converge.Impact {
	const object = "packages, modules, sysctls and files"
	return converge.Impact{Kind: converge.Update, Object: object, Host: name, AtOnce: s.Drain.MaxUnavailable}
}

// afterRestoreImpact names the containers of restart-addons.sh.
func (s Spec) afterRestoreImpact(name string) []converge.Impact {
	programs := addon.NetworkPrograms(s.Cluster)
	return append(s.rollImpact(name, programs, false), converge.Impact{Kind: converge.Restart, Object: "coredns"})
}

// restartImpact is that of restartStep.
func (n *Node) restartImpact() []converge.Impact {
	spec, units := n.group.Spec, n.Diff.unitsToRestart()
	if n.IsDown() {
		spec.Drain.MaxUnavailable = 0
		units = append(units, cluster.KubeletUnit)
	}
	// The kubelet of an upgrade waits for the API servers, so its drain may not be due yet.
	impacts := spec.rollImpact(n.Name, units, !spec.Drain.Skip && n.upgradeNeedsDrain(spec.Version))
	if n.Diff.Custom.Restart {
		impacts = append(impacts, spec.hostBlockImpact(n.Name))
	}
	if n.afterRestoreScript() != "" {
		impacts = append(impacts, spec.afterRestoreImpact(n.Name)...)
	}
	if n.recreatesStaticPods() {
		impacts = append(impacts, ComponentRestarts(n.Name, kubeadm.Components, n.group.HadOneHost())...)
	}
	return impacts
}

// HadOneHost reports whether the group had a single host before this apply.
func (g *Group) HadOneHost() bool { return len(g.Stored) == 1 }

// ComponentRestarts is the impact of restarting healthy components on one control-plane host, in its turn.
// OnlyServer is set when the nodes know no other API server.
func ComponentRestarts(name string, components []kubeadm.Component, onlyServer bool) (impacts []converge.Impact) {
	for _, c := range components {
		restart := converge.Impact{Kind: converge.Restart, Object: string(c), Host: name, AtOnce: 1}
		switch {
		case c != kubeadm.APIServer:
		case onlyServer:
			const note = "its only server restarts, and pods keep running"
			impacts = append(impacts, converge.Impact{Kind: converge.Interrupt, Object: "the API", Note: note})
		default:
			restart.Note = "the API stays up"
		}
		impacts = append(impacts, restart)
	}
	return impacts
}

// startImpact is that of starting programs that are down.
func (n *Node) startImpact(programs ...string) (impacts []converge.Impact) {
	for _, program := range programs {
		impacts = append(impacts, converge.Impact{Kind: converge.Start, Object: program, Host: n.Name})
	}
	return impacts
}

// caRepairImpact is the kubelet's restart after its CA is put back, which only a later observation shows.
func (n *Node) caRepairImpact() []converge.Impact {
	if !n.Owned || n.CA == "" || n.Files[cluster.CAPath].Content == n.CA || n.Diff.Kubelet.Start {
		return nil
	}
	return n.group.Spec.rollImpact(n.Name, []string{cluster.KubeletUnit}, false)
}
