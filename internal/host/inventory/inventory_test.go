package inventory

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestCopyPeersAreTheHostsThatStayAsTheyAreDeclaredNow(t *testing.T) {
	peers := Inventory{
		Stored: []host.Spec{{Name: "stays"}, {Name: "leaves"}},
		Hosts:  []host.Spec{{Name: "stays", Maintenance: true}, {Name: "joins"}},
	}.CopyPeers(2380)
	assert.DeepEqual(t, host.Names(peers.Installed), []string{"stays"})
	assert.Assert(t, peers.Installed[0].Maintenance)
	assert.DeepEqual(t, host.Names(peers.Joining), []string{"joins"})
}
