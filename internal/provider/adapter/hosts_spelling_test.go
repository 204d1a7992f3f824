package adapter

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"gotest.tools/v3/assert"
)

func TestMarkersDeclareHostsInTheirPlainSpelling(t *testing.T) {
	const plain = `{"h1":{"address":"192.0.2.1","maintenance":"false"}}`
	const released = `{"h1":{"address":"192.0.2.1","port":null,"ssh_profile":""}}`
	for written, want := range map[string]string{
		plain:    plain,
		released: released,
		`{" h1":{"\ufeffname":"h1","address":"192.0.2.1 ","port":"","maintenance":"FALSE"},"":{"port":""}}`: plain,
	} {
		shape := tftypes.Map{ElementType: tftypes.Map{ElementType: tftypes.String}}
		hosts, err := tfprotov6.RawState{JSON: []byte(written)}.Unmarshal(shape)
		assert.NilError(t, err)
		assert.Equal(t, string(Marshal(declaredHosts(hosts))), want)
	}
}
