package converge

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
)

func TestAwait(t *testing.T) {
	down := errors.New("is down")
	for name, c := range map[string]struct {
		// second is the second check. The first fails, and any later one passes.
		second  func(ctx context.Context, interrupt func()) error
		failure string
	}{
		"polls until the check passes": {func(context.Context, func()) error { return down }, ""},
		"gives up on a final cause": {func(context.Context, func()) error {
			return Final(errors.New("is " +
				"gone"))
		}, "is gone"},
		"keeps the complaint from before the deadline": {func(ctx context.Context, _ func()) error {
			<-ctx.Done()
			return ctx.Err()
		}, "gave up after 1m0s: is down"},
		"tells an interruption from a deadline": {func(_ context.Context, interrupt func()) error {
			interrupt()
			return down
		}, "context canceled while waiting: is down"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				checks := 0
				err := Await(ctx, time.Minute, func(ctx context.Context) error {
					switch checks++; checks {
					case 1:
						return down
					case 2:
						return c.second(ctx, interrupt)
					}
					return nil
				})
				if c.failure != "" {
					assert.ErrorContains(t, err, c.failure)
				} else if err != nil || checks != 3 {
					t.Errorf("got %v after %d checks, want success after 3", err, checks)
				}
			})
		})
	}
}
