package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Ref is an etcd cluster as a control plane knows it.
type Ref struct {
	ID, Name   string
	Version    compat.Version
	Members    []host.Spec
	ClientPort int
	// Restore is the ID of the last restore.
	Restore string
}

// Endpoints are the members' client URLs.
func (r Ref) Endpoints() []string {
	endpoints := make([]string, len(r.Members))
	for i, member := range r.Members {
		endpoints[i] = Spec{ClientPort: r.ClientPort}.clientURL(member)
	}
	return endpoints
}

// Probe reads, on a member, all that View needs.
func (r Ref) Probe() host.Probe {
	return host.ProbeFiles(host.RoleEtcd.MarkerPath(), caPath, caKeyPath) +
		query("etcd store", r.ClientPort, "get", "--prefix", ownPrefix) +
		query("etcd registry", r.ClientPort, "get", "--keys-only", "/registry/namespaces/kube-system")
}

// View is what a control plane has in etcd.
type View struct {
	// Problem says why no member could be read. The rest is empty then.
	Problem string
	Via     host.Spec
	CA      string
	CAKey   host.ObservedFile
	Record  *Record
	// Secrets are the control plane's CAs and service-account key, by file name.
	Secrets map[string]host.ObservedFile
	// HasKubernetes is set when an API server has written here.
	HasKubernetes bool
}

// View reads through the first member that belongs to this cluster and has quorum.
func (r Ref) View(snapshots host.Snapshots) View {
	for _, member := range r.Members {
		snapshot := snapshots.Of(member)
		marker, _ := inventory.ReadMarker(snapshot, host.RoleEtcd)
		store, answered := decode[entries](snapshot.Answers["etcd store"])
		registry, complete := decode[entries](snapshot.Answers["etcd registry"])
		ca, key := snapshot.Files[caPath].Content, snapshot.Files[caKeyPath]
		if marker == nil || marker.ID != r.ID || !answered || !complete || !pki.KeyMatches(ca, key.Content) {
			continue
		}
		view := View{Via: member, CA: ca, CAKey: key, Record: findRecord(store), HasKubernetes: len(registry.Kvs) > 0}
		for _, entry := range store.Kvs {
			var secrets map[string]string
			if string(entry.Key) == secretsKey && json.Unmarshal(entry.Value, &secrets) == nil {
				view.Secrets = map[string]host.ObservedFile{}
				for name, content := range secrets {
					view.Secrets[name] = host.NewObservedFile(content)
				}
			}
		}
		return view
	}
	return View{Problem: fmt.Sprintf("no member of the etcd cluster %q answers with a quorum", r.Name)}
}

// Authority is etcd's CA, with its key.
func (v View) Authority() pki.Pair { return pki.Pair{Cert: v.CA, Key: v.CAKey.Reveal()} }

// Store changes what a control plane has in etcd, provided that it is still as the view saw it.
type Store struct {
	client   client
	revision int64
}

// Store opens the view for changes.
func (r Ref) Store(connector *host.Connector, view View) Store {
	store := Store{client: client{connector.Host(view.Via), r.ClientPort}}
	if view.Record != nil {
		store.revision = view.Record.Revision
	}
	return store
}

// Snapshot saves a verified snapshot on the member, in DefaultBackupDir.
func (s Store) Snapshot(ctx context.Context, purpose string) error {
	return s.client.snapshot(ctx, purpose)
}

// Update replaces the record.
func (s Store) Update(ctx context.Context, record Record) error { return s.swap(ctx, record, "") }

// Found writes a new control plane's record and secrets. In the same transaction it clears what a released one left.
func (s Store) Found(ctx context.Context, record Record, secrets map[string]string) error {
	encoded, err := json.Marshal(secrets)
	if err != nil {
		return err
	}
	return s.swap(ctx, record, fmt.Sprintf("put %s %q\ndel /registry/ --prefix\n", secretsKey, encoded))
}

func (s Store) swap(ctx context.Context, record Record, more string) error {
	record.Format, record.Revision = RecordFormat, 0
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	transaction := fmt.Sprintf("mod(%q) = \"%d\"\n\nput %s %q\n%s\n\n", recordKey, s.revision, recordKey, encoded, more)
	// printf is a builtin, which keeps the secrets off every command line.
	feed := strings.TrimSuffix(string(host.Call("printf", "%s", transaction)), "\n")
	out, err := s.client.script(ctx, host.Script(feed)+" | "+etcdctl(s.client.port, "--command-timeout=1m", "txn"))
	if err == nil && !strings.HasPrefix(out, "SUCCESS") {
		return errors.New("another apply has changed the record in etcd meanwhile")
	}
	return err
}
