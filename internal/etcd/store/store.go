package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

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
func (s Store) Update(ctx context.Context, record Record) error { return s.swap(ctx, record, "") }

// Init writes a new control plane's record and secrets.
// In the same transaction it deletes the Kubernetes objects that a destroyed control plane has left.
func (s Store) Init(ctx context.Context, record Record, secrets map[string]string) error {
	encoded, err := json.Marshal(secrets)
	if err != nil {
		return err
	}
	return s.swap(ctx, record, fmt.Sprintf("put %s %q\ndel /registry/ --prefix\n", secretsKey, encoded))
}

// swap writes the record by compare-and-swap, and makes more changes in the same transaction.
func (s Store) swap(ctx context.Context, record Record, more string) error {
	record.Format, record.Revision = RecordFormat, 0
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	transaction := fmt.Sprintf("mod(%q) = \"%d\"\n\nput %s %q\n%s\n\n", RecordKey, s.revision, RecordKey, encoded, more)
	// printf is a builtin, which keeps the secrets off every command line.
	feed := strings.TrimSuffix(string(host.Call("printf", "%s", transaction)), "\n")
	out, err := s.client.script(ctx, host.Script(feed)+" | "+etcdctl(s.client.port, "--command-timeout=1m", "txn"))
	if err == nil && !strings.HasPrefix(out, "SUCCESS") {
		return errConflict
	}
	return err
}
