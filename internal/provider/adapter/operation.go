package adapter

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

// operation is a create, read, update or delete: each is the move from one value to another, either of which may be null.
type operation struct {
	Job
	kind      string
	connector *host.Connector
	inventory inventory.Inventory
	options   converge.Options
}

func NewID() string { return strings.ToLower(rand.Text()) }

func (r *managedResource[M]) newOperation(
	ctx context.Context,
	shape attr.Type,
	from, to, config tftypes.Value,
	serial int64,
	diags *diag.Diagnostics,
) (operation, error) {
	// A create has no keys of its own, and what it stands on may not be read in this run.
	for _, value := range AttributesOf(config) {
		r.Session.Connector.Trusting(keysOf(value))
	}
	op := operation{kind: r.Kind, connector: r.Session.Connector.Trusting(nil), inventory: inventory.Inventory{
		ID: NewID(), Owner: NewID(), Abandoned: r.Session.AbandonedHosts, HostsAttribute: r.HostsAttribute,
		// The clock orders the applies of states that know nothing of each other.
		StoredSerial: serial, Serial: max(serial+1, time.Now().UnixMilli()),
		// These say nothing about what runs. Of the parent's ref only the ID counts, which the marker has by itself.
		IgnoredInAdoption: []string{"deletion_protection", "timeouts", "drain", "max_unavailable", r.ParentAttribute},
	}}
	var before *M
	var settings M
	if !from.IsNull() {
		settings = Decode[M](ctx, shape, from, diags)
		before = new(settings)
		stored := settings.Shared()
		op.connector, op.options.Shown = r.Session.Connector.Trusting(stored.HostKeys), stored.Drift
		op.inventory.ID, op.inventory.Owner, op.inventory.Stored = stored.ID, stored.OwnerID, settings.Hosts().Specs()
		op.inventory.StoredDeclared = r.declaration(from)
	}
	if !to.IsNull() {
		settings = Decode[M](ctx, shape, to, diags)
		op.inventory.Hosts = settings.Hosts().Specs()
	}
	if diags.HasError() {
		return op, errors.New("the resource's values cannot be read")
	}
	op.inventory.Name, op.options.Name, op.inventory.Declared = settings.Title(), settings.Title(), r.declaration(to)
	storedEntries := map[string]host.Entry{}
	for _, spec := range op.inventory.Stored {
		storedEntries[spec.Name] = spec.Entry
	}
	for _, spec := range op.inventory.Hosts {
		if !maps.Equal(storedEntries[spec.Name], spec.Entry) {
			op.options.Edited = append(op.options.Edited, spec.Name)
		}
	}
	b := JobRequest[M]{
		Session:   r.Session,
		Connector: op.connector,
		Inventory: op.inventory,
		Intent:    intentOf(from, to),
		Before:    before,
	}
	if !config.IsNull() {
		b.Config = new(Decode[M](ctx, shape, config, diags))
	}
	var err error
	op.Job, err = settings.Job(ctx, b)
	return op, err
}

func intentOf(from, to tftypes.Value) access.Intent {
	switch {
	case from.IsNull():
		return access.Create
	case to.IsNull():
		return access.Delete
	}
	stored := AttributesOf(from)
	for name, value := range AttributesOf(to) {
		if value.IsKnown() && !value.Equal(stored[name]) {
			return access.Edit
		}
	}
	return access.Repair
}

// declaration is the resource as the user set it, for each host's marker.
func (d Description) declaration(value tftypes.Value) func(name string) inventory.Declaration {
	values, whole := AttributesOf(value), inventory.Declaration{}
	for name, attribute := range values {
		if !slices.Contains([]string{"id", "owner_id", "drift", "host_keys", "ref"}, name) {
			whole[name] = ToJSON(attribute)
		}
	}
	var spelt string
	if values[d.VersionAttribute].Type() != nil && values[d.VersionAttribute].As(&spelt) == nil && spelt != "" {
		whole[d.VersionAttribute] = Marshal(check.ParsedVersion(spelt).String())
	}
	if d.FindHosts == nil {
		return func(string) inventory.Declaration { return whole }
	}
	// Otherwise one more worker would mean a write to every other.
	hosts := AttributesOf(values[d.HostsAttribute])
	return func(name string) inventory.Declaration {
		own := maps.Clone(whole)
		own[d.HostsAttribute] = Marshal(inventory.Declaration{name: ToJSON(hosts[name])})
		return own
	}
}

// hostKeys are the keys to store after the operation.
func (op operation) hostKeys() map[string]string {
	return op.connector.Keys(slices.Concat(op.inventory.Hosts, op.OtherHosts))
}

// apply runs the loop under the hosts' locks, and returns the resource's ID and what could not be repaired.
func (r *managedResource[M]) apply(ctx context.Context, op operation) (id string, left converge.Plan, err error) {
	report, done, err := r.Session.openProgressLog(ctx, r.Kind+" "+op.inventory.Name)
	if err != nil {
		return "", left, err
	}
	defer done()
	op.options.Progress, op.options.Parallel = report, op.connector.Parallel
	for _, name := range slices.Compact(slices.Sorted(slices.Values(op.Exclusive))) {
		defer r.Session.lockName(name)()
	}
	locked := func() error {
		unlock, err := op.connector.Lock(ctx, r.Role, op.inventory.AllHosts())
		if err != nil {
			return err
		}
		defer unlock()
		id, left, err = op.run(ctx, op.options)
		return err
	}
	if op.RolloutCluster != "" {
		err = r.Session.rollOutInTurn(op.RolloutCluster, locked)
	} else {
		err = locked()
	}
	return id, left, err
}
