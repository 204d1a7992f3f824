package node

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
)

func TestCleanupWaitsForASlowAPIServerUnlessInterrupted(t *testing.T) {
	for name, c := range map[string]struct{ interruptAt, want time.Duration }{
		"not interrupted":       {time.Hour, cleanupLimit},
		"interrupted before":    {0, cluster.HealthTimeout},
		"interrupted meanwhile": {20 * time.Second, 20*time.Second + cluster.HealthTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ctx, interrupt := context.WithTimeout(t.Context(), c.interruptAt)
			defer interrupt()
			cleanup, cancel := cleanupContext(ctx)
			defer cancel()
			<-cleanup.Done()
			assert.Equal(t, time.Since(began), c.want, name)
		})
	}
}
