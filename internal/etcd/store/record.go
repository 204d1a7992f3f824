package store

import (
	"encoding/json"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// RecordFormat is the newest format of Record and its secrets that this version reads, and the one that it writes.
const RecordFormat = 1

// Record is what a control plane keeps in etcd about itself.
// Because it is there, no control-plane host is special, and a snapshot carries the control plane's identity.
type Record struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	ID     string `json:"id"`
	// Owner is as in the hosts' markers.
	Owner string `json:"owner"`
	// CA is the SHA-256 of the cluster's CA certificate.
	CA string `json:"ca"`
	// Version is the highest that has been allowed to write here.
	Version compat.Version `json:"version"`
	// Network holds the ranges and the DNS domain, which the cluster's data depends on.
	Network string `json:"network"`
	// Endpoints are the members that every API server has loaded.
	Endpoints []string `json:"endpoints"`
	// Hosts run the API servers, which a restore must stop.
	Hosts map[string]host.Entry `json:"hosts"`
	// Restore is the last restore that the control plane has come back from.
	Restore string `json:"restore,omitempty"`
	// Released is set when the control plane has been destroyed. Its data stays until another takes its place.
	Released bool `json:"released,omitempty"`
	// Revision is etcd's, for compare-and-swap. It is 0 in the stored form.
	Revision int64 `json:"revision,omitempty"`
}

// Check refuses a record that this version cannot understand.
func (r Record) Check() error {
	switch {
	case r.Format > RecordFormat:
		return fmt.Errorf("the record %s in etcd has format %d, and this version of Slipway reads up to %d: "+
			"upgrade the provider", RecordKey, r.Format, RecordFormat)
	case r.Format < 1 || r.ID == "":
		return fmt.Errorf("the record %s in etcd is damaged: put it back from a snapshot", RecordKey)
	}
	return nil
}

// ParseRecord decodes the value of RecordKey. A value that does not parse gives a record that Check refuses.
func ParseRecord(stored []byte) *Record {
	var record Record
	_ = json.Unmarshal(stored, &record)
	return &record
}

// findRecord returns the record among the entries, or nil.
func findRecord(entries []*mvccpb.KeyValue) *Record {
	for _, entry := range entries {
		if string(entry.Key) == RecordKey {
			record := ParseRecord(entry.Value)
			record.Revision = entry.ModRevision
			return record
		}
	}
	return nil
}
