package node

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestABalancerGetsItsFallbackOnlyWhenItsFileChangesAnyway(t *testing.T) {
	wanted := func(address, present string) string {
		server := host.NewSpec("h1", host.Entry{"address": address})
		spec := Spec{Cluster: cluster.Ref{Servers: []host.Spec{server}}}
		snapshot := host.Snapshot{Files: map[string]host.ObservedFile{balancerConfigPath: {Content: present}}}
		return spec.balancer(snapshot).Files[1].Content
	}
	fresh := wanted("192.0.2.1", "")
	without, _, found := strings.Cut(fresh, "  use_backend listening")
	assert.Assert(t, found, fresh)

	assert.Equal(t, wanted("192.0.2.1", fresh), fresh)
	assert.Equal(t, wanted("192.0.2.1", without), without)
	assert.Equal(t, wanted("192.0.2.2", without), strings.ReplaceAll(fresh, "192.0.2.1", "192.0.2.2"))
}
