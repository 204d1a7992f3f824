package provider

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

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
		tf.must(err)
		tf.must(json.Unmarshal(text, &stored))
		tf.must(json.Unmarshal(stored.Attributes, &attributes))
		response, err := tf.server.UpgradeResourceState(
			t.Context(),
			&tfprotov6.UpgradeResourceStateRequest{
				TypeName: kind,
				Version:  stored.Version,
				RawState: &tfprotov6.RawState{JSON: stored.Attributes},
			},
		)
		tf.must(err)
		expectNone(t, response.Diagnostics)
		opened, err := response.UpgradedState.Unmarshal(schema.ValueType())
		tf.must(err)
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
