package adapter

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
)

func TestATransitionKnowsItsIntent(t *testing.T) {
	shape := tftypes.Object{AttributeTypes: map[string]tftypes.Type{"name": tftypes.String}}
	named := func(name any) tftypes.Value {
		return tftypes.NewValue(shape, map[string]tftypes.Value{"name": tftypes.NewValue(tftypes.String, name)})
	}
	null, a, b := tftypes.NewValue(shape, nil), named("a"), named("b")
	for name, c := range map[string]struct {
		transition
		want access.Intent
	}{
		"a create":                  {transition{from: null, to: a, config: a}, access.Create},
		"a read":                    {transition{from: a, to: a}, access.Refresh},
		"an apply with no edit":     {transition{from: a, to: a, config: a}, access.Repair},
		"a value that is not known": {transition{from: a, to: named(tftypes.UnknownValue), config: a}, access.Repair},
		"an edit":                   {transition{from: a, to: b, config: b}, access.Edit},
		"a delete":                  {transition{from: a, to: null, config: null}, access.Delete},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.intent(), c.want) })
	}
}
