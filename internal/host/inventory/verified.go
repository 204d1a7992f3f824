package inventory

import (
	"context"
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// MarkVerified records on each host that it has passed a proof, and with which settings.
func (s State) MarkVerified(ctx context.Context, connector *host.Connector) error {
	return converge.Each(connector.Parallel, s.HostStates, func(_ int, seat HostState) error {
		if !seat.Usable || seat.Leaving || seat.Marker == nil {
			return nil
		}
		marker := s.MarkerFor(seat)
		declared := s.Declared(seat.Name)
		if !marker.Verified || len(declared.Differences(marker.Declared)) > 0 {
			marker.Serial = s.Serial
		}
		marker.Verified, marker.Declared, marker.Restoring = true, declared, nil
		if file := marker.File(s.Role); file.Problem(seat.Snapshot) != "" {
			if _, err := connector.Host(seat.Spec).Change(ctx, host.Put(file)); err != nil {
				return fmt.Errorf("write %s on %s: %w", file.Path, seat.Name, err)
			}
		}
		return nil
	})
}
