package adapter

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"gotest.tools/v3/assert"
)

func threeHosts(away string) HostMap {
	hosts := HostMap{"h1": {"address": "a"}, "h2": {"address": "b"}, "h3": {"address": "c"}}
	if away != "" {
		hosts[away][maintenanceSetting] = "true"
	}
	return hosts
}

func takingRef(t *testing.T, hosts HostMap) tftypes.Value {
	t.Helper()
	ref, diags := types.ObjectValueFrom(t.Context(), refTypes, Ref{ID: "plane", Hosts: hosts})
	assert.Assert(t, !diags.HasError(), diags)
	shape := map[string]attr.Type{"cluster": ref.Type(t.Context())}
	value, err := types.ObjectValueMust(shape, map[string]attr.Value{"cluster": ref}).ToTerraformValue(t.Context())
	assert.NilError(t, err)
	return value
}

func TestAJobLeavesAloneTheHostsOfARefThatAreInMaintenance(t *testing.T) {
	for name, c := range map[string]struct {
		noted      HostMap
		stored     maintenance
		configured string
		want       []string
	}{
		"as this run has planned it": {noted: threeHosts("h2"), want: []string{"h2"}},
		"as the refresh has stored":  {stored: maintenance{"plane": {"h3"}}, want: []string{"h3"}},
		"as the configuration has":   {configured: "h1", want: []string{"h1"}},
		"unless it has just ended":   {noted: threeHosts(""), stored: maintenance{"plane": {"h3"}}, want: []string{}},
	} {
		t.Run(name, func(t *testing.T) {
			session, state := &Session{}, takingRef(t, threeHosts(""))
			session.noteMaintenance("plane", c.noted)
			marked := session.maintenanceOf(c.stored, takingRef(t, threeHosts(c.configured)), state).markIn(state)
			assert.DeepEqual(t, hostsOf(AttributesOf(AttributesOf(marked)["cluster"])["hosts"]).inMaintenance(), c.want)
			assert.Assert(t, state.Equal(takingRef(t, threeHosts(""))), "the state itself is as it was")
		})
	}
}
