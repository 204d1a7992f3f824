package store

import (
	"encoding/json"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// storedRecord is a record with every field set, as it stands in etcd and in snapshots.
const storedRecord = `{"format":1,"name":"prod","id":"id","owner":"owner","ca":"fingerprint","version":"1.34.3",` +
	`"network":"ranges","endpoints":["https://10.77.0.11:2379"],"hosts":{"h1":{"address":"10.77.0.11"}},` +
	`"restore":"first","released":true}`

func exampleRecord() Record {
	return Record{
		Format: 1, Name: "prod", ID: "id", Owner: "owner", CA: "fingerprint", Version: compat.MustParse("1.34.3"),
		Network: "ranges", Endpoints: []string{"https://10.77.0.11:2379"},
		Hosts:   map[string]host.Entry{"h1": {"address": "10.77.0.11"}},
		Restore: "first", Released: true,
	}
}

func TestTheRecordsFormatIsPinned(t *testing.T) {
	encoded, err := json.Marshal(exampleRecord())
	assert.NilError(t, err)
	assert.Equal(t, string(encoded), storedRecord)
	assert.DeepEqual(t, *ParseRecord([]byte(storedRecord)), exampleRecord())
}

func TestTheKeysInEtcdArePinned(t *testing.T) {
	assert.Equal(t, RecordKey, "/slipway/public/control-plane")
	assert.Equal(t, secretsKey, "/slipway/secret/control-plane")
	assert.Equal(t, learnerPrefix, "/slipway/public/learners/")
	assert.Equal(t, proofKey, "/slipway/proof")
}
