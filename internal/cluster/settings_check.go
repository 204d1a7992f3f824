package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// A settingsCheck asks a program whether it takes the settings that the user passes to it.
// Which flags and fields exist depends on the version, so only the program itself knows.
//
// A look asks one host, so that the plan warns and the apply refuses before its first change.
// Where that host lacks the wanted version, as in a create or an upgrade, each step asks before it starts the program.
type settingsCheck struct {
	program string
	version compat.Version
	script  host.Script
	parse   func(output string) settingsAnswer
}

func (c settingsCheck) answerName() string { return "settings of " + c.program }

// kubeletChecks is empty when the user passes nothing through.
func (n NodeSpec) kubeletChecks(cluster Ref, node host.Spec) []settingsCheck {
	if len(n.Kubelet.ExtraArgs)+len(n.Kubelet.ExtraConfig) == 0 {
		return nil
	}
	fields := map[string]json.RawMessage{"healthzPort": json.RawMessage(invalidPort)}
	maps.Copy(fields, n.Kubelet.ExtraConfig)
	n.Kubelet.ExtraConfig = fields
	script := host.Render(templates, "check-kubelet.sh", struct {
		Config string
		Flags  []string
	}{n.kubeletConfig(cluster, host.Snapshot{}), n.kubeletFlags(node)})
	return []settingsCheck{{
		program: kubeletUnit, version: n.Version, script: host.Script(script),
		parse: func(output string) settingsAnswer { return parseKubeletAnswer(output, n.Version) },
	}}
}

// flagChecks has an entry for each of the components that has extra_args.
func (s ControlPlaneSpec) flagChecks(components []Component) []settingsCheck {
	var checks []settingsCheck
	for _, c := range components {
		var flags []string
		for _, name := range slices.Sorted(maps.Keys(s.ExtraArgs[c])) {
			flags = append(flags, "--"+name+"="+s.ExtraArgs[c][name])
		}
		if flags == nil {
			continue
		}
		script := host.Render(templates, "check-flags.sh", struct {
			Component Component
			Image     string
			Flags     []string
		}{c, s.Cluster.image(string(c)), flags})
		checks = append(checks, settingsCheck{
			program: string(c), version: s.Cluster.Version, script: host.Script(script), parse: parseFlagsAnswer,
		})
	}
	return checks
}

// hostToAsk is the first host that is installed already and is not in maintenance, if there is one.
func hostToAsk(roster inventory.Inventory) (host.Spec, bool) {
	for _, spec := range host.Without(roster.Hosts, roster.Joining()) {
		if !spec.Maintenance {
			return spec, true
		}
	}
	return host.Spec{}, false
}

// askAboutSettings adds the checks to a look, when the settings change.
func askAboutSettings(
	probes *host.ProbeSet,
	roster inventory.Inventory,
	cluster Ref,
	nodes NodeSpec,
	flags ...settingsCheck,
) {
	if !roster.HostConfigChanged {
		return
	}
	spec, found := hostToAsk(roster)
	if !found {
		return
	}
	for _, check := range append(nodes.kubeletChecks(cluster, spec), flags...) {
		probes.Add([]host.Spec{spec}, host.ProbeScript(check.answerName(), check.script))
	}
}

// observedAnswer is what the look's host has answered.
func (r *review) observedAnswer(check settingsCheck) settingsAnswer {
	spec, _ := hostToAsk(r.Inventory)
	return check.parse(r.Hosts.Of(spec).Answers[check.answerName()].Output)
}

const correctSettings = "correct extra_args or extra_config"

// refuseBadSettings refuses what the kubelet, or a component with flags to check, has objected to in the look.
func (r *review) refuseBadSettings(flags ...settingsCheck) {
	if !r.HostConfigChanged {
		return
	}
	for _, check := range append(r.spec.kubeletChecks(r.cluster, host.Spec{}), flags...) {
		for _, objection := range r.observedAnswer(check).objections {
			r.plan.Note(
				r.Name,
				converge.Refusal,
				correctSettings,
				"%s %s %s",
				check.program,
				check.version.Tag(),
				objection,
			)
		}
	}
}

// checkSettings asks the programs on the node, which must have them, unless the look has their answer.
// A repair asks nothing: it starts what has run before, and must not be held up.
func (r *review) checkSettings(ctx context.Context, n *node, checks []settingsCheck) error {
	if !r.HostConfigChanged && n.proven() {
		return nil
	}
	for _, check := range checks {
		if r.observedAnswer(check).known {
			continue
		}
		output, err := n.host.Run(ctx, check.script)
		if err != nil {
			return fmt.Errorf("ask %s about its settings: %w", check.program, err)
		}
		answer := check.parse(output)
		if len(answer.objections) > 0 {
			return fmt.Errorf("%s %s %s. It was not started with them: %s",
				check.program, check.version.Tag(), strings.Join(answer.objections, "; "), correctSettings)
		}
		if !answer.known {
			return fmt.Errorf("%s could not be asked about its settings:\n%s", check.program, host.ErrorExcerpt(output))
		}
	}
	return nil
}

// checkKubeletSettings asks the kubelet that is installed on the node, before it is started or restarted.
func (r *review) checkKubeletSettings(ctx context.Context, n *node) error {
	if n.version != r.spec.Version {
		return nil // The settings are meant for the version that follows.
	}
	return r.checkSettings(ctx, n, r.spec.kubeletChecks(r.cluster, n.Spec))
}

// prepareComponents pulls the components' images and any others, and then has each component check its flags.
func (r *planeReview) prepareComponents(ctx context.Context, n *node, components []Component, images ...string) error {
	if err := pull(ctx, n, append(r.images(components), images...)...); err != nil {
		return err
	}
	return r.checkSettings(ctx, n, r.plane.flagChecks(components))
}
