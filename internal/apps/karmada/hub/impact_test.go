package hub

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func TestWhichWorkloadsAChangeRolls(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Spec)
		want   string
	}{
		"the port":  {func(s *Spec) { s.APIPort++ }, ""},
		"the group": {func(s *Spec) { s.AdminGroup = "others" }, ""},
		"Kubernetes": {func(s *Spec) { s.Kubernetes = compat.MustParse("1.34.4") },
			"karmada-apiserver karmada-kube-controller-manager"},
		"a program's flags": {func(s *Spec) {
			s.Tuning = map[string]karmada.Tuning{"karmada-scheduler": {Flags: map[string]string{"v": "4"}}}
		}, "karmada-scheduler"},
		"a backup":                      {func(s *Spec) { s.Backups = withEverything().Backups }, ""},
		"search, which needs the relay": {func(s *Spec) { s.Search = true }, "karmada-aggregated-apiserver"},
		"a name in the certificates": {func(s *Spec) { s.ExtraNames = []string{"karmada.example.com"} },
			"karmada-aggregated-apiserver karmada-apiserver karmada-tunnel-gate"},
	} {
		t.Run(name, func(t *testing.T) {
			change := Change{Before: example(), After: example(), Baseline: apptest.Baseline(t)}
			c.change(&change.After)
			impacts, known := change.Impact(t.Context())
			assert.Check(t, known && len(impacts) > 0)
			var rolled []string
			for _, impact := range converge.MergeImpacts(impacts) {
				if impact.Kind == converge.Roll {
					rolled = append(rolled, strings.TrimPrefix(impact.Object, "Deployment hub/"))
				}
			}
			assert.Equal(t, strings.Join(rolled, " "), c.want)
		})
	}
}

func TestAnEarlierRenewalHasNoKnownImpact(t *testing.T) {
	change := Change{Before: example(), After: example(), Baseline: apptest.Baseline(t)}
	change.After.RenewBefore *= 2
	_, known := change.Impact(t.Context())
	assert.Check(t, !known)
}
