package member

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// A change to the chart may keep its revision only if it renders the same objects for the settings that exist.
func TestAgentsWithNoNewSettingKeepTheirObjects(t *testing.T) {
	spec := pullSpec
	spec.Mode, spec.Tunnel.Address = Tunnel, "192.0.2.1:32091"
	embedded, err := embeddedChart(t.Context())
	assert.NilError(t, err)
	objects, err := embedded.Objects(New(access.Scope{}, access.Scope{}, spec).agentValues(Observed{}, "", ""))
	assert.NilError(t, err)
	assert.Equal(t, apptest.Digest(t, chart.Values{"objects": objects}), "54ae00c70ca86326")
}
