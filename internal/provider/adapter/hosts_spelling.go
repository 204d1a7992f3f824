package adapter

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Hosts often come from a spreadsheet. Terraform's csvdecode passes on each cell as it is, with its spaces,
// and leaves a byte order mark at the start of the first. The state must hold what was configured,
// so all else reads it in a plain spelling.

// nameKey is the column that a row still has when it is listed by that column, as in `row.name => row`.
const nameKey = "name"

// trimCell removes the spaces around a text, and what cannot be seen, such as a byte order mark.
func trimCell(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

var keySeparators = strings.NewReplacer(" ", "_", "-", "_")

// plainKey reads a column's heading, such as "Internal Address".
func plainKey(key string) string { return keySeparators.Replace(strings.ToLower(trimCell(key))) }

// PlainHostValue returns the plain spelling of a host's setting. What it cannot read is left for the checks to refuse.
func PlainHostValue(key, written string) string {
	value := trimCell(written)
	switch key {
	case "host_key":
		// A key from file() ends in a line break. Stored refs have that, and would show its removal as a change.
		if host.CheckEntryValue(key, written) == nil {
			return written
		}
	case "port":
		// A column of numbers that has gaps is often written with decimals.
		whole, decimals, _ := strings.Cut(value, ".")
		if whole != "" && (decimals == "0" || decimals == "00") {
			return whole
		}
	case "maintenance":
		switch strings.ToLower(value) {
		case "true", "t", "yes", "y", "on", "1":
			return "true"
		case "false", "f", "no", "n", "off", "0":
			return "false"
		}
	}
	return value
}

// isBlankRow reports whether a host is a line of nothing but commas.
func isBlankRow(name string, plain host.Entry) bool { return trimCell(name) == "" && len(plain) == 0 }

func hostMapOf(value types.Map) HostMap {
	hosts := HostMap{}
	for name, element := range value.Elements() {
		settings, _ := element.(types.Map)
		hosts[name] = host.Entry{}
		for key, element := range settings.Elements() {
			cell, _ := element.(types.String)
			hosts[name][key] = cell.ValueString()
		}
	}
	return hosts
}

// keepStoredSpelling plans no change when the same hosts are spelt in another way.
// Terraform allows only the stored map or the configured one, so a real change shows the new spelling too.
type keepStoredSpelling struct{}

func (keepStoredSpelling) Description(context.Context) string         { return "" }
func (keepStoredSpelling) MarkdownDescription(context.Context) string { return "" }

func (keepStoredSpelling) PlanModifyMap(
	ctx context.Context, request planmodifier.MapRequest, response *planmodifier.MapResponse,
) {
	configured, err := request.ConfigValue.ToTerraformValue(ctx)
	if err != nil || !configured.IsFullyKnown() || request.StateValue.IsNull() {
		return
	}
	if slices.EqualFunc(hostMapOf(request.StateValue).Specs(), hostMapOf(request.ConfigValue).Specs(), sameHost) {
		response.PlanValue = request.StateValue
	}
}

func sameHost(a, b host.Spec) bool {
	a.Entry, b.Entry = nil, nil
	a.HostKey, b.HostKey = trimCell(a.HostKey), trimCell(b.HostKey)
	return reflect.DeepEqual(a, b)
}

// declaredHosts returns the hosts for a marker, by name, in their plain spelling.
// A null setting and an empty profile stay, since markers have them, and an adoption compares the two texts.
func declaredHosts(hosts tftypes.Value) map[string]json.RawMessage {
	declared := map[string]json.RawMessage{}
	for name, settings := range AttributesOf(hosts) {
		cells := map[string]*string{}
		for key, cell := range AttributesOf(settings) {
			var value *string
			_ = cell.As(&value) // One that is unknown counts as null.
			key = plainKey(key)
			if value != nil {
				value = new(PlainHostValue(key, *value))
			}
			cells[key] = value
		}
		maps.DeleteFunc(cells, func(key string, value *string) bool {
			return key == nameKey || value != nil && *value == "" && key != "ssh_profile"
		})
		if name = trimCell(name); name != "" {
			declared[name] = Marshal(cells)
		}
	}
	return declared
}
