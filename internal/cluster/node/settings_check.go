package node

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/settingscheck"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// kubeletChecks is empty when the user passes nothing through to the kubelet.
func (s Spec) kubeletChecks(h host.Spec) []settingscheck.Check {
	if len(s.Kubelet.ExtraArgs)+len(s.Kubelet.ExtraConfig) == 0 {
		return nil
	}
	fields := map[string]json.RawMessage{"healthzPort": json.RawMessage(settingscheck.InvalidPort)}
	maps.Copy(fields, s.Kubelet.ExtraConfig)
	s.Kubelet.ExtraConfig = fields
	return []settingscheck.Check{settingscheck.Kubelet(s.Version, s.kubeletConfig(host.Snapshot{}), s.kubeletFlags(h))}
}

// askedHost is the snapshot that holds the observation's answers to the checks.
func (g *Group) askedHost() host.Snapshot {
	asked, _ := settingscheck.HostToAsk(g.Inventory)
	return g.Hosts.Of(asked)
}

// CheckSettings refuses new settings to which the kubelet, containerd or the program of a check has objected.
func CheckSettings(g *Group, checks ...settingscheck.Check) (plan converge.Plan) {
	if !g.HostConfigChanged {
		return plan
	}
	for _, check := range slices.Concat(g.Spec.kubeletChecks(host.Spec{}), g.Spec.containerdChecks(), checks) {
		plan.Report(check.Refusals(g.Name, g.askedHost())...)
	}
	return converge.WithKind(FindingBadSettings, plan)
}

// RunChecks asks programs on the node about their settings, before they are started with them.
// A repair asks nothing: it starts what has run before, and must not be held up.
func (n *Node) RunChecks(ctx context.Context, checks []settingscheck.Check) error {
	if !n.HostConfigChanged && n.Verified() {
		return nil
	}
	for _, check := range checks {
		if err := check.Run(ctx, n.Host, n.group.askedHost()); err != nil {
			return err
		}
	}
	return nil
}

// CheckKubeletSettings is RunChecks for the kubelet that is installed on the node.
func (n *Node) CheckKubeletSettings(ctx context.Context) error {
	if n.Diff.KubeletVersion != n.group.Spec.Version {
		return nil // The settings are meant for the version that follows.
	}
	return n.RunChecks(ctx, n.group.Spec.kubeletChecks(n.Spec))
}
