package provider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

func (tf terraform) readSource(kind string, config object) *tfprotov6.ReadDataSourceResponse {
	tf.t.Helper()
	response, err := tf.server.ReadDataSource(tf.t.Context(),
		&tfprotov6.ReadDataSourceRequest{TypeName: kind, Config: tf.encode(tf.schemas.DataSourceSchemas[kind], config)})
	assert.NilError(tf.t, err)
	return response
}

func TestArtifactsAreListedWithoutTheProvidersSettings(t *testing.T) {
	const kind = "slipway_artifacts"
	tf := newTerraform(t)
	response := tf.readSource(kind, object{"etcd_versions": []any{"3.6.17"}})
	expectNone(t, response.Diagnostics)
	state, err := response.State.Unmarshal(tf.schemas.DataSourceSchemas[kind].ValueType())
	assert.NilError(t, err)
	for _, name := range []string{"files", "list"} {
		value := adapter.ToJSON(adapter.AttributesOf(state)[name])
		assert.Check(t, is.Contains(string(value), "etcd-v3.6.17-linux-amd64.tar.gz"))
	}
}

func TestWhatConnectsNeedsTheProvidersSettings(t *testing.T) {
	tf := newTerraform(t)
	for _, kind := range []string{"slipway_host", "slipway_cluster_health", "slipway_kubeconfig"} {
		expectError(t, tf.readSource(kind, object{}).Diagnostics, "", "not known yet")
	}
	const kind = "slipway_kubeconfig"
	response, err := tf.server.OpenEphemeralResource(t.Context(), &tfprotov6.OpenEphemeralResourceRequest{
		TypeName: kind, Config: tf.encode(tf.schemas.EphemeralResourceSchemas[kind], object{}),
	})
	assert.NilError(t, err)
	expectError(t, response.Diagnostics, "", "not known yet")
}
