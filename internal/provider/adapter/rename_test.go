package adapter

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

func TestRule2ARenameWithoutMovedIsRefused(t *testing.T) {
	for _, destroyFirst := range []bool{true, false} {
		for hostName, refused := range map[string]bool{"h4": true, "h9": false} {
			var seen renames
			var diags diag.Diagnostics
			at := func(name string) map[string]string { return map[string]string{name: "on " + name} }
			seen.note("slipway_node_pool", "workers", at("h4"), destroyFirst, &diags)
			seen.note("slipway_node_pool", "workers", at(hostName), !destroyFirst, &diags)
			if diags.HasError() != refused || refused && !strings.Contains(diags[0].Detail(), "moved {") {
				t.Errorf("a second pool on %s gives %v", hostName, diags)
			}
		}
	}
}
