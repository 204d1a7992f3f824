package node

import (
	"context"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
)

// cleanupLimit is as long as an API server gives a request.
const cleanupLimit = time.Minute

// cleanupContext is for a request that tidies up, such as an uncordon.
// It outlasts Ctrl-C or a timeout by a few seconds. Without those, it waits for a slow API server.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cluster.HealthTimeout, cancel) })
	return cleanup, func() {
		stop()
		cancel()
	}
}
