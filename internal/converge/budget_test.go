package converge

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestBudget(t *testing.T) {
	t.Run("a member that is down or unknown uses up a place", func(t *testing.T) {
		budget := Budget{MaxUnavailable: 3, Members: []Health{Healthy, Unhealthy, HealthUnknown}}
		assert.Assert(t, budget.Allows(Healthy, 0))
		assert.Assert(t, !budget.Allows(Healthy, 1))
		assert.Equal(t, len(budget.Limit(make([]Step, 3))), 1)
	})
	t.Run("an unhealthy member may be disrupted with no room left", func(t *testing.T) {
		budget := Budget{MaxUnavailable: 1, Members: []Health{Unhealthy, Unhealthy}}
		assert.Equal(t, budget.Room(), 0)
		assert.Assert(t, budget.Allows(Unhealthy, 5))
	})
	t.Run("a member of unknown health is never disrupted", func(t *testing.T) {
		assert.Assert(t, !Budget{MaxUnavailable: 5}.Allows(HealthUnknown, 0))
	})
	t.Run("the last healthy member is kept", func(t *testing.T) {
		assert.Assert(t, KeepOneHealthy([]Health{Healthy, Healthy, Unhealthy}).Allows(Healthy, 0))
		assert.Assert(t, !KeepOneHealthy([]Health{Healthy, HealthUnknown, Unhealthy}).Allows(Healthy, 0))
	})
}
