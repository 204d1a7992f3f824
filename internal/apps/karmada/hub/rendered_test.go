package hub

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// A change to the chart may keep a revision only if it renders the same objects for the settings that exist.
func TestAHubWithNoNewSettingKeepsItsObjects(t *testing.T) {
	local := example()
	local.TunnelPort, local.Storage.Members, local.Storage.Nodes = 0, 1, []string{"a"}
	var digests []string
	for _, st := range []stage{etcd, apiServer, aggregated, controllers} {
		digests = append(
			digests,
			apptest.Digest(t, chart.Values{"a": render(t, example(), st), "b": render(t, local, st)}),
		)
	}
	assert.DeepEqual(
		t,
		digests,
		[]string{"68dd791f00dbaa0b", "b734c6ef8fb496e0", "71e422301e4e63f6", "d230723308883d4d"},
	)
}
