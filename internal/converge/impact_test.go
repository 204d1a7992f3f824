package converge

import (
	"slices"
	"testing"

	"gotest.tools/v3/assert"
)

func TestImpactLines(t *testing.T) {
	restart := Impact{Kind: Restart, Object: "kubelet", AtOnce: 1}
	for name, c := range map[string]struct {
		impacts []Impact
		want    []string
	}{
		"nothing is an empty list": {want: []string{}},
		"one host has no pace":     {restart.On("h1"), []string{"restart kubelet on h1"}},
		"hosts share a line, in order and once each": {
			restart.On("h2", "h1", "h2"), []string{"restart kubelet on h1, h2, one at a time"},
		},
		"the most disruptive comes first": {
			append(restart.On("h1"), Impact{Kind: Drain, AtOnce: 2}.On("h1", "h2", "h3")...),
			[]string{"drain h1, h2, h3, 2 at a time", "restart kubelet on h1"},
		},
		"what is started is not also restarted": {
			append(restart.On("h1", "h2"), Impact{Kind: Start, Object: "kubelet", Host: "h2"}),
			[]string{"restart kubelet on h1", "start kubelet on h2"},
		},
		"a note ends the line": {
			[]Impact{{Kind: Interrupt, Object: "the API", Note: "for long"}}, []string{"interrupt the API; for long"},
		},
	} {
		t.Run(name, func(t *testing.T) { assert.DeepEqual(t, ImpactLines(c.impacts), c.want) })
	}
}

func TestAPlanHasTheImpactOfStepsThatAGateHoldsBack(t *testing.T) {
	draining := func(name string) func(bool) Plan {
		return func(bool) Plan { return InOrder([]Step{Step{}.WithImpact(Impact{Kind: Drain, Host: name})}) }
	}
	phases := []Phase[bool]{
		{Plan: draining("h1"), ReportOnlyIf: func(reportOnly bool) bool { return reportOnly }},
		{Plan: draining("h2"), Gate: AfterEarlierWork},
	}
	plan := PlanPhases(phases, false)
	assert.Equal(t, len(slices.Concat(plan.Stages...)), 1)
	assert.DeepEqual(t, ImpactLines(plan.Impacts()), []string{"drain h1, h2, all at once"})
	plan = PlanPhases(phases, true)
	assert.Equal(t, len(plan.Impacts()), 0)
}

func TestUnlistedGoesByKindObjectAndHost(t *testing.T) {
	list := []Impact{{Kind: Restart, Object: "etcd", Host: "h1", Note: "a"}, {Kind: Start, Object: "etcd", Host: "h2"}}
	seen := Impact{Kind: Restart, Object: "etcd", AtOnce: 1}
	assert.DeepEqual(t, Unlisted(seen.On("h1", "h2", "h3"), list), seen.On("h3"))
}
