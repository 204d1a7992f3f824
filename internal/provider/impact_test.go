package provider

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

const (
	apiRestarts     = "restart kube-apiserver on h1, h2, h3, one at a time; the API stays up"
	kubeletRestarts = "restart kubelet on h4, h5, one at a time"
)

// withPrivate gives plans a private state, with JSON by key.
func (tf terraform) withPrivate(values map[string]string) terraform {
	encoded := map[string][]byte{}
	for key, value := range values {
		encoded[key] = []byte(value)
	}
	tf.private = adapter.Marshal(encoded)
	return tf
}

func expectImpact(t *testing.T, planned object, want ...string) {
	t.Helper()
	var lines []string
	assert.NilError(t, json.Unmarshal(adapter.ToJSON(planned.value("impact")), &lines))
	assert.DeepEqual(t, lines, append([]string{}, want...))
}

func inMaintenance(hosts object, name string) object {
	return hosts.with(object{name: hosts[name].(object).with(object{"maintenance": "true"})})
}

func TestImpactOfAChangeOfSettings(t *testing.T) {
	refs := newTerraform(t)
	apiFlag := object{"extra_args": object{"api_server": object{"event-ttl": "2h"}}}
	restore := object{"restore": object{"id": "friday", "snapshot": "etcd.db"}}
	for _, c := range []struct {
		name, kind string
		from, to   object
		want       []string
	}{
		{name: "a label disrupts nothing", kind: poolResource, to: object{"labels": object{"a": "b"}}},
		{name: "nor does runc", kind: poolResource, to: object{"component_versions": object{"runc": "1.2.0"}}},
		{name: "nor does a backup", kind: etcdResource, to: object{"backup": object{}}},
		{"an API flag", planeResource, nil, apiFlag, []string{apiRestarts}},
		{"a name", planeResource, nil, object{"extra_certificate_names": []any{"a.example"}}, []string{apiRestarts}},
		{"a file", planeResource, nil, object{"files": []any{object{"name": "a", "content": "b"}}}, []string{
			apiRestarts,
		}},
		{"the only API server", planeResource, object{"nodes": hostsNamed("h1")}, apiFlag, []string{
			"interrupt the API; its only server restarts, and pods keep running", "restart kube-apiserver on h1",
		}},
		{
			"a host in maintenance is spared", planeResource,
			object{"nodes": inMaintenance(hostsNamed("h1", "h2", "h3"), "h2")}, apiFlag,
			[]string{"restart kube-apiserver on h1, h3, one at a time; the API stays up"},
		},
		{
			"another etcd member", planeResource, nil,
			object{"etcd": refs.ref(etcdResource, object{"members": hostsNamed("h1", "h2", "h6")})},
			[]string{apiRestarts},
		},
		{name: "another etcd version is nothing to the control plane", kind: planeResource,
			to: object{"etcd": refs.ref(etcdResource, object{"version": "3.6.18"})}},
		{"kube-proxy's mode", planeResource, nil, object{"kube_proxy_mode": "ipvs"}, []string{
			"roll DaemonSet kube-proxy",
		}},
		{"a patch release", planeResource, nil, kubernetesAt("1.34.4"), []string{
			apiRestarts, "restart kube-controller-manager on h1, h2, h3, one at a time",
			"restart kube-scheduler on h1, h2, h3, one at a time", "restart kubelet on h1, h2, h3, one at a time",
			"roll DaemonSet kube-proxy",
		}},
		{"a kubelet setting", poolResource, nil, object{"kubelet": object{"max_pods": 50}}, []string{kubeletRestarts}},
		{"a new minor", poolResource, kubernetesAt("1.33.4"), kubernetesAt("1.34.3"), []string{
			"drain h4, h5, one at a time", "restart containerd on h4, h5, one at a time", kubeletRestarts,
		}},
		{"a worker that leaves", poolResource, nil, object{"nodes": hostsNamed("h4")}, []string{
			"remove h5", "drain h5",
		}},
		{"a taint that evicts", poolResource, nil, object{"taints": []any{"a:NoExecute"}}, []string{
			"drain h4, h5, all at once; the taint a:NoExecute evicts the pods that do not tolerate it",
		}},
		{"an etcd setting", etcdResource, nil, object{"log_level": "debug"}, []string{
			"restart etcd on h1, h2, h3, one at a time; etcd keeps its quorum",
		}},
		{"a restore", etcdResource, nil, restore, []string{
			"interrupt etcd; it and any API on it are down during the restore",
			"restore etcd from the snapshot etcd.db; what was written since is lost",
			"move /var/lib/etcd on h1, h2, h3, all at once; the data is kept beside it",
			"restart etcd on h1, h2, h3, all at once",
		}},
		{name: "taking the restore block out disrupts nothing", kind: etcdResource, from: restore,
			to: object{"restore": nil}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tf := newTerraform(t)
			config := tf.example(c.kind).with(c.from)
			planned, diags := tf.plan(c.kind, tf.create(c.kind, config), config.with(c.to))
			expectNoError(t, diags)
			expectImpact(t, planned, c.want...)
		})
	}
}

