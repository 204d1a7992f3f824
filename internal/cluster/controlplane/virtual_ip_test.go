package controlplane

import (
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/virtualip"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestAnElectionEndsOnlyWhenEveryServerIsReadAndOneHoldsTheAddress(t *testing.T) {
	vip := virtualip.Spec{Address: "192.0.2.100"}
	h1, h2 := &node.Node{}, &node.Node{}
	h1.Spec = host.Spec{Name: "h1", Address: "192.0.2.1"}
	h2.Spec = host.Spec{Name: "h2", Address: "192.0.2.2"}
	check := func(first, second host.Snapshot) error {
		return expectOneHolder(vip, []*node.Node{h1, h2}, host.Snapshots{h1.Route(): first, h2.Route(): second})
	}
	var holder, backup host.Snapshot
	holder.Facts.Addresses = []host.Address{{Prefix: netip.MustParsePrefix("192.0.2.100/32")}}
	unread := host.Snapshot{Down: &host.Outage{Text: "cannot be read: context deadline exceeded"}}

	assert.NilError(t, check(holder, backup))
	assert.Error(t, check(holder, holder), "the virtual IP 192.0.2.100 is held by h1, h2; want one holder")
	assert.Error(t, check(backup, backup), "the virtual IP 192.0.2.100 is held by no host; want one holder")
	assert.Error(t, check(holder, unread), "h2: cannot be read: context deadline exceeded")
}
