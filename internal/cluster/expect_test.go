package cluster_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

type lines = []string

// example is a change to the recorded cluster, and all that the plan must then hold. In a line, * stands for any text.
type example struct {
	name   string
	change func(*scene)

	drift, lasting, refusals, warnings lines
	// steps has a line for each stage. They are not checked when there are refusals, since none of them runs then.
	steps lines
}

// stage is the line for steps of one kind that run together.
func stage(kind converge.StepKind, subjects ...string) string {
	var steps lines
	for _, subject := range subjects {
		steps = append(steps, subject+": "+string(kind))
	}
	return strings.Join(steps, "; ")
}

// of narrows a kind to the steps that work on these units, components or add-ons.
func of[Name ~string](kind converge.StepKind, targets ...Name) converge.StepKind {
	return converge.StepKind(fmt.Sprint(kind, " ", targets))
}

var (
	restartKubelet   = of(node.StepRestart, cluster.KubeletUnit)
	upgradeKubelet   = of(node.StepDrainAndRestart, cluster.KubeletUnit)
	restartAPIServer = of(staticpod.StepRestart, kubeadm.APIServer)
	restartScheduler = of(staticpod.StepRestart, kubeadm.Scheduler)

	// A step of these kinds must tell the user what it works on.
	kindsWithTargets = []converge.StepKind{
		node.StepRestart, node.StepDrainAndRestart, staticpod.StepRestart, controlplane.StepInstallAddon,
	}
	target = regexp.MustCompile(`kube[\w-]+|containerd|slipway-haproxy|CoreDNS|access`)
)

// stagesOf gives the plan's steps in the form that stage does.
func stagesOf(plan converge.Plan) (stages lines) {
	for _, steps := range plan.Stages {
		var line lines
		for _, step := range steps {
			if slices.Contains(kindsWithTargets, step.Kind) {
				step.Kind = of(step.Kind, target.FindAllString(step.Name, -1)...)
			}
			line = append(line, stage(step.Kind, step.Subject))
		}
		stages = append(stages, strings.Join(line, "; "))
	}
	return stages
}

func checkPlane(t *testing.T, examples []example) {
	t.Helper()
	check(t, (*scene).comparePlane, examples)
}
func checkPool(t *testing.T, examples []example) {
	t.Helper()
	check(t, (*scene).comparePool, examples)
}

func check(t *testing.T, compare func(*scene) converge.Plan, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			s := recorded(t)
			e.change(s)
			plan := compare(s)
			assertKinds(t, plan)
			assertMatch(t, "refusals", linesOf(plan, converge.Refusal), e.refusals)
			if len(e.refusals) > 0 {
				return
			}
			assertMatch(t, "drift", linesOf(plan, converge.Repairable), e.drift)
			assertMatch(t, "lasting findings", linesOf(plan, converge.Unrepairable), e.lasting)
			assertMatch(t, "warnings", linesOf(plan, converge.Warning), e.warnings)
			assertMatch(t, "steps", stagesOf(plan), e.steps)
		})
	}
}

func linesOf(plan converge.Plan, kind converge.Severity) lines {
	var found lines
	for _, finding := range plan.WithSeverity(kind) {
		found = append(found, finding.Line())
	}
	return found
}

// assertMatch requires each line to match its pattern, in which * stands for any text.
func assertMatch(t *testing.T, what string, got, want lines) {
	t.Helper()
	matches := func(line, pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").
			MatchString(line)
	}
	assert.Check(t, slices.EqualFunc(got, want, matches), "%s:\n got %q\nwant %q", what, got, want)
}

func assertKinds(t *testing.T, plan converge.Plan) {
	t.Helper()
	for _, finding := range plan.Findings {
		assert.Check(t, finding.Kind != "", "this finding has no kind: %s", finding.Line())
	}
	for _, step := range slices.Concat(plan.Stages...) {
		assert.Check(t, step.Kind != "", "this step has no kind: %s", step.Name)
	}
}
