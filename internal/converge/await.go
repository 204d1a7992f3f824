package converge

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 400 * time.Millisecond
)

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks a cause that more waiting cannot remove, so that Await gives up at once.
func Final(err error) error { return finalError{err} }

// Await polls until check passes. When the limit runs out, it returns check's last complaint.
func Await(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var complaint error
	for pause := firstPause; ; pause = min(pause*2, longestPause) {
		err := check(bounded)
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return final
		}
		// A check cut short by the deadline says less than the one before it.
		if complaint == nil || bounded.Err() == nil {
			complaint = err
		}
		select {
		case <-time.After(pause):
		case <-bounded.Done():
			if ctx.Err() != nil {
				return fmt.Errorf("%w while waiting: %w", context.Cause(ctx), complaint)
			}
			return fmt.Errorf("gave up after %s: %w", limit, complaint)
		}
	}
}
