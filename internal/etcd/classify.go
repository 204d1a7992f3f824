package etcd

import (
	"reflect"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

// FixedAttributes cannot change once the cluster exists: the data, the member list and the clients depend on them.
var FixedAttributes = []string{"data_dir", "client_port", "peer_port"}

// Change says what an edit of the configuration asks of an apply.
type Change struct {
	// HostConfigChanged is as in inventory.Inventory.
	HostConfigChanged bool
	// VersionRefusal says why the cluster cannot go from the stored version to the wanted one, or is nil.
	VersionRefusal error
}

// Classify compares the stored settings with the wanted ones. A version that is not yet known is zero.
func Classify(stored, wanted Spec) Change {
	var change Change
	if !stored.Version.IsZero() && !wanted.Version.IsZero() && stored.Version != wanted.Version {
		change.VersionRefusal = compat.CheckEtcdUpgrade(stored.Version, wanted.Version)
	}
	// These two only steer an apply, and are written to no host.
	stored.RenewBefore, stored.FormerBackupDir = wanted.RenewBefore, wanted.FormerBackupDir
	// A host that is down gets its timer when it returns, and a finished rotation asks nothing of any.
	stored.AutoRenew = wanted.AutoRenew
	move, _ := rotation.Next(stored.Rotation, wanted.Rotation) // The plan refuses a phase out of order.
	stored.Rotation = wanted.Rotation
	change.HostConfigChanged = !reflect.DeepEqual(stored, wanted) || move != rotation.Stay
	return change
}

// IsNewRestore reports whether a restore block's ID asks for a restore: it must differ from each that the state knows.
func IsNewRestore(id string, known ...string) bool { return id != "" && !slices.Contains(known, id) }
