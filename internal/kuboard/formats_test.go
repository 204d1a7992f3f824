package kuboard

import (
	"encoding/json"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// The origin and the values make the release's settings digest. Another digest upgrades every dashboard.
func TestTheSettingsKeepTheirForm(t *testing.T) {
	encoded, err := json.Marshal(example().values())
	assert.NilError(t, err)
	assert.Equal(t, chart.Digest(string(encoded)), "72cc337165c33c64")
	assert.Equal(t, Kind, "slipway_kuboard")
	assert.Equal(t, agentKeyKey+" "+passwordKey, "agentKey password")
}
