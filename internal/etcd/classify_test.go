package etcd

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

func TestClassify(t *testing.T) {
	for name, c := range map[string]struct {
		edit             func(*Spec)
		changed, refused bool
	}{
		"renew_before reaches no host": {edit: func(s *Spec) { s.RenewBefore++ }},
		"a setting reaches every host": {edit: func(s *Spec) { s.MetricsPort++ }, changed: true},
		"so does a restore":            {edit: func(s *Spec) { s.Restore = &Restore{ID: "first"} }, changed: true},
		"a patch may be raised":        {edit: func(s *Spec) { s.Version.Patch++ }, changed: true},
		"a minor is never lowered":     {edit: func(s *Spec) { s.Version.Minor-- }, changed: true, refused: true},
		"an unknown version passes":    {edit: func(s *Spec) { s.Version = compat.Version{} }, changed: true},
	} {
		t.Run(name, func(t *testing.T) {
			wanted := exampleSpec()
			c.edit(&wanted)
			change := Classify(exampleSpec(), wanted)
			assert.Equal(t, change.HostConfigChanged, c.changed)
			assert.Equal(t, change.VersionRefusal != nil, c.refused)
		})
	}
}
