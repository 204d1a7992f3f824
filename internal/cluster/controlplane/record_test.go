package controlplane

import (
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
)

// Existing records hold this sentence, and a control plane that words it otherwise is refused.
func TestTheRecordsNetworkKeepsItsWords(t *testing.T) {
	spec := Spec{Cluster: cluster.Ref{
		PodCIDR:     netip.MustParsePrefix("10.244.0.0/16"),
		ServiceCIDR: netip.MustParsePrefix("10.96.0.0/16"),
		DNSDomain:   "cluster.local",
	}}
	record := (&input{Group: &node.Group{}, spec: spec}).wantedRecord()
	assert.Equal(t, record.Network, "pods in 10.244.0.0/16, Services in 10.96.0.0/16 and the domain cluster.local")
}
