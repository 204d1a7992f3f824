package controlplane

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// isNewCluster reports whether the cluster has no add-ons yet, and its nodes can become Ready without a restart.
func isNewCluster(in *input) bool {
	needsRestart := func(n *node.Node) bool { return n.Diff.NeedsRestart() }
	return !in.Verified && in.addons[addon.Access].Inputs == "" && !in.Any(needsRestart)
}

// installFirstAddons plans all add-ons on one observation, since each costs seconds and nothing can be disturbed yet.
// It leaves the findings to syncAddons' own phases.
func installFirstAddons(in *input) converge.Plan {
	stages := func(stage addon.Stage) [][]converge.Step { return syncAddons(stage)(in).Stages }
	plan := converge.Plan{Stages: stages(addon.AccessStage)}
	if plan.Idle() {
		return plan
	}
	plan.Stages = append(plan.Stages, stages(addon.NetworkStage)...)
	plan.Then(converge.StepsFor(in.Active(), node.RegisterStep)...)
	plan.Stages = append(plan.Stages, stages(addon.DNSStage)...)
	return plan
}

// syncAddons is the phase that installs and repairs the add-ons of one stage. It needs a healthy API server.
func syncAddons(stage addon.Stage) planFunc {
	return func(in *input) (plan converge.Plan) {
		if !in.API.Up() || in.leader() == nil {
			return plan
		}
		var steps []converge.Step
		for _, a := range addon.All(in.spec.Kubeadm()) {
			if a.Stage == stage {
				steps = append(steps, in.syncAddon(&plan, a)...)
			}
		}
		plan.Then(steps...)
		return converge.WithKind(FindingAddon, plan)
	}
}

// checkNoProxy finds a kube-proxy in a cluster that is declared to have none.
func checkNoProxy(in *input) (plan converge.Plan) {
	if !in.spec.Cluster.HasKubeProxy() && in.addons[addon.KubeProxy].Live["DaemonSet kube-proxy"] != "" {
		plan.Note(in.Name, in.BlockingSeverity(), "declare its mode; or delete its DaemonSet, and reboot every node",
			`runs kube-proxy, though kube_proxy_mode is "none"`)
	}
	return converge.WithKind(FindingAddon, plan)
}

// syncAddon reports an add-on's drift, and returns its step if it needs one.
func (in *input) syncAddon(plan *converge.Plan, a addon.Addon) []converge.Step {
	state := in.addons[a.Name]
	if state.Format > addon.Format {
		plan.Note(in.Name, converge.Refusal, "upgrade the provider",
			"%s has format %d, and this version of Slipway reads up to %d", a.Copy(), state.Format, addon.Format)
		return nil
	}
	diff := a.Diff(state)
	for _, problem := range diff.Problems {
		plan.Drift(in.Name, "%s", problem)
	}
	if diff.Outdated {
		plan.Drift(in.Name, "the add-on %s is not installed with the current settings", a.Name)
	}
	if !diff.Outdated && len(diff.Edited) == 0 {
		return nil
	}
	do := func(ctx context.Context) error { return in.installer().Sync(ctx, a, state, diff) }
	step := converge.Step{Kind: StepInstallAddon, Subject: in.Name, Name: "install " + a.Name, Do: do}
	if a.SwitchesTunnels(state) {
		step.Name = "change the pod network's tunnels"
		step.Do = func(ctx context.Context) error {
			return in.installer().SwitchTunnels(ctx, a, state, in.TunnelProof(ctx))
		}
	}
	if a.ResumesSwitch(state) {
		step.Name = "go back to " + state.Tunnels().String()
		step.Do = func(ctx context.Context) error { return in.ResetTunnels(ctx, state) }
	}
	return []converge.Step{step.WithImpact(a.Impact(state, diff)...)}
}

func (in *input) installer() addon.Installer {
	leader := in.leader()
	return addon.Installer{
		Client:        in.API.Client(),
		Leader:        leader.Host,
		KubeadmConfig: in.spec.Kubeadm().Shared(leader.Spec),
		Nodes:         len(in.Nodes),
	}
}
