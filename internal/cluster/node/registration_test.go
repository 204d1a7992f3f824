package node

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// A kubelet that finds its Node without room rejects its static pods for good, the API server among them.
func TestANodeIsMadeWithRoomForItsPods(t *testing.T) {
	n := Node{group: &Group{}, Observed: Observed{
		HostState: inventory.HostState{
			Spec:     host.NewSpec("h1", host.Entry{"address": "10.77.0.11"}),
			Snapshot: host.Snapshot{Facts: host.Facts{CPUs: 2, Memory: 4 * host.GiB, Machine: "x86_64"}},
		},
	}}
	room := n.newNodeObject().Status.Allocatable
	assert.Equal(t, room.Cpu().String()+" "+room.Memory().String()+" "+room.Pods().String(), "2 4Gi 250")
}
