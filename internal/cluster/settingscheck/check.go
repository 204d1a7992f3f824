// Package settingscheck asks a program whether it takes the settings that the user passes through to it.
// Which flags and fields exist depends on the version, so only the program itself knows.
//
// An observation asks one host, so that the plan warns and the apply refuses before its first change.
// Where that host lacks the wanted version, as in a create or an upgrade, each step asks before it starts the program.
package settingscheck

import (
	"context"
	"embed"
	"fmt"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

const correctSettings = "correct extra_args or extra_config"

// Check is the question to one program.
type Check struct {
	program string
	version compat.Version
	script  host.Script
	parse   func(output string) answer
}

// Kubelet checks a kubelet's flags and its configuration, in which healthzPort must be InvalidPort.
func Kubelet(version compat.Version, config string, flags []string) Check {
	script := host.Render(templates, "check-kubelet.sh", struct {
		Config string
		Flags  []string
	}{config, flags})
	parse := func(output string) answer { return parseKubeletAnswer(output, version) }
	return Check{program: cluster.KubeletUnit, version: version, script: host.Script(script), parse: parse}
}

// Containerd checks the text of containerd's configuration.
func Containerd(version compat.Version, config string) Check {
	script := host.Script(host.Render(templates, "check-containerd.sh", config))
	parse := func(output string) answer { return parseContainerdAnswer(output, version) }
	return Check{program: cluster.ContainerdUnit, version: version, script: script, parse: parse}
}

// Flags checks the flags of one of the control plane's components.
func Flags(ref cluster.Ref, component string, flags []string) Check {
	script := host.Render(templates, "check-flags.sh", struct {
		Component, Image string
		Flags            []string
	}{component, ref.Image(component), flags})
	return Check{program: component, version: ref.Version, script: host.Script(script), parse: parseFlagsAnswer}
}

// HostToAsk is the first host that is installed already and is not in maintenance, if there is one.
func HostToAsk(declared inventory.Inventory) (host.Spec, bool) {
	for _, spec := range host.Without(declared.Hosts, declared.Joining()) {
		if !spec.Maintenance {
			return spec, true
		}
	}
	return host.Spec{}, false
}

// Probe asks the question as part of an observation.
func (c Check) Probe() host.Probe { return host.ProbeScript(c.answerName(), c.script) }

func (c Check) answerName() string { return "settings of " + c.program }

func (c Check) observed(asked host.Snapshot) answer {
	return c.parse(asked.Answers[c.answerName()].Output)
}

// Refusals are the program's objections in the snapshot of the host that was asked.
func (c Check) Refusals(subject string, asked host.Snapshot) []converge.Finding {
	var plan converge.Plan
	for _, objection := range c.observed(asked).objections {
		plan.Note(subject, converge.Refusal, correctSettings, "%s %s %s", c.program, c.version.Tag(), objection)
	}
	return plan.Findings
}

// Run asks the program on a host that has it, unless the snapshot of the host that was asked holds its answer.
func (c Check) Run(ctx context.Context, h host.Host, asked host.Snapshot) error {
	if c.observed(asked).known {
		return nil
	}
	output, err := h.Run(ctx, c.script)
	if err != nil {
		return fmt.Errorf("ask %s about its settings: %w", c.program, err)
	}
	result := c.parse(output)
	if len(result.objections) > 0 {
		return fmt.Errorf("%s %s %s. It was not started with them: %s",
			c.program, c.version.Tag(), strings.Join(result.objections, "; "), correctSettings)
	}
	if !result.known {
		return fmt.Errorf("%s could not be asked about its settings:\n%s", c.program, host.ErrorExcerpt(output))
	}
	return nil
}
