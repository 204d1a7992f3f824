package apply

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func described(t *testing.T, kind, live, target string) Difference {
	t.Helper()
	d := Difference{Live: kubetest.Parse(t, sample(kind, "", live))}
	d.Changes = compare(d.Live, kubetest.Parse(t, sample(kind, "", target)))
	for i := range d.Changes {
		d.Changes[i].describe(d.Live)
	}
	return d
}

func TestALineNamesItsItemAndShowsNoSecret(t *testing.T) {
	variable := func(name, value string) string { return "env: [{name: " + name + ", value: '" + value + "'}]" }
	for _, c := range []struct{ kind, live, target, want string }{
		{deployment, "env: [{name: Z}, {name: A}]", "env: [{name: A}]", "env[Z] has been added"},
		{deployment, "env: [{name: B}, {name: A}]", "env: [{name: A}, {name: B}]", "env is in another order"},
		{deployment, "args: [x, a, b]", "args: [a, b]", "args[0] has been added"},
		{deployment, "args: [old]", "args: [new]", "args[0] has been changed"},
		{deployment, "ports: [{port: 81}]", "ports: [{port: 80}]", "ports[0].port is 81, want 80"},
		{deployment, "image: a/b:1", "image: a/b:2", "image is a/b:1, want a/b:2"},
		{deployment, "dnsPolicy: Default", "dnsPolicy: ClusterFirst", "dnsPolicy is Default, want ClusterFirst"},
		{deployment, "nodeSelector: {a: b}", "", `nodeSelector has been added, with the value {"a":"b"}`},
		{deployment, variable("LEVEL", "debug"), variable("LEVEL", ""), `env[LEVEL].value is debug, want ""`},
		{deployment, variable("DB_PASS", "old"), variable("DB_PASS", "new"), "env[DB_PASS].value has been changed"},
		{deployment, variable("X", "hunter2"), variable("X", "new"), "env[X].value has been changed"},
		{deployment, variable("AUTH", "off"), variable("AUTH", "on"), "env[AUTH].value is off, want on"},
		{configMap, "data: {image: 'u:p@h'}", "data: {image: b}", "data.image has been changed"},
		{secretKind, "data: {a: 'true'}", "data: {a: 'false'}", "data.a has been changed"},
	} {
		assert.Check(t, is.Equal(linesOf(described(t, c.kind, c.live, c.target)), c.want))
	}
}

func TestASecretValueHidesTheOneThatTookItsPlace(t *testing.T) {
	d := described(t, configMap, "data: {a: other, b: debug}", "data: {a: swordfish, b: info}")
	d = d.Hiding(func(value string) bool { return value == "swordfish" })
	assert.Equal(t, linesOf(d), "data.a has been changed; data.b is debug, want info")
}

func TestTheChangesLeadToTheTargetAndAnyCanBeLeftOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		named := rapid.Bool().Draw(t, "named")
		draw := func(label string) *unstructured.Unstructured {
			items := []any{}
			for _, name := range strings.Split(rapid.StringMatching(`[a-e]{0,5}`).Draw(t, label), "") {
				var item any = name
				if named {
					item = map[string]any{"name": name, "on": rapid.Bool().Draw(t, "on")}
				}
				items = append(items, item)
			}
			return &unstructured.Unstructured{Object: map[string]any{"list": items}}
		}
		live, target := draw("live"), draw("target")
		patched := func(changes []Change) string {
			before, _ := json.Marshal(live.Object)
			encoded, _ := json.Marshal(append([]Change{}, changes...))
			operations, err := jsonpatch.DecodePatch(encoded)
			assert.NilError(t, err)
			after, err := operations.Apply(before)
			assert.NilError(t, err)
			return string(after)
		}
		changes := compare(live, target)
		want, _ := json.Marshal(target.Object)
		assert.Assert(t, jsonpatch.Equal([]byte(patched(changes)), want), "%+v", changes)
		for i := range changes {
			patched(slices.Delete(slices.Clone(changes), i, i+1))
		}
	})
}
