package member

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func TestWhatAChangeDisrupts(t *testing.T) {
	const agent = "Deployment karmada-system/karmada-agent"
	const gap = "interrupt " + agent + "; its pods stop before the new ones start"
	for name, c := range map[string]struct {
		change func(*Spec)
		want   []string
	}{
		"the wait":   {func(s *Spec) { s.WaitLimit++ }, []string{}},
		"the region": {func(s *Spec) { s.Region = "north" }, []string{"update Cluster edge"}},
		"Karmada's endpoint": {func(s *Spec) { s.KarmadaEndpoint = "https://192.0.2.2:32443" },
			[]string{gap, "roll " + agent, "update " + agent, "update Secret karmada-system/karmada-agent"}},
		"the mode": {func(s *Spec) { s.Mode, s.Tunnel.Address = Tunnel, "192.0.2.1:8091" }, []string{
			gap, "roll " + agent, "update Cluster edge", "update " + agent,
			"create Deployment karmada-system/proxy-agent", "create Secret karmada-system/proxy-agent",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			after := pullSpec
			c.change(&after)
			before := New(access.Scope{}, access.Scope{}, pullSpec)
			impacts, known := New(access.Scope{}, access.Scope{}, after).
				ChangeImpact(t.Context(), before, apptest.Baseline(t))
			assert.Check(t, known)
			assert.DeepEqual(t, converge.ImpactLines(impacts), c.want)
		})
	}
}
