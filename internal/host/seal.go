package host

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// Seal records on each host that it has passed a proof, and with which settings.
func (f *Fleet) Seal(ctx context.Context, seating Seating) error {
	var group errgroup.Group
	for _, seat := range seating.Seats {
		if !seat.Usable || seat.Leaving || seat.Marker == nil {
			continue
		}
		marker := seating.MarkerFor(seat)
		marker.Finished = true
		if file := marker.File(seating.Role); file.Problem(seat.Snapshot) != "" {
			group.Go(func() error {
				if _, err := f.Host(seat.Spec).Change(ctx, Put(file)); err != nil {
					return fmt.Errorf("write %s on %s: %w", file.Path, seat.Name, err)
				}
				return nil
			})
		}
	}
	return group.Wait()
}
