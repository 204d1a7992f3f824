package adapter

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// A host's maintenance is part of its resource's ref, and changes nothing in the resources that take the ref.
// So their plans keep the stored hosts, and they learn of the maintenance in another way:
//
//   - Terraform reads and plans a resource before those that build on it. It notes its maintenance in the session.
//   - Their refresh copies that to the private state, for the apply, which is another process.
//
// A ref from another Terraform state is in neither. A change of its maintenance is an update, like any other.

// maintenance holds the names of the hosts in maintenance, by the ID of a ref. Each ID that it knows has an entry.
type maintenance map[string][]string

const maintenanceSetting = "maintenance"

func (m HostMap) inMaintenance() []string {
	names := []string{}
	for _, spec := range m.Specs() {
		if spec.Maintenance {
			names = append(names, spec.Name)
		}
	}
	return names
}

func (m HostMap) withoutMaintenance() HostMap {
	entries := m.Entries()
	for _, entry := range entries {
		delete(entry, maintenanceSetting)
	}
	return entries
}

// noteMaintenance tells the resources that build on this one which of its hosts are in maintenance.
func (s *Session) noteMaintenance(id string, hosts HostMap) {
	if s != nil && id != "" && len(hosts) > 0 {
		s.maintenance.Store(id, hosts.inMaintenance())
	}
}

// maintenanceOf returns what is known of the refs that the values take.
// The session is newer than the stored maintenance. Where it knows nothing, the first value's own refs count too.
func (s *Session) maintenanceOf(stored maintenance, values ...tftypes.Value) maintenance {
	known := maintenance{}
	maps.Copy(known, stored)
	for i, value := range values {
		for name, ref := range AttributesOf(value) {
			if !takesRef(name, ref) {
				continue
			}
			id := refID(ref)
			declared := hostsOf(AttributesOf(ref)["hosts"]).inMaintenance()
			if noted, has := s.maintenance.Load(id); has {
				known[id] = noted.([]string)
			} else if i == 0 && len(declared) > 0 {
				known[id] = slices.Concat(known[id], declared)
			}
		}
	}
	return known
}

// shareMaintenance is a refresh's part: it notes the resource's own maintenance, and stores that of its refs.
func (r *managedResource[M]) shareMaintenance(
	ctx context.Context, t transition, private privateState, diags *diag.Diagnostics,
) {
	stored := Decode[M](ctx, t.valueType, t.from, diags)
	r.Session.noteMaintenance(stored.Shared().ID, stored.Hosts())
	diags.Append(private.SetKey(ctx, maintenanceKey, Marshal(r.Session.maintenanceOf(nil, t.config, t.from)))...)
}

// WithMaintenance returns a data source's configuration, with the maintenance that this run knows of in its refs.
func (s *Session) WithMaintenance(config tftypes.Value) tftypes.Value {
	if s == nil {
		return config
	}
	return s.maintenanceOf(nil, config).markIn(config)
}

// markIn returns the resource with maintenance set on those hosts of its refs that are in it.
func (m maintenance) markIn(resource tftypes.Value) tftypes.Value {
	for name, ref := range AttributesOf(resource) {
		if !takesRef(name, ref) {
			continue
		}
		hosts := AttributesOf(ref)["hosts"]
		for _, away := range m[refID(ref)] {
			if entry, has := AttributesOf(hosts)[away]; has && entry.IsKnown() && !entry.IsNull() {
				hosts = with(hosts, away, with(entry, maintenanceSetting, tftypes.NewValue(tftypes.String, "true")))
				resource = with(resource, name, with(ref, "hosts", hosts))
			}
		}
	}
	return resource
}

// keepStoredHosts takes out of a plan a change of a ref's hosts that is only about maintenance.
// Terraform accepts the stored value in place of the configured one.
// A maintenance that is stored already must end in the state too, so that change stays.
func keepStoredHosts(plan tftypes.Value, stored Attributes, known maintenance) tftypes.Value {
	for name, ref := range AttributesOf(plan) {
		if !takesRef(name, ref) {
			continue
		}
		is, was := AttributesOf(ref)["hosts"], AttributesOf(stored[name])["hosts"]
		if _, informed := known[refID(ref)]; !informed || is.IsNull() || was.IsNull() || !is.IsFullyKnown() {
			continue
		}
		wanted, former := hostsOf(is), hostsOf(was)
		ends := func(host string) bool { return !slices.Contains(wanted.inMaintenance(), host) }
		if reflect.DeepEqual(wanted.withoutMaintenance(), former.withoutMaintenance()) &&
			!slices.ContainsFunc(former.inMaintenance(), ends) {
			plan = with(plan, name, with(ref, "hosts", was))
		}
	}
	return plan
}
