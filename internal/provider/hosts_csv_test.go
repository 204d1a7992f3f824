package provider

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

const fingerprint = "SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU"

func cleanHost() object { return object{"address": "192.0.2.1", "port": "2222", "maintenance": "true"} }

func TestHostsFromASpreadsheetMeanTheSame(t *testing.T) {
	const paddedPort = " port "
	row := func(changes object) object { return object{"h1": cleanHost().with(changes)} }
	for name, hosts := range map[string]object{
		"empty cells":          row(object{"internal_address": "", "ssh_profile": "", "host_key": " "}),
		"spaces around values": row(object{"address": " 192.0.2.1\u00a0", "port": "\t2222\r"}),
		"a mark in a value":    row(object{"address": "\ufeff192.0.2.1"}),
		"a mark in the name":   {"\ufeffh1": cleanHost()},
		"spaces in the name":   {" h1 ": cleanHost()},
		"a mark in a key":      {"h1": object{"\ufeffaddress": "192.0.2.1", paddedPort: "2222", "Maintenance": "true"}},
		"the name's column":    row(object{"\ufeffname": " h1"}),
		"a column of nothing":  row(object{"": ""}),
		"a row of nothing":     row(nil).with(object{"": object{"address": "", "port": " "}}),
		"TRUE":                 row(object{"maintenance": "TRUE"}),
		"Yes":                  row(object{"maintenance": "Yes"}),
		"a port with decimals": row(object{"port": "2222.0"}),
	} {
		t.Run(name, func(t *testing.T) {
			tf := newTerraform(t)
			clean := tf.example(planeResource).with(object{"nodes": row(nil)})
			other := clean.with(object{"nodes": hosts})
			expectNone(t, tf.validate(planeResource, other))

			planned, _ := tf.plan(planeResource, nil, other)
			assert.Equal(t, string(adapter.ToJSON(planned.value("ref", "hosts"))),
				`{"h1":{"address":"192.0.2.1","maintenance":"true","port":"2222"}}`)

			for _, configs := range [][2]object{{clean, other}, {other, clean}} {
				state := tf.create(planeResource, configs[0])
				planned, diags := tf.plan(planeResource, state, configs[1])
				expectNone(t, diags)
				assert.DeepEqual(t, tf.changes(planeResource, state, planned), []string(nil))
			}
		})
	}
}

func TestAChangeOfHostsIsPlannedAsItIsWritten(t *testing.T) {
	tf := newTerraform(t)
	config := tf.example(planeResource).with(object{"nodes": object{"h1": cleanHost()}})
	state := tf.create(planeResource, config)
	for want, port := range map[string]any{`""`: "", `" 22"`: " 22", "null": unknown} {
		nodes := object{"h1": cleanHost().with(object{"port": port})}
		planned, diags := tf.plan(planeResource, state, config.with(object{"nodes": nodes}))
		expectNoError(t, diags)
		assert.Equal(t, string(adapter.ToJSON(planned.value("nodes", "h1", "port"))), want)
	}
}

func TestAStoredRefKeepsTheLineBreakOfAHostKey(t *testing.T) {
	tf := newTerraform(t)
	nodes := object{"h1": cleanHost().with(object{"host_key": fingerprint + "\n"})}
	planned, _ := tf.plan(planeResource, nil, tf.example(planeResource).with(object{"nodes": nodes}))
	assert.Equal(t, string(adapter.ToJSON(planned.value("ref", "hosts", "h1", "host_key"))), `"`+fingerprint+`\n"`)
}

func TestAWrongCellIsNamed(t *testing.T) {
	row := func(changes object) object { return object{"h1": cleanHost().with(changes)} }
	for _, c := range []struct {
		hosts    object
		at, text string
	}{
		{row(object{"port": "ssh"}), "nodes.h1.port", `port of h1: "ssh" is not a port`},
		{row(object{"port": "22.5"}), "nodes.h1.port", `port of h1: "22.5"`},
		{row(object{"port": "2.000"}), "nodes.h1.port", `port of h1: "2.000"`},
		{row(object{"maintenance": "maybe"}), "nodes.h1.maintenance", "maintenance of h1"},
		{row(object{"Internal Address": "n/a"}), "nodes.h1.Internal Address", "internal_address of h1"},
		{row(object{"address": " "}), "nodes.h1", `nodes["h1"]: address is required`},
		{row(object{"prot": ""}), "nodes.h1.prot", "not a host setting"},
		{row(object{"": "x"}), "nodes.h1.", "a column without a name of h1"},
		{row(object{"name": "h2"}), "nodes.h1.name", "name of h1"},
		{row(object{"port ": "22"}), "nodes.h1.port ", "are one setting"},
		{row(nil).with(object{"h1 ": object{"address": "192.0.2.2"}}), "nodes.h1 ", "are one name"},
		{row(nil).with(object{"h2": object{"address": "192.0.2.1 "}}), "nodes.h2", "both have the address"},
		{object{" ": cleanHost()}, "nodes. ", "lowercase"},
		{object{"": object{"address": ""}}, "nodes", "at least 1"},
	} {
		t.Run(c.text, func(t *testing.T) {
			tf := newTerraform(t)
			config := tf.example(poolResource).with(object{"nodes": c.hosts})
			expectError(t, tf.validate(poolResource, config), c.at, c.text)
		})
	}
}

func TestTheHostSourceTakesCells(t *testing.T) {
	const kind = "slipway_host"
	tf := newTerraform(t)
	expectNone(t, tf.validate(kind, object{"address": "\ufeff192.0.2.1 ", "host_key": "", "ssh_profile": ""}))
	expectError(t, tf.validate(kind, object{"address": " "}), "address", "not an IP address")
	expectError(t, tf.validate(kind, object{"address": "192.0.2.1", "host_key": "x"}), "host_key", "public key")
}
