package host

import (
	"context"
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// Seal records on each host that it has passed a proof, and with which settings.
func (f *Fleet) Seal(ctx context.Context, seating Seating) error {
	return converge.Each(f.Parallel, seating.Seats, func(_ int, seat Seat) error {
		if !seat.Usable || seat.Leaving || seat.Marker == nil {
			return nil
		}
		marker := seating.MarkerFor(seat)
		declared := seating.Declared(seat.Name)
		if !marker.Finished || len(declared.Differences(marker.Declared)) > 0 {
			marker.Serial = seating.Serial
		}
		marker.Finished, marker.Declared, marker.Restoring = true, declared, nil
		if file := marker.File(seating.Role); file.Problem(seat.Snapshot) != "" {
			if _, err := f.Host(seat.Spec).Change(ctx, Put(file)); err != nil {
				return fmt.Errorf("write %s on %s: %w", file.Path, seat.Name, err)
			}
		}
		return nil
	})
}
