package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var errConflict = errors.New("another apply has changed the record in etcd meanwhile")

// Store changes what a control plane has in etcd, provided that the record is still as a view saw it.
type Store struct {
	client   Client
	revision int64
}

// Store opens the view for changes.
func (r Ref) Store(connector *host.Connector, view View) Store {
	store := Store{client: NewClient(connector.Host(view.Via), r.ClientPort)}
	if view.Record != nil {
		store.revision = view.Record.Revision
	}
	return store
}

// Snapshot saves a verified snapshot on the member, in DefaultBackupDir.
func (s Store) Snapshot(ctx context.Context, purpose string) error {
	return s.client.Snapshot(ctx, purpose)
}

// Update replaces the record.
func (s Store) Update(ctx context.Context, record Record) error { return s.swap(ctx, record) }

// Init writes a new control plane's record and secrets.
// In the same transaction it deletes the Kubernetes objects that a destroyed control plane has left.
func (s Store) Init(ctx context.Context, record Record, secrets map[string]string) error {
	encoded, err := json.Marshal(secrets)
	if err != nil {
		return err
	}
	putSecrets := clientv3.OpPut(secretsKey, string(encoded))
	return s.swap(ctx, record, putSecrets, clientv3.OpDelete("/registry/", clientv3.WithPrefix()))
}

// swap writes the record by compare-and-swap, and makes more changes in the same transaction.
func (s Store) swap(ctx context.Context, record Record, more ...clientv3.Op) error {
	record.Format, record.Revision = RecordFormat, 0
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	unchanged := clientv3.Compare(clientv3.ModRevision(RecordKey), "=", s.revision)
	changes := append([]clientv3.Op{clientv3.OpPut(RecordKey, string(encoded))}, more...)
	return s.client.call(ctx, time.Minute, func(ctx context.Context, etcd api) error {
		answer, err := etcd.Txn(ctx).If(unchanged).Then(changes...).Commit()
		if err == nil && !answer.Succeeded {
			return errConflict
		}
		return err
	})
}
