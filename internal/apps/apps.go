// Package apps holds the resources that install a whole application in a cluster: Karmada, KubeCube and Kuboard.
// It gives the provider the types that they share.
package apps

import (
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
)

// Storage is where Kuboard or Karmada keeps its data.
type Storage = etcdchart.Spec

// DefaultEtcdImage is the image of the etcd in a Storage.
const DefaultEtcdImage = etcdchart.DefaultImage

// Refusal is a setting, or a change of one, that a resource's Classify does not allow.
type Refusal = app.Refusal

// IsLocalHost reports whether a name or an address means something else inside a pod.
func IsLocalHost(host string) bool { return app.IsLocalHost(host) }

// Backups are the backup and restore blocks of Kuboard or Karmada.
type Backups = etcdbackup.Settings

// BackupSchedule is the backup block in Backups.
type BackupSchedule = etcdbackup.Schedule

// Restore is the restore block in Backups.
type Restore = etcdbackup.Restore

// DefaultShellImage runs the scripts of backups and restores.
const DefaultShellImage = etcdbackup.DefaultShellImage
