package cluster

import (
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// A kubelet that finds its Node without room rejects its static pods for good, the API server among them.
func TestANodeIsMadeWithRoomForItsPods(t *testing.T) {
	n := node{
		HostState: inventory.HostState{
			Spec:     exampleServers[0],
			Snapshot: host.Snapshot{Facts: host.Facts{CPUs: 2, Memory: 4 * host.GiB, Machine: "x86_64"}},
		},
	}
	room := n.outline().Status.Allocatable
	if got, want := room.Cpu().String()+" "+room.Memory().String()+" "+room.Pods().String(), "2 4Gi 250"; got != want {
		t.Errorf("the Node has room for %q, want %q", got, want)
	}
}
