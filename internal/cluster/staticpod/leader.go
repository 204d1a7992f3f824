package staticpod

import (
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// restartLeader restarts the node's controller manager if it leads. It follows a restart of the node's API server.
//
// A leader that outlives its API server retries its watches after a back-off, which grows with each restart
// to as much as a minute. Meanwhile it sees no heartbeats, so it marks every Node and every pod as not ready.
// A controller manager that does not lead has no watches.
func (s Spec) restartLeader(ctx context.Context, d Difference) error {
	const manager = kubeadm.ControllerManager
	// One that is stale or down has a restart of its own coming.
	if !d.Processes[manager].healthy() || slices.Contains(d.Stale, manager) {
		return nil
	}
	// While no API server answered, every leader has lost its Lease.
	if !d.Node.Group().API.Up() {
		return nil
	}
	client, err := ownClient(d.Node)
	if err != nil {
		return err
	}
	if !managerLeads(ctx, client, d.Node.Facts.Hostname, cluster.Flags(s.Config.ExtraArgs[manager])) {
		return nil
	}
	return converge.Substep(ctx, "restart the leading "+string(manager), func(ctx context.Context) error {
		return s.change(ctx, d, []kubeadm.Component{manager})
	})
}

// managerLeads reports whether the controller manager on the machine with that hostname may run the controllers.
// One that ignores the Lease always may.
func managerLeads(ctx context.Context, client kubernetes.Interface, hostname string, flags []string) bool {
	if kube.IgnoresLease(flags) {
		return true
	}
	// This is how long a leader tries to renew its Lease, by default. One that cannot reach its Lease then exits.
	const renewDeadline = 10 * time.Second
	var holder string
	err := converge.Await(ctx, renewDeadline, func(ctx context.Context) error {
		leases := client.CoordinationV1().Leases(kube.System)
		lease, err := leases.Get(ctx, string(kubeadm.ControllerManager), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil // No one has been elected yet.
		}
		if err == nil {
			holder = ptr.Deref(lease.Spec.HolderIdentity, "")
		}
		return err
	})
	return err == nil && strings.HasPrefix(holder, hostname+"_")
}
