package inventory

import (
	"context"
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// MarkVerified records on each host that it has passed a proof, and with which settings.
func (s State) MarkVerified(ctx context.Context, connector *host.Connector) error {
	return converge.Each(connector.Parallel, s.HostStates, func(_ int, h HostState) error {
		if !h.Usable || h.Leaving || h.Marker == nil {
			return nil
		}
		marker := s.MarkerFor(h)
		declared := s.Declared(h.Name)
		if !marker.Verified || len(declared.Differences(marker.Declared)) > 0 {
			marker.Serial = s.Serial
		}
		marker.Verified, marker.Declared, marker.Restoring = true, declared, nil
		if file := marker.File(s.Role); file.Problem(h.Snapshot) != "" {
			if _, err := connector.Host(h.Spec).Change(ctx, host.Put(file)); err != nil {
				return fmt.Errorf("write %s on %s: %w", file.Path, h.Name, err)
			}
		}
		return nil
	})
}
