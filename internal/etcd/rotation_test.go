package etcd

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

func (s *scene) rotate(phase rotation.Phase) {
	s.spec.Rotation, s.inventory.HostConfigChanged = rotation.State{ID: "a", Phase: phase}, true
}

func TestTheCAChangesOnlyWhenEveryMemberIsWell(t *testing.T) {
	changes := func(given func(*scene)) bool {
		s := recorded()
		s.rotate(rotation.Trust)
		given(s)
		isChange := func(step converge.Step) bool { return step.Kind == StepChangeCA }
		return slices.ContainsFunc(slices.Concat(s.compare().Stages...), isChange)
	}
	assert.Assert(t, changes(func(*scene) {}))
	assert.Assert(t, !changes(func(s *scene) { s.cut("h2") }))
	assert.Assert(t, !changes(func(s *scene) { s.stop("h2") }))
	assert.Assert(t, !changes(func(s *scene) { s.outdate("h2") }))
}

func TestAPhaseThatTheMarkersHaveNotReachedIsRefused(t *testing.T) {
	s := recorded()
	s.rotate(rotation.Drop)
	plan := s.compare()
	refusals := converge.FormatFindings(plan.WithSeverity(converge.Refusal))
	assert.Assert(t, strings.Contains(refusals, "has not begun"), refusals)
}
