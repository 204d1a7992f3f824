package provider

import (
	"maps"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

const (
	etcdResource  = "slipway_etcd_cluster"
	planeResource = "slipway_control_plane"
	poolResource  = "slipway_node_pool"

	crdsResource    = "slipway_crds"
	releaseResource = "slipway_helm_release"
	kuboardResource = "slipway_kuboard"
	hubResource     = "slipway_karmada"
	memberResource  = "slipway_karmada_member"
	pivotResource   = "slipway_kubecube"
)

// object is a configuration, a block or a map, as HCL would give it. A tftypes.Value in it stands for itself.
type object map[string]any

var unknown = tftypes.UnknownValue

func (o object) with(changes object) object {
	changed := maps.Clone(o)
	maps.Copy(changed, changes)
	return changed
}

func valueOf(t *testing.T, shape tftypes.Type, given any) tftypes.Value {
	t.Helper()
	switch given := given.(type) {
	case tftypes.Value:
		return given
	case []any:
		items := []tftypes.Value{}
		for _, item := range given {
			items = append(items, valueOf(t, shape.(tftypes.List).ElementType, item))
		}
		return tftypes.NewValue(shape, items)
	case object:
		fields := map[string]tftypes.Value{}
		record, isRecord := shape.(tftypes.Object)
		for name, field := range record.AttributeTypes {
			fields[name] = tftypes.NewValue(field, nil)
		}
		for name, field := range given {
			switch {
			case !isRecord:
				fields[name] = valueOf(t, shape.(tftypes.Map).ElementType, field)
			case record.AttributeTypes[name] == nil:
				t.Fatalf("the schema has no attribute %s", name)
			default:
				fields[name] = valueOf(t, record.AttributeTypes[name], field)
			}
		}
		return tftypes.NewValue(shape, fields)
	}
	return tftypes.NewValue(shape, given)
}

// terraform speaks to the real protocol server. The provider stays unconfigured, so that no host is ever dialled.
type terraform struct {
	t       *testing.T
	server  tfprotov6.ProviderServer
	schemas *tfprotov6.GetProviderSchemaResponse
	// private is the private state that a plan is given.
	private []byte
}

func newTerraform(t *testing.T) terraform {
	t.Helper()
	tf := terraform{t: t, server: providerserver.NewProtocol6(New("test"))()}
	var err error
	tf.schemas, err = tf.server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	assert.NilError(t, err)
	expectNone(t, tf.schemas.Diagnostics)
	return tf
}

func (tf terraform) encode(schema *tfprotov6.Schema, given any) *tfprotov6.DynamicValue {
	tf.t.Helper()
	encoded, err := tfprotov6.NewDynamicValue(schema.ValueType(), valueOf(tf.t, schema.ValueType(), given))
	assert.NilError(tf.t, err)
	return &encoded
}

func (tf terraform) validate(kind string, config object) []*tfprotov6.Diagnostic {
	tf.t.Helper()
	if schema, isSource := tf.schemas.DataSourceSchemas[kind]; isSource {
		response, err := tf.server.ValidateDataResourceConfig(tf.t.Context(),
			&tfprotov6.ValidateDataResourceConfigRequest{TypeName: kind, Config: tf.encode(schema, config)})
		assert.NilError(tf.t, err)
		return response.Diagnostics
	}
	response, err := tf.server.ValidateResourceConfig(tf.t.Context(),
		&tfprotov6.ValidateResourceConfigRequest{
			TypeName: kind, Config: tf.encode(tf.schemas.ResourceSchemas[kind], config),
			ClientCapabilities: &tfprotov6.ValidateResourceConfigClientCapabilities{WriteOnlyAttributesAllowed: true},
		})
	assert.NilError(tf.t, err)
	return response.Diagnostics
}

// plan takes a nil state for a create, and a nil config for a destroy.
func (tf terraform) plan(kind string, state, config object) (object, []*tfprotov6.Diagnostic) {
	tf.t.Helper()
	schema := tf.schemas.ResourceSchemas[kind]
	var prior, configured, proposed any
	if state != nil {
		prior = state
	}
	if config != nil {
		// Terraform proposes the stored value for each computed attribute that is not set.
		computed := object{}
		for _, attribute := range schema.Block.Attributes {
			if attribute.Computed {
				computed[attribute.Name] = state[attribute.Name]
			}
		}
		configured, proposed = config, computed.with(config)
	}
	response, err := tf.server.PlanResourceChange(tf.t.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName:         kind,
		PriorState:       tf.encode(schema, prior),
		PriorPrivate:     tf.private,
		Config:           tf.encode(schema, configured),
		ProposedNewState: tf.encode(schema, proposed),
	})
	assert.NilError(tf.t, err)
	if len(response.RequiresReplace) > 0 {
		tf.t.Errorf("the plan replaces the resource, and its data with it, for %v", response.RequiresReplace)
	}
	planned := object{}
	if response.PlannedState != nil {
		value, err := response.PlannedState.Unmarshal(schema.ValueType())
		assert.NilError(tf.t, err)
		for name, attribute := range adapter.AttributesOf(value) {
			planned[name] = attribute
		}
	}
	return planned, response.Diagnostics
}

