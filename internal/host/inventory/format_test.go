package inventory

import (
	"encoding/json"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Markers outlive the provider that wrote them, so no JSON name may follow a renamed field.
func TestTheMarkersFormatIsPinned(t *testing.T) {
	const stored = `{
  "format": 1,
  "kind": "slipway_etcd_cluster",
  "name": "prod",
  "id": "id",
  "owner": "owner",
  "parent": "parent",
  "host": "h1",
  "finished": true,
  "ca": "fingerprint",
  "token": "token",
  "founders": "h1=https://10.77.0.11:2380",
  "restores": [
    "first"
  ],
  "snapshot": "checksum",
  "bump": 5,
  "restoring": {
    "id": "second",
    "replacing": true
  },
  "declared": {
    "version": "3.6.17"
  },
  "serial": 7
}
`
	marker := Marker{
		Format: 1, Kind: "slipway_etcd_cluster", Name: "prod", ID: "id", Owner: "owner", Parent: "parent", Host: "h1",
		Verified: true, CA: "fingerprint", Token: "token", InitialCluster: "h1=https://10.77.0.11:2380",
		Restores: []string{"first"}, Snapshot: "checksum", RevisionBump: 5,
		Restoring: &Restoring{ID: "second", Replacing: true},
		Declared:  Declaration{"version": json.RawMessage(`"3.6.17"`)},
		Serial:    7,
	}
	file := marker.File(host.RoleEtcd)
	assert.Equal(t, file.Path, "/var/lib/slipway/etcd.json")
	assert.Equal(t, file.Content, strings.Replace(stored, `"format": 1`, `"format": 2`, 1))

	files := map[string]host.ObservedFile{file.Path: {Content: stored}}
	read, err := ReadMarker(host.Snapshot{Files: files}, host.RoleEtcd)
	assert.NilError(t, err)
	assert.DeepEqual(t, *read, marker)
}
