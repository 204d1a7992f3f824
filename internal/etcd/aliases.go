package etcd

import "github.com/slipway/terraform-provider-slipway/internal/etcd/store"

// These names belong to package store. New code imports that.
type (
	Ref    = store.Ref
	View   = store.View
	Record = store.Record
	Store  = store.Store
)

// So do these.
const (
	RecordFormat     = store.RecordFormat
	DefaultBackupDir = store.DefaultBackupDir
)
