package provider

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

// The files are instances out of real state files. They stay as they are: a new format gets files of its own.
func TestEveryResourcesStoredStateOpensWhole(t *testing.T) {
	tf := newTerraform(t)
	for kind, schema := range tf.schemas.ResourceSchemas {
		var stored struct {
			Version    int64           `json:"schema_version"`
			Attributes json.RawMessage `json:"attributes"`
		}
		var attributes map[string]json.RawMessage
		text, err := os.ReadFile("testdata/state-1/" + kind + ".json")
		assert.NilError(t, err)
		assert.NilError(t, json.Unmarshal(text, &stored))
		assert.NilError(t, json.Unmarshal(stored.Attributes, &attributes))
		response, err := tf.server.UpgradeResourceState(t.Context(), &tfprotov6.UpgradeResourceStateRequest{
			TypeName: kind,
			Version:  stored.Version,
			RawState: &tfprotov6.RawState{JSON: stored.Attributes},
		})
		assert.NilError(t, err)
		expectNone(t, response.Diagnostics)
		opened, err := response.UpgradedState.Unmarshal(schema.ValueType())
		assert.NilError(t, err)
		for name, want := range attributes {
			value, kept := adapter.AttributesOf(opened)[name]
			if !kept {
				t.Errorf("%s has lost %s", kind, name)
				continue
			}
			if wanted, err := (&tfprotov6.RawState{JSON: want}).Unmarshal(value.Type()); err != nil ||
				!wanted.Equal(value) {
				t.Errorf("%s.%s is %s, want %s (%v)", kind, name, adapter.ToJSON(value), want, err)
			}
		}
	}
}
