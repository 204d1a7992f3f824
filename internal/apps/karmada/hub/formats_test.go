package hub

import (
	"io/fs"
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
)

// The origin and the values make a release's settings digest. Another digest upgrades every hub.
func TestTheHubKeepsItsStoredForms(t *testing.T) {
	var digests []string
	for _, st := range []stage{etcd, apiServer, aggregated, base, controllers} {
		digests = append(digests, apptest.Digest(t, example().values(st, nil)))
	}
	assert.DeepEqual(t, digests, []string{
		"2a6151ba7179f096", "405c5f5a625c9b07", "fc81badc5ce9419e", "f37d4e22f541f926", "31e95c1be5426b4c",
	})
	assert.Equal(t, Kind, "slipway_karmada")
	assert.Equal(t, karmada.AuthoritiesSecret+" "+formatAnnotation, "karmada-authorities slipway/format")
	assert.DeepEqual(t, authorityNames, []string{"ca", "etcd-ca", "front-proxy-ca", "tunnel-ca"})
}

func TestAChangeToTheChartRaisesTheRevisionOfItsStages(t *testing.T) {
	const shared = "chart/templates/_pods.tpl"
	check := func(st stage, digests []string, more ...string) {
		patterns := slices.Concat(more, []string{shared, "chart/templates/" + st.name + ".yaml"})
		apptest.CheckRevision(t, st.revision, digests, chartFiles, patterns...)
	}
	check(etcd, []string{"a5ae1be180ede44b"})
	check(apiServer, []string{"07f0a24ae00a9601"})
	check(aggregated, []string{"without the gate", "c06b7ac671537156"}, "chart/templates/karmada-tunnel-gate.yaml")
	const inner, extension = "chart/templates/_inner.tpl", "chart/templates/_extension.tpl"
	check(
		base,
		[]string{"without cluster-info", "60bcdd521bcaa8da"},
		"chart/*.yaml",
		"chart/templates/karmada-base-*",
		inner,
	)
	check(search, []string{"aebda1d14885dfc6"}, extension)
	check(metricsAdapter, []string{"b480486bb5c236e5"}, extension)
	check(descheduler, []string{"e0ffe4f1c670263a"})
	check(optionAPIs, []string{"59c7715f5ce198ad"}, inner)
	check(controllers, []string{"ccb2b9bd22bb860d"})
	templates, err := fs.Glob(chartFiles, "chart/templates/*")
	assert.NilError(t, err)
	assert.Check(t, is.Len(templates, 15), "a new template needs a stage above")
}

func TestOnlyAHubWithATunnelIsUpgradedForTheGate(t *testing.T) {
	spec := example()
	assert.Equal(t, spec.chartRevision(aggregated), 2)
	spec.TunnelPort = 0
	assert.Equal(t, spec.chartRevision(aggregated), 1)
}
