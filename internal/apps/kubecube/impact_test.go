package kubecube

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func TestWhatAChangeDisrupts(t *testing.T) {
	const webhooks = "replace KubeCube's webhook configurations; they are off during the upgrade"
	before := Spec{Name: "pivot", Endpoint: "https://192.0.2.4:6443", Chart: upstream}
	lines := func(change func(*Spec)) []string {
		after := before
		change(&after)
		impacts, known := New(access.Scope{}, nil, after).
			ChangeImpact(t.Context(), New(access.Scope{}, nil, before), false, apptest.Baseline(t))
		assert.Check(t, known)
		return converge.ImpactLines(impacts)
	}
	assert.DeepEqual(t, lines(func(s *Spec) { s.WaitLimit++ }), []string{})
	assert.DeepEqual(t, lines(func(s *Spec) { s.Origin = "another" }), []string{webhooks})
	moved := lines(func(s *Spec) { s.Endpoint = "https://192.0.2.5:6443" })
	for _, want := range []string{
		"roll Deployment kubecube-system/warden", "roll Deployment kubecube-system/kubecube", "update Cluster pivot",
	} {
		assert.Check(t, is.Contains(moved, want))
	}
}
