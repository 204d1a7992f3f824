package store

import (
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Units and files on a member.
const (
	Unit        = "etcd"
	BackupUnit  = "slipway-etcd-backup"
	BackupTimer = BackupUnit + ".timer"

	// EnvPath holds etcd's settings, and exports those of etcdctl to a shell that reads it.
	EnvPath       = "/etc/etcd.env"
	EtcdctlPath   = host.BinDir + "/etcdctl"
	CertDir       = "/etc/ssl/etcd/ssl"
	CAPath        = CertDir + "/ca.pem"
	CAKeyPath     = CertDir + "/ca-key.pem"
	ClientPath    = CertDir + "/client.pem"
	ClientKeyPath = CertDir + "/client-key.pem"

	// RecipientsPath lists those to whom snapshots are sealed. Without it they are not.
	RecipientsPath = "/etc/slipway/etcd-backup.recipients"

	// DefaultBackupDir takes the timer's snapshots by default, and always those from before an upgrade or a restore.
	DefaultBackupDir = "/var/backups/etcd"
)

// Slipway's own keys in etcd.
const (
	KeyPrefix    = "/slipway/"
	publicPrefix = KeyPrefix + "public/"
	RecordKey    = publicPrefix + "control-plane"
	// learnerPrefix is followed by the peer URL of each learner that Slipway has added and not yet promoted.
	learnerPrefix = publicPrefix + "learners/"
	secretsKey    = KeyPrefix + "secret/control-plane"
	proofKey      = KeyPrefix + "proof"
)

// URL is a port of a member, as other hosts reach it.
func URL(member host.Spec, port int) string { return "https://" + member.At(port) }

// LoopbackURL is a port of a member, as its own host reaches it.
func LoopbackURL(port int) string { return fmt.Sprintf("https://127.0.0.1:%d", port) }
