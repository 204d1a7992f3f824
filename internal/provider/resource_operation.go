package provider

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
)

// operation is a create, read, update or delete: each is the move from one value to another, either of which may be null.
type operation struct {
	job
	kind      string
	connector *host.Connector
	roster    inventory.Inventory
	options   converge.Options
}

func newID() string { return strings.ToLower(rand.Text()) }

func (r *managed[M]) operation(
	ctx context.Context,
	shape attr.Type,
	from, to, config tftypes.Value,
	serial int64,
	diags *diag.Diagnostics,
) (operation, error) {
	// A create has no keys of its own, and what it stands on may not be read in this run.
	for _, value := range attributesOf(config) {
		r.session.connector.Trusting(keysOf(value))
	}
	op := operation{kind: r.kind, connector: r.session.connector.Trusting(nil), roster: inventory.Inventory{
		ID: newID(), Owner: newID(), Abandoned: r.session.abandoned, HostsAttribute: r.hosts,
		// The clock orders the applies of states that know nothing of each other.
		StoredSerial: serial, Serial: max(serial+1, time.Now().UnixMilli()),
		// These say nothing about what runs. Of the parent's ref only the ID counts, which the marker has by itself.
		IgnoredInAdoption: []string{"deletion_protection", "timeouts", "drain", "max_unavailable", r.parent},
	}}
	var before *M
	var settings M
	if !from.IsNull() {
		settings = decode[M](ctx, shape, from, diags)
		before = new(settings)
		stored := settings.Shared()
		op.connector, op.options.Shown = r.session.connector.Trusting(stored.HostKeys), stored.Drift
		op.roster.ID, op.roster.Owner, op.roster.Stored = stored.ID, stored.OwnerID, settings.Hosts().specs()
		op.roster.StoredDeclared = r.declaration(from)
	}
	if !to.IsNull() {
		settings = decode[M](ctx, shape, to, diags)
		op.roster.Hosts = settings.Hosts().specs()
	}
	if diags.HasError() {
		return op, errors.New("the resource's values cannot be read")
	}
	op.roster.Name, op.options.Name, op.roster.Declared = settings.Title(), settings.Title(), r.declaration(to)
	storedEntries := map[string]host.Entry{}
	for _, spec := range op.roster.Stored {
		storedEntries[spec.Name] = spec.Entry
	}
	for _, spec := range op.roster.Hosts {
		if !maps.Equal(storedEntries[spec.Name], spec.Entry) {
			op.options.Edited = append(op.options.Edited, spec.Name)
		}
	}
	b := brief[M]{
		session:   r.session,
		connector: op.connector,
		roster:    op.roster,
		intent:    intentOf(from, to),
		before:    before,
	}
	if !config.IsNull() {
		b.config = new(decode[M](ctx, shape, config, diags))
	}
	var err error
	op.job, err = settings.Job(ctx, b)
	return op, err
}

func intentOf(from, to tftypes.Value) access.Intent {
	switch {
	case from.IsNull():
		return access.Create
	case to.IsNull():
		return access.Delete
	}
	stored := attributesOf(from)
	for name, value := range attributesOf(to) {
		if value.IsKnown() && !value.Equal(stored[name]) {
			return access.Edit
		}
	}
	return access.Keep
}

// declaration is the resource as the user set it, for each host's marker.
func (d description) declaration(value tftypes.Value) func(name string) inventory.Declaration {
	values, whole := attributesOf(value), inventory.Declaration{}
	for name, attribute := range values {
		if !slices.Contains([]string{"id", "owner_id", "drift", "host_keys", "ref"}, name) {
			whole[name] = toJSON(attribute)
		}
	}
	var spelt string
	if values[d.version].Type() != nil && values[d.version].As(&spelt) == nil && spelt != "" {
		whole[d.version] = marshal(version(spelt).String())
	}
	if d.findHosts == nil {
		return func(string) inventory.Declaration { return whole }
	}
	// Otherwise one more worker would mean a write to every other.
	hosts := attributesOf(values[d.hosts])
	return func(name string) inventory.Declaration {
		own := maps.Clone(whole)
		own[d.hosts] = marshal(inventory.Declaration{name: toJSON(hosts[name])})
		return own
	}
}

// hostKeys are the keys to store after the operation.
func (op operation) hostKeys() map[string]string {
	return op.connector.Keys(slices.Concat(op.roster.Hosts, op.also))
}

// apply runs the loop under the hosts' locks, and returns the resource's ID and what could not be repaired.
func (r *managed[M]) apply(ctx context.Context, op operation) (id string, left converge.Plan, err error) {
	report, done, err := r.session.progress(ctx, r.kind+" "+op.roster.Name)
	if err != nil {
		return "", left, err
	}
	defer done()
	op.options.Progress, op.options.Parallel = report, op.connector.Parallel
	for _, name := range slices.Compact(slices.Sorted(slices.Values(op.exclusive))) {
		defer r.session.take(name)()
	}
	locked := func() error {
		unlock, err := op.connector.Lock(ctx, r.role, op.roster.AllHosts())
		if err != nil {
			return err
		}
		defer unlock()
		id, left, err = op.run(ctx, op.options)
		return err
	}
	if op.rollout != "" {
		err = r.session.inTurn(op.rollout, locked)
	} else {
		err = locked()
	}
	return id, left, err
}
