package adapter

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

// HostMap is hosts by name. A setting that is null or unknown is empty.
type HostMap map[string]host.Entry

var hostEntryType = types.MapType{ElemType: types.StringType}

// Entries returns the hosts without their empty settings, so that null means unset.
func (m HostMap) Entries() HostMap {
	entries := HostMap{}
	for name, entry := range m {
		entries[name] = maps.Clone(entry)
		maps.DeleteFunc(entries[name], func(_, value string) bool { return value == "" })
	}
	return entries
}

// Specs returns the hosts, sorted by name.
func (m HostMap) Specs() []host.Spec { return host.NewSpecs(m.Entries()) }

// HostsAttribute is the schema of a map of hosts, with a limit on their number.
func HostsAttribute(what string, most int) schema.MapAttribute {
	return schema.MapAttribute{
		Required: true, ElementType: hostEntryType,
		MarkdownDescription: what + ", by name. Each has `address`, where SSH goes, and may have `internal_address` " +
			"(the IPv4 address that the cluster uses; default: " +
			"`address`), `port`, `ssh_profile`, `host_key` (a public key or `SHA256:` fingerprint) " +
			"and `maintenance` (`true` leaves the host alone).",
		Validators: []validator.Map{mapvalidator.SizeBetween(1, most), hostsCheck{}},
	}
}

// checkHostName checks a name as a Node's name, and as the value of the label kubernetes.io/hostname.
var checkHostName = check.KubernetesRule(func(name string) []string {
	return append(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name)...)
})

type hostsCheck struct{}

func (hostsCheck) Description(context.Context) string         { return "" }
func (hostsCheck) MarkdownDescription(context.Context) string { return "" }

func (hostsCheck) ValidateMap(_ context.Context, request validator.MapRequest, response *validator.MapResponse) {
	hosts := request.ConfigValue.Elements()
	users := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if check.HasEnoughErrors(&response.Diagnostics) {
			return
		}
		settings, _ := hosts[name].(types.Map)
		at := request.Path.AtMapKey(name)
		check.Invalid(at, checkHostName(name), &response.Diagnostics)
		if settings.IsNull() {
			response.Diagnostics.AddAttributeError(at, "Invalid host "+at.String(), "It is null, and needs an address.")
		}
		entry, complete := checkHost(at, settings, &response.Diagnostics)
		if !complete {
			continue
		}
		spec := host.NewSpec(name, entry)
		for _, address := range []string{spec.Route(), spec.InternalAddress} {
			if other, taken := users[address]; taken && other != name {
				response.Diagnostics.AddAttributeError(at, "The same host twice",
					fmt.Sprintf("%s and %s both have the address %s.", other, name, address))
				break
			}
			users[address] = name
		}
	}
}

// checkHost reports whether the entry is known and right.
func checkHost(at path.Path, settings types.Map, diags *diag.Diagnostics) (entry host.Entry, complete bool) {
	entry, complete = host.Entry{}, !settings.IsNull() && !settings.IsUnknown()
	for key, element := range settings.Elements() {
		value, _ := element.(types.String)
		complete = complete && !value.IsUnknown()
		if (value.IsNull() || value.IsUnknown()) && slices.Contains(host.EntryKeys, key) {
			continue
		}
		entry[key] = value.ValueString()
		if err := host.CheckEntryValue(key, entry[key]); err != nil {
			diags.AddAttributeError(at.AtMapKey(key), "Invalid host "+at.String(), err.Error())
			complete = false
		}
	}
	if err := host.CheckEntry(entry); complete && err != nil {
		diags.AddAttributeError(at, "Invalid host "+at.String(), err.Error())
		complete = false
	}
	return entry, complete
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