// create returns the state that a successful create and a refresh would store.
func (tf terraform) create(kind string, config object) object {
	tf.t.Helper()
	planned, diags := tf.plan(kind, nil, config)
	expectNoError(tf.t, diags)
	state := planned.with(object{
		"id":        kind + "-id",
		"owner_id":  "owner",
		"drift":     []any{},
		"impact":    nil,
		"host_keys": object{},
		"ref":       config["cluster"],
	})
	if !planned.value("ref").IsKnown() {
		return state
	}
	ref := object{}
	for name, field := range adapter.AttributesOf(planned.value("ref")) {
		ref[name] = field
	}
	ref["id"], ref["host_keys"] = kind+"-id", object{}
	if kind == poolResource {
		ref["id"] = planeResource + "-id"
	}
	return state.with(object{"ref": ref})
}

// changes names the attributes that a plan would change.
func (tf terraform) changes(kind string, state, planned object) []string {
	tf.t.Helper()
	var names []string
	for name, stored := range adapter.AttributesOf(valueOf(tf.t, tf.schemas.ResourceSchemas[kind].ValueType(), state)) {
		if !stored.Equal(planned.value(name)) {
			names = append(names, name)
		}
	}
	return names
}

// value walks a plan's attributes by name.
func (o object) value(first string, rest ...string) tftypes.Value {
	value, _ := o[first].(tftypes.Value)
	for _, name := range rest {
		value = adapter.AttributesOf(value)[name]
	}
	return value
}

func pathOf(diag *tfprotov6.Diagnostic) string {
	var names []string
	for _, step := range diag.Attribute.Steps() {
		switch step := step.(type) {
		case tftypes.AttributeName:
			names = append(names, string(step))
		case tftypes.ElementKeyString:
			names = append(names, string(step))
		}
	}
	return strings.Join(names, ".")
}

func describe(diags []*tfprotov6.Diagnostic) string {
	var text strings.Builder
	for _, diag := range diags {
		text.WriteString(
			"\n" + diag.Severity.String() + " at " + pathOf(diag) + ": " + diag.Summary + ": " + diag.Detail,
		)
	}
	return text.String()
}

func expectNone(t *testing.T, diags []*tfprotov6.Diagnostic) {
	t.Helper()
	if len(diags) > 0 {
		t.Fatalf("want no diagnostic, and got:%s", describe(diags))
	}
}

func expectNoError(t *testing.T, diags []*tfprotov6.Diagnostic) {
	t.Helper()
	for _, diag := range diags {
		if diag.Severity == tfprotov6.DiagnosticSeverityError {
			t.Fatalf("want no error, and got:%s", describe(diags))
		}
	}
}

func expectOne(t *testing.T, diags []*tfprotov6.Diagnostic, severity tfprotov6.DiagnosticSeverity, at, text string) {
	t.Helper()
	var found []*tfprotov6.Diagnostic
	for _, diag := range diags {
		if diag.Severity == severity {
			found = append(found, diag)
		}
	}
	if len(found) != 1 || pathOf(found[0]) != at || !strings.Contains(found[0].Summary+": "+found[0].Detail, text) {
		t.Errorf("want one %s at %q with %q, and got:%s", severity, at, text, describe(diags))
	}
}

func expectError(t *testing.T, diags []*tfprotov6.Diagnostic, at, text string) {
	t.Helper()
	expectOne(t, diags, tfprotov6.DiagnosticSeverityError, at, text)
}
