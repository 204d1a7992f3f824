// Package etcd says what an etcd cluster should look like on its hosts, and how to get there.
// Start with phases.go, which lists the procedure, and diff.go, which computes its input.
package etcd

import (
	"fmt"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/backup"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// Kind is the resource type, as markers record it.
const Kind = "slipway_etcd_cluster"

// Spec is what is wanted of every member.
type Spec struct {
	Version                                     compat.Version
	DataDir                                     string
	ClientPort, PeerPort, MetricsPort, HTTPPort int
	// ExposeMetrics opens MetricsPort on the internal address too.
	ExposeMetrics bool
	// Hardened runs etcd as a user of its own.
	Hardened bool
	Tuning   Tuning
	ExtraEnv map[string]string
	// SecretEnv is write-only. A refresh has none of it, and knows only that SecretEnvVersion is set.
	SecretEnv        map[string]string
	SecretEnvVersion int64
	// KeepsSecretEnv is set while that version stays the same. A member then keeps what it has been given.
	KeepsSecretEnv bool
	// AutoRenew has each member renew its own certificates.
	AutoRenew   bool
	Rotation    rotation.State
	RenewBefore time.Duration
	Backup      *backup.Spec
	// FormerBackupDir is the folder of the backup block in state, which this apply may change or take out.
	FormerBackupDir string
	// Restore is set only for an apply whose plan showed the restore's ID changing.
	Restore *Restore
	// UnmanagedFirewall is set when ufw and firewalld are left to the operator.
	UnmanagedFirewall bool

	// envEnd holds the last settings of /etc/etcd.env, which depend on what was observed.
	envEnd string
}

// Tuning holds the typed settings. Unset ones keep etcd's own defaults.
type Tuning struct {
	ElectionTimeout, HeartbeatInterval                *int64
	SnapshotCount, QuotaBackendBytes, MaxRequestBytes *int64
	MaxSnapshots, MaxWALs                             *int64
	CompactionRetention, Metrics, LogLevel            string
}

// Restore names a snapshot: a file on the member called Host, or else on the machine that runs Terraform.
type Restore struct {
	ID, Snapshot, Host string
	// Confirmed is set when the user has asked for it outside the configuration too, as a create needs.
	Confirmed bool
	// Identities open a sealed snapshot.
	Identities snapshot.Identities
}

func (r Restore) String() string {
	if r.Host == "" {
		return "the snapshot " + r.Snapshot
	}
	return "the snapshot " + r.Snapshot + " on " + r.Host
}

// Check judges the two timers together, as etcd does at start.
func (t Tuning) Check() error {
	const ratio = 5
	election, heartbeat := int64(1000), int64(100)
	if t.ElectionTimeout != nil {
		election = *t.ElectionTimeout
	}
	if t.HeartbeatInterval != nil {
		heartbeat = *t.HeartbeatInterval
	}
	if election < ratio*heartbeat {
		const text = "election_timeout (%d ms) must be at least %d times heartbeat_interval (%d ms)"
		return fmt.Errorf(text, election, ratio, heartbeat)
	}
	return nil
}

// tunable is a typed setting: its attribute, its variable, and its value, which is empty when unset.
type tunable struct{ attribute, name, value string }

func (t Tuning) variables() []tunable {
	number := func(value *int64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprint(*value)
	}
	return []tunable{
		{"election_timeout", "ETCD_ELECTION_TIMEOUT", number(t.ElectionTimeout)},
		{"heartbeat_interval", "ETCD_HEARTBEAT_INTERVAL", number(t.HeartbeatInterval)},
		{"compaction_retention", "ETCD_AUTO_COMPACTION_RETENTION", t.CompactionRetention},
		{"snapshot_count", "ETCD_SNAPSHOT_COUNT", number(t.SnapshotCount)},
		{"metrics", "ETCD_METRICS", t.Metrics},
		{"quota_backend_bytes", "ETCD_QUOTA_BACKEND_BYTES", number(t.QuotaBackendBytes)},
		{"max_request_bytes", "ETCD_MAX_REQUEST_BYTES", number(t.MaxRequestBytes)},
		{"max_snapshots", "ETCD_MAX_SNAPSHOTS", number(t.MaxSnapshots)},
		{"max_wals", "ETCD_MAX_WALS", number(t.MaxWALs)},
		{"log_level", "ETCD_LOG_LEVEL", t.LogLevel},
	}
}
