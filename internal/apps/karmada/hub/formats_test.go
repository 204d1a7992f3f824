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
	for _, st := range allStages {
		digests = append(digests, apptest.Digest(t, example().values(st, nil)))
	}
	assert.DeepEqual(t, digests, []string{
		"2a6151ba7179f096", "405c5f5a625c9b07", "fc81badc5ce9419e", "99be36f91e818963", "31e95c1be5426b4c",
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
	check(etcd, []string{"4eacfd176514de87"})
	check(apiServer, []string{"c301b4af4e8b6617"})
	check(aggregated, []string{"without the gate", "d8135c541052497b"}, "chart/templates/karmada-tunnel-gate.yaml")
	check(base, []string{"769f0a62427f5f15"}, "chart/*.yaml")
	check(controllers, []string{"fd0469aaca2d5088"})
	templates, err := fs.Glob(chartFiles, "chart/templates/*")
	assert.NilError(t, err)
	assert.Check(t, is.Len(templates, 7), "a new template needs a stage above")
}

func TestOnlyAHubWithATunnelIsUpgradedForTheGate(t *testing.T) {
	spec := example()
	assert.Equal(t, spec.chartRevision(aggregated), 2)
	spec.TunnelPort = 0
	assert.Equal(t, spec.chartRevision(aggregated), 1)
}
