package kuboard

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func TestWhatAChangeDisrupts(t *testing.T) {
	const gap = "interrupt Deployment ui/kuboard; its pods stop before the new ones start"
	const rolls, updated = "roll Deployment ui/kuboard", "update Deployment ui/kuboard"
	for name, c := range map[string]struct {
		change func(*Spec)
		want   []string
	}{
		"the wait":     {func(s *Spec) { s.WaitLimit++ }, []string{}},
		"the web port": {func(s *Spec) { s.WebPort = 30090 }, []string{"update Service ui/kuboard"}},
		"the log level": {func(s *Spec) { s.LogLevel = "debug" },
			[]string{gap, rolls, "update ConfigMap ui/kuboard", updated}},
		"etcd's image": {func(s *Spec) { s.Storage.Image = "other" },
			[]string{"roll StatefulSet ui/kuboard-etcd", "update StatefulSet ui/kuboard-etcd"}},
		"the secrets": {func(s *Spec) { s.SecretsVersion++ }, []string{
			gap, rolls, updated, "update Secret ui/kuboard; only if a secret value that it uses has changed",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			after := example()
			c.change(&after)
			impacts, known := ChangeImpact(t.Context(), example(), after, apptest.Baseline(t))
			assert.Check(t, known)
			assert.DeepEqual(t, converge.ImpactLines(impacts), c.want)
		})
	}
}
