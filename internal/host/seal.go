package host

import (
	"context"
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// MarkVerified records on each host that it has passed a proof, and with which settings.
func (f *Connector) MarkVerified(ctx context.Context, seating State) error {
	return converge.Each(f.Parallel, seating.HostStates, func(_ int, seat HostState) error {
		if !seat.Usable || seat.Leaving || seat.Marker == nil {
			return nil
		}
		marker := seating.MarkerFor(seat)
		declared := seating.Declared(seat.Name)
		if !marker.Verified || len(declared.Differences(marker.Declared)) > 0 {
			marker.Serial = seating.Serial
		}
		marker.Verified, marker.Declared, marker.Restoring = true, declared, nil
		if file := marker.File(seating.Role); file.Problem(seat.Snapshot) != "" {
			if _, err := f.Host(seat.Spec).Change(ctx, Put(file)); err != nil {
				return fmt.Errorf("write %s on %s: %w", file.Path, seat.Name, err)
			}
		}
		return nil
	})
}
