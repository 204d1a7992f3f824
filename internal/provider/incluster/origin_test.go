package incluster

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

// The origin is part of the release's settings digest. Another digest upgrades every cluster.
func TestKubeCubesOriginKeepsItsForm(t *testing.T) {
	model := kubecubeModel{Chart: "https://example.com/chart.tgz", SecretsVersion: 2, WaitTimeout: "1m"}
	assert.Equal(t, model.spec(&adapter.Session{}).Origin, "https://example.com/chart.tgz 2  ")
	model.ChartDigest = "digest"
	assert.Equal(t, model.spec(&adapter.Session{}).Origin, "digest 2  ")
}

func TestAReleasesOriginKeepsItsForm(t *testing.T) {
	model := releaseModel{Repository: "https://example.com", Chart: "web", Version: "1.2.3", SecretVersion: 2}
	assert.Equal(t, model.origin(), "https://example.com web 1.2.3 2")
	assert.Equal(t, releaseModel{Chart: "./web", ChartDigest: "digest"}.origin(), "digest 0")
}
