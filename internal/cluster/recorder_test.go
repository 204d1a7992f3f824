//go:build record

package cluster_test

import (
	"encoding/json"
	"os"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/nodepool"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// TestRecord is run by `make record`. Observations hold a digest in place of each private key.
func TestRecord(t *testing.T) {
	connector := host.NewConnector(remote.NewPool([]remote.Profile{
		{
			Login: remote.Login{
				User:           os.Getenv("SLIPWAY_SSH_USER"),
				PrivateKeyPath: os.Getenv("SLIPWAY_SSH_PRIVATE_KEY_PATH"),
			},
			KnownHostsPath: os.Getenv("SLIPWAY_SSH_KNOWN_HOSTS_PATH"),
		},
	}), nil)
	marker := func(spec host.Spec, role host.Role) *inventory.Marker {
		found, err := inventory.ReadMarker(
			connector.Host(spec).Observe(t.Context(), host.ProbeFiles(role.MarkerPath())),
			role,
		)
		if found == nil {
			t.Fatalf("%s has no marker for %s (%v): run make demo first", spec.Name, role, err)
		}
		return found
	}
	member, server := marker(exampleServers[0], host.RoleEtcd), marker(exampleServers[0], host.RoleKubelet)
	plane := examplePlane(member.ID, server.ID)
	members, err := etcd.New(connector, inventoryOf(member, exampleServers), etcd.Spec{
		Version:     plane.Etcd.Version,
		DataDir:     "/var/lib/etcd",
		ClientPort:  2379,
		PeerPort:    2380,
		MetricsPort: 2381,
		HTTPPort:    2382,
		RenewBefore: plane.RenewBefore,
	})
	assert.NilError(t, err)
	save(t, "../etcd/testdata/healthy.json", members)
	save(t, "testdata/healthy-control-plane.json",
		controlplane.New(connector, inventoryOf(server, exampleServers), plane))
	workers := inventoryOf(marker(exampleWorkers[0], host.RoleKubelet), exampleWorkers)
	save(t, "testdata/healthy-pool.json", nodepool.New(connector, workers, exampleNodes(plane.Cluster)))
}

func save[O any](t *testing.T, path string, system converge.System[O]) {
	t.Helper()
	observed, plan, err := converge.ObserveAndCompare(t.Context(), system)
	if err != nil || len(plan.Findings) > 0 || !plan.Idle() {
		t.Fatalf("%s: the cluster is not healthy: %v %q %q", path, err, plan.Lines(), plan.StepNames())
	}
	encoded, err := json.Marshal(observed)
	assert.NilError(t, err)
	assert.NilError(t, os.WriteFile(path, append(encoded, '\n'), 0o600))
}
