package kubecube

import (
	"context"
	"errors"
	"maps"
	"time"

	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// restartPivot restarts KubeCube's server, if it is installed, and waits until it hears the wardens again.
func restartPivot(ctx context.Context, o Observed) error {
	began := time.Now()
	if err := o.pivot.Client.Restart(ctx, Namespace, "kubecube"); err != nil {
		return ctrlclient.IgnoreNotFound(err)
	}
	return awaitWardens(ctx, o.pivot.API, began)
}

// awaitWardens waits for one more heartbeat of each warden that worked when a change of the pivot began.
// A heartbeat from before the change still counts as fresh for a while, and proves nothing about the new server.
func awaitWardens(ctx context.Context, pivot kube.API, began time.Time) error {
	working, err := readHeartbeats(ctx, pivot)
	if err != nil {
		return err
	}
	maps.DeleteFunc(working, func(_ string, heartbeat time.Time) bool { return began.Sub(heartbeat) >= freshFor })
	// A warden that stays silent is drift of its own resource, and does not fail this one.
	_ = converge.Await(ctx, settleLimit, func(ctx context.Context) error {
		latest, err := readHeartbeats(ctx, pivot)
		for name, earlier := range working {
			if heartbeat, registered := latest[name]; registered && !heartbeat.After(earlier) {
				return errors.New("no heartbeat of " + name)
			}
		}
		return err
	})
	return context.Cause(ctx)
}

// readHeartbeats returns the last heartbeat of each Cluster on the pivot, by name.
func readHeartbeats(ctx context.Context, pivot kube.API) (map[string]time.Time, error) {
	clusters, err := pivot.List(ctx, clusterKind, "")
	heartbeats := map[string]time.Time{}
	for _, live := range clusters {
		heartbeats[live.GetName()] = kube.As[cluster](live.Object).Status.Heartbeat.Time
	}
	return heartbeats, err
}
