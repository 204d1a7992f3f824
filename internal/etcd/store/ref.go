// Package store talks to a running etcd cluster: it has the client, and the record that a control plane keeps there.
// It is all that the control plane needs of etcd.
package store

import (
	"context"
	"encoding/json"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// namespaceKey exists once an API server has written to etcd.
const namespaceKey = "/registry/namespaces/kube-system"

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
		endpoints[i] = URL(member, r.ClientPort)
	}
	return endpoints
}

// View is what a control plane has in etcd.
type View struct {
	// Problem says why no member could be read. The rest is empty then.
	Problem string
	// Via is the member that was read.
	Via    host.Spec
	CA     string
	CAKey  host.ObservedFile
	Record *Record
	// Secrets are the control plane's CAs and service-account key, by file name.
	Secrets map[string]host.ObservedFile
	// HasKubernetes is set when an API server has written here.
	HasKubernetes bool
}

// Authority is etcd's CA, with its key.
func (v View) Authority() pki.Pair { return pki.Pair{Cert: v.CA, Key: v.CAKey.Reveal()} }

// Probe reads, on a member, all that Read and BackUpNow need.
func (r Ref) Probe() host.Probe {
	return host.ProbeFiles(host.RoleEtcd.MarkerPath(), CAPath, CAKeyPath) +
		query("etcd store", r.ClientPort, "get", "--prefix", KeyPrefix) +
		query("etcd registry", r.ClientPort, "get", "--keys-only", namespaceKey)
}

// Read returns the view of the first member that belongs to this cluster and has quorum.
// The snapshots must hold the members' answers to Probe.
func (r Ref) Read(_ context.Context, _ *host.Connector, snapshots host.Snapshots) View {
	for _, member := range r.Members {
		snapshot := snapshots.Of(member)
		own, answered := decode[entries](snapshot.Answers["etcd store"])
		namespace, complete := decode[entries](snapshot.Answers["etcd registry"])
		ca, key := snapshot.Files[CAPath].Content, snapshot.Files[CAKeyPath]
		if !r.isMember(snapshot) || !answered || !complete || !pki.KeyMatches(ca, key.Content) {
			continue
		}
		return View{
			Via: member, CA: ca, CAKey: key,
			Record: findRecord(own.Kvs), Secrets: findSecrets(own.Kvs), HasKubernetes: len(namespace.Kvs) > 0,
		}
	}
	return View{Problem: fmt.Sprintf("no member of the etcd cluster %q answers with a quorum", r.Name)}
}

// View is Read for a caller that has no connector at hand.
//
// Deprecated: call Read. This method goes when etcd is read through its own client, which needs the connector.
func (r Ref) View(snapshots host.Snapshots) View { return r.Read(context.Background(), nil, snapshots) }

// isMember reports whether the host's marker names this cluster.
func (r Ref) isMember(snapshot host.Snapshot) bool {
	marker, _ := inventory.ReadMarker(snapshot, host.RoleEtcd)
	return marker != nil && marker.ID == r.ID
}

// findSecrets returns the control plane's secrets among the entries, or nil.
func findSecrets(entries []*mvccpb.KeyValue) map[string]host.ObservedFile {
	for _, entry := range entries {
		var contents map[string]string
		if string(entry.Key) != secretsKey || json.Unmarshal(entry.Value, &contents) != nil {
			continue
		}
		secrets := map[string]host.ObservedFile{}
		for name, content := range contents {
			secrets[name] = host.NewObservedFile(content)
		}
		return secrets
	}
	return nil
}