func TestImpactHasWhatTheRefreshStored(t *testing.T) {
	const stored = `[{"kind": "restart", "object": "containerd", "host": "h5"}]`
	for _, key := range []string{"repair_impact", "missed_impact"} {
		tf := newTerraform(t).withPrivate(map[string]string{key: stored})
		config := tf.example(poolResource)
		state := tf.create(poolResource, config)
		plan := func(state, change object) object {
			planned, diags := tf.plan(poolResource, state, config.with(change))
			expectNone(t, diags)
			return planned
		}
		assert.Equal(t, len(tf.changes(poolResource, state, plan(state, nil))), 0, "impact alone is no change")
		drifted := state.with(object{"drift": []any{"h5: is wrong"}})
		expectImpact(t, plan(drifted, nil), "restart containerd on h5")
		expectImpact(t, plan(drifted, object{"kubelet": object{"max_pods": 50}}),
			"restart containerd on h5", kubeletRestarts)
		expectImpact(t, plan(drifted, object{"nodes": inMaintenance(hostsNamed("h4", "h5"), "h5")}))
		expectImpact(t, plan(drifted, object{"nodes": hostsNamed("h4")}), "remove h5", "drain h5")
	}
}

func TestImpactIsUnknownWhileASettingIs(t *testing.T) {
	tf := newTerraform(t)
	config := tf.example(poolResource)
	change := object{"labels": object{"a": "b"}, "kubelet": object{"max_pods": unknown}}
	planned, diags := tf.plan(poolResource, tf.create(poolResource, config), config.with(change))
	expectNone(t, diags)
	assert.Assert(t, !planned.value("impact").IsKnown())
}

func TestTheLastAppliesImpactIsNoChange(t *testing.T) {
	tf := newTerraform(t)
	config := tf.example(poolResource)
	state := tf.create(poolResource, config).with(object{"impact": []any{kubeletRestarts}})
	planned, diags := tf.plan(poolResource, state, config)
	expectNone(t, diags)
	assert.Equal(t, len(tf.changes(poolResource, state, planned)), 0)
}

func TestImpactOfACreateAndOfADestroy(t *testing.T) {
	tf := newTerraform(t)
	config := tf.example(etcdResource).with(object{"deletion_protection": false})
	planned, _ := tf.plan(etcdResource, nil, config)
	expectImpact(t, planned, "start etcd on h1, h2, h3, all at once")
	_, diags := tf.plan(etcdResource, tf.create(etcdResource, config), nil)
	expectOne(t, diags, tfprotov6.DiagnosticSeverityWarning, "", "remove etcd on h1, h2, h3, all at once")
}

func TestAnEditedSourceIsAChange(t *testing.T) {
	tf, source := newTerraform(t), filepath.Join(t.TempDir(), "audit.yaml")
	config := tf.example(planeResource).with(object{"files": []any{object{"name": "audit", "source": source}}})
	assert.NilError(t, os.WriteFile(source, []byte("rules: []\n"), 0o600))
	state := tf.create(planeResource, config)
	for text, want := range map[string][]string{
		"rules: []\r\n": nil,
		"rules: [a]\n":  {"drift", "impact", "source_digests"},
	} {
		assert.NilError(t, os.WriteFile(source, []byte(text), 0o600))
		planned, diags := tf.plan(planeResource, state, config)
		expectNone(t, diags)
		assert.DeepEqual(t, slices.Sorted(slices.Values(tf.changes(planeResource, state, planned))), want)
		if want != nil {
			expectImpact(t, planned, apiRestarts)
		}
	}
}

func TestAPlanShowsOnlyTheHostKeysThatChange(t *testing.T) {
	tf := newTerraform(t)
	config := tf.example(poolResource)
	keys := object{"192.0.2.1": "one", "192.0.2.4": "four", "192.0.2.5": "five", "bastion jump:22": "jump"}
	state := tf.create(poolResource, config).with(object{"host_keys": keys})
	const pin = "SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU"
	pinned := hostsNamed("h4").with(object{"h5": object{"address": "192.0.2.5", "host_key": pin}})
	for name, c := range map[string]struct{ change, want object }{
		"a setting":      {object{"labels": object{"a": "b"}}, keys},
		"a new host":     {object{"nodes": hostsNamed("h4", "h5", "h6")}, keys.with(object{"192.0.2.6": unknown})},
		"a new host_key": {object{"nodes": pinned}, keys.with(object{"192.0.2.5": unknown})},
		"a host that leaves": {
			object{"nodes": hostsNamed("h4")},
			object{"192.0.2.1": "one", "192.0.2.4": "four", "bastion jump:22": "jump"},
		},
	} {
		planned, diags := tf.plan(poolResource, state, config.with(c.change))
		expectNone(t, diags)
		got := planned.value("host_keys")
		assert.Check(t, got.Equal(valueOf(t, got.Type(), c.want)), "%s: %v", name, got)
	}
}

func TestAServersMaintenanceChangesNothingThatBuildsOnIt(t *testing.T) {
	uninformed := newTerraform(t)
	tf := uninformed.withPrivate(map[string]string{"maintenance": `{"` + planeResource + `-id": ["h2"]}`})
	inService := tf.ref(planeResource, nil).with(object{"host_keys": nil})
	away := inService.with(object{"hosts": inMaintenance(hostsNamed("h1", "h2", "h3"), "h2")})
	for _, kind := range []string{poolResource, releaseResource, kuboardResource, hubResource, pivotResource} {
		t.Run(kind, func(t *testing.T) {
			changes := func(tf terraform, from, to object) []string {
				config := tf.example(kind).with(object{"cluster": from})
				state := tf.create(kind, config)
				// An app adds its own settings to its ref.
				unchanged, _ := tf.plan(kind, state, config)
				state["ref"] = unchanged["ref"]
				planned, diags := tf.plan(kind, state, config.with(object{"cluster": to}))
				expectNoError(t, diags)
				return tf.changes(kind, state, planned)
			}
			assert.DeepEqual(t, changes(tf, inService, away), []string(nil))
			assert.Assert(t, slices.Contains(changes(tf, away, inService), "cluster"), "a stored maintenance ends")
			assert.Assert(t, slices.Contains(changes(uninformed, inService, away), "cluster"), "another state's ref")
		})
	}
}
