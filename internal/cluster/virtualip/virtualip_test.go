package virtualip

import (
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestWhichAddressesFitInANetwork(t *testing.T) {
	network := netip.MustParsePrefix("10.0.0.11/24")
	for address, fits := range map[string]bool{
		"10.0.0.1": true, "10.0.0.254": true, "10.0.0.0": false, "10.0.0.255": false, "10.0.1.1": false,
	} {
		assert.Equal(t, Spec{Address: address}.FitsIn(network), fits, address)
	}
	assert.Check(t, !Spec{Address: "10.0.0.12"}.FitsIn(netip.MustParsePrefix("10.0.0.11/32")), "as in some clouds")
}

func TestWhatAChangeDisrupts(t *testing.T) {
	a, b := host.Spec{Name: "a", InternalAddress: "10.0.0.1"}, host.Spec{Name: "b", InternalAddress: "10.0.0.2"}
	none := Spec{Servers: []host.Spec{a}}
	one := Spec{Address: "10.0.0.100", Servers: []host.Spec{a}}
	two := Spec{Address: "10.0.0.100", Servers: []host.Spec{a, b}}
	lines := func(stored, wanted Spec) []string { return converge.ImpactLines(ChangeImpact(stored, wanted)) }
	assert.DeepEqual(t, lines(none, none), []string{})
	assert.DeepEqual(t, lines(two, two), []string{})
	assert.DeepEqual(t, lines(none, one), []string{"start slipway-keepalived on a"})
	assert.DeepEqual(t, lines(one, two),
		[]string{"restart slipway-keepalived on a; the virtual IP may move", "start slipway-keepalived on b"})
	assert.DeepEqual(t, lines(one, none), []string{"interrupt the API at 10.0.0.100; for good"})
}
