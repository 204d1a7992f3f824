package release

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
)

func TestTheLabelsOfARecordKeepTheirForm(t *testing.T) {
	assert.DeepEqual(t, spec.labels(3), map[string]string{
		"slipway/format":   "1",
		"slipway/revision": "3",
		"slipway/settings": "7fe86242fda85b28d220137c9ca8fcd3",
	})
	assert.Equal(t, access.OwnerLabel, "slipway/owner")
	assert.Equal(t, bundledAnnotation, "slipway/bundled-by")
}
