package adapter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

// HostMap is hosts by name, as they were written. A setting that is null or unknown is empty.
type HostMap map[string]host.Entry

var hostEntryType = types.MapType{ElemType: types.StringType}

// Entries returns the hosts in their plain spelling, and without their empty settings, which are unset.
func (m HostMap) Entries() HostMap {
	entries := HostMap{}
	for name, written := range m {
		entry := host.Entry{}
		for key, value := range written {
			key = plainKey(key)
			if value = PlainHostValue(key, value); value != "" && key != nameKey {
				entry[key] = value
			}
		}
		if !isBlankRow(name, entry) {
			entries[trimCell(name)] = entry
		}
	}
	return entries
}

// Specs returns the hosts, sorted by name.
func (m HostMap) Specs() []host.Spec { return host.NewSpecs(m.Entries()) }

// HostsAttribute is the schema of a map of hosts, with limits on their number.
func HostsAttribute(what string, least, most int) schema.MapAttribute {
	return schema.MapAttribute{
		Required: true, ElementType: hostEntryType,
		MarkdownDescription: what + ", by name. Each has `address`, where SSH goes, and may have `internal_address` " +
			"(the IPv4 address that the cluster uses; default: " +
			"`address`), `internal_address_v6` (for a node of a dual-stack cluster), " +
			"`port`, `ssh_profile`, `host_key` (a public key or `SHA256:` fingerprint) " +
			"and `maintenance` (`true` leaves the host alone). " +
			"An empty setting is unset, so a row of `csvdecode` will do.",
		Validators:    []validator.Map{hostsCheck{least: least, most: most}},
		PlanModifiers: []planmodifier.Map{keepStoredSpelling{}},
	}
}

// checkHostName checks a name as a Node's name, and as the value of the label kubernetes.io/hostname.
var checkHostName = check.KubernetesRule(func(name string) []string {
	return append(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name)...)
})

type hostsCheck struct{ least, most int }

func (hostsCheck) Description(context.Context) string         { return "" }
func (hostsCheck) MarkdownDescription(context.Context) string { return "" }

func (c hostsCheck) ValidateMap(_ context.Context, request validator.MapRequest, response *validator.MapResponse) {
	if request.ConfigValue.IsNull() || request.ConfigValue.IsUnknown() {
		return
	}
	diags := &response.Diagnostics
	hosts, entries := request.ConfigValue.Elements(), hostMapOf(request.ConfigValue).Entries()
	least := max(c.least, min(1, len(hosts))) // Nothing but blank rows is a mistake, and no empty pool.
	if len(entries) < least || len(entries) > c.most {
		const text = "it has %d hosts, and must have at least %d and at most %d"
		check.Invalid(request.Path, fmt.Errorf(text, len(entries), least, c.most), diags)
	}
	spellings, users := map[string]string{}, map[string]string{}
	for _, written := range slices.Sorted(maps.Keys(hosts)) {
		if check.HasEnoughErrors(diags) {
			return
		}
		name, at := trimCell(written), request.Path.AtMapKey(written)
		if _, counts := entries[name]; !counts {
			continue
		}
		if other, taken := spellings[name]; taken {
			diags.AddAttributeError(at, "The same host twice", fmt.Sprintf("%q and %q are one name.", other, written))
			continue
		}
		spellings[name] = written
		check.Invalid(at, checkHostName(name), diags)
		settings, _ := hosts[written].(types.Map)
		if !checkHost(at, name, settings, diags) {
			continue
		}
		spec := host.NewSpec(name, entries[name])
		for _, address := range []string{spec.Route(), spec.InternalAddress, spec.InternalAddressV6} {
			if other, taken := users[address]; taken && address != "" && other != name {
				diags.AddAttributeError(at, "The same host twice",
					fmt.Sprintf("%s and %s both have the address %s.", other, name, address))
				break
			}
			users[address] = name
		}
	}
}

// checkHost reports whether the settings are known and right.
// Its errors name the cell, since Terraform shows only the expression that made the whole map.
func checkHost(at path.Path, name string, settings types.Map, diags *diag.Diagnostics) (complete bool) {
	if settings.IsNull() {
		diags.AddAttributeError(at, "Invalid host "+at.String(), "It is null, and needs an address.")
	}
	complete = !settings.IsNull() && !settings.IsUnknown()
	cells := settings.Elements()
	entry, spellings := host.Entry{}, map[string]string{}
	for _, written := range slices.Sorted(maps.Keys(cells)) {
		cell, _ := cells[written].(types.String)
		key := plainKey(written)
		entry[key] = PlainHostValue(key, cell.ValueString())
		err := checkCell(name, key, entry[key])
		if other, taken := spellings[key]; taken && key != "" {
			err = fmt.Errorf("%q and %q are one setting", other, written)
		}
		spellings[key] = written
		if err != nil {
			diags.AddAttributeError(at.AtMapKey(written), "Invalid host "+at.String(),
				fmt.Sprintf("%s of %s: %v", cmp.Or(key, "a column without a name"), name, err))
		}
		complete = complete && err == nil && !cell.IsUnknown()
	}
	if err := host.CheckEntry(entry); complete && err != nil {
		diags.AddAttributeError(at, "Invalid host "+at.String(), err.Error())
		return false
	}
	return complete
}

// checkCell judges one setting of the named host, in its plain spelling.
func checkCell(name, key, value string) error {
	switch {
	case key == nameKey && value != "" && value != name:
		return fmt.Errorf("%q is not the name under which the host is listed", value)
	// A comma at the end of each line makes an empty column without a name.
	case key == nameKey, value == "" && (key == "" || slices.Contains(host.EntryKeys, key)):
		return nil
	}
	return host.CheckEntryValue(key, value)
}

// checkHostChanges refuses edits that would make one machine both leave and join.
func checkHostChanges(at path.Path, before, after []host.Spec, diags *diag.Diagnostics) {
	leavers := map[string]host.Spec{}
	for _, spec := range host.Without(before, after) {
		leavers[spec.InternalAddress], leavers[spec.Route()] = spec, spec
	}
	for _, joining := range host.Without(after, before) {
		leaving, found := leavers[joining.InternalAddress]
		if !found {
			leaving, found = leavers[joining.Route()]
		}
		if found && !check.HasEnoughErrors(diags) {
			const detail = "The machine at %s is %s (%s) now. " +
				"Remove it in one apply, and add it as %s (%s) in the next."
			diags.AddAttributeError(at.AtMapKey(joining.Name), "A host cannot change its name or internal address",
				fmt.Sprintf(detail, leaving.Address, leaving.Name, leaving.InternalAddress,
					joining.Name, joining.InternalAddress))
		}
	}
}

func checkProfiles(at path.Path, connector *host.Connector, specs []host.Spec, diags *diag.Diagnostics) {
	for _, spec := range specs {
		if !connector.HasProfile(spec.Profile) && !check.HasEnoughErrors(diags) {
			const detail = "%s uses the profile %q, and the provider has no ssh block of that name."
			diags.AddAttributeError(at.AtMapKey(spec.Name), "Unknown SSH profile",
				fmt.Sprintf(detail, spec.Name, spec.Profile))
		}
	}
}
